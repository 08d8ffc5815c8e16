import numpy as np
import pytest

from kconsole._worker.trace.costs import model_costs
from support.bare_shaders import as_bytes, plan_of


def costs(body, lanes=32, grid=(1, 1, 1), share=1, size=64):
    """`body` starts on line 6."""
    source = f"""@group(0) @binding(0) var<storage, read_write> a: array<f32>;
        @group(0) @binding(1) var<storage, read_write> triples: array<vec3f>;
        var<workgroup> w: array<f32, 4096>; var<workgroup> quads: array<vec4f, 512>;
        var<workgroup> counts: array<atomic<u32>, 64>;
        @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) i: u32) {{
        {body} }}"""
    arrays = {"a": np.zeros(4096, np.float32), "triples": np.zeros(1024, np.float32)}
    return model_costs(plan_of(source, arrays, grid), as_bytes(arrays), lanes, share)


def cost(body, line=6, **options):
    return next(each.cost for each in costs(body, **options).passes[0].lines if each.number == line)


@pytest.mark.parametrize(
    ("body", "used", "fetched"),
    [
        ("_ = a[i];", 256, 256),
        ("_ = a[63 - i];", 256, 256),
        ("a[i + 1] = 0;", 256, 320),
        ("_ = a[i * 2];", 256, 512),
        ("a[i * 32] += 1;", 512, 4096),
        ("_ = a[0];", 8, 64),
        ("_ = triples[i];", 768, 1024),
        ("_ = triples[i].y;", 256, 1024),
        ("if i < 3 { _ = a[i]; }", 12, 32),
    ],
)
def test_storage_moves_in_sectors(body, used, fetched):
    assert (cost(body).used_bytes, cost(body).fetched_bytes) == (used, fetched)


@pytest.mark.parametrize(
    ("body", "conflicts"),
    [
        ("_ = w[i];", 1),
        ("_ = w[5];", 1),
        ("_ = w[i * 2];", 2),
        ("w[i * 32] = 0;", 32),
        ("w[i * 33] = 0;", 1),
        ("_ = w[i / 8 * 32];", 4),
        ("_ = quads[i];", 1),
        ("_ = quads[i].x;", 4),
        ("_ = quads[i * 8];", 8),
        ("atomicAdd(&counts[i % 2], 1);", 16),
    ],
)
def test_lanes_that_want_different_words_of_a_bank_take_turns(body, conflicts):
    assert cost(body).conflicts == cost(body, lanes=64).conflicts == conflicts


@pytest.mark.parametrize(
    ("condition", "options", "active"),
    [
        ("i < 32", {}, 1),
        ("i < 32", {"lanes": 64}, 0.5),
        ("i % 4 == 0", {}, 0.25),
        ("i < 40", {}, 0.625),
        ("true", {"size": 8}, 0.25),
    ],
)
def test_only_subgroups_that_run_a_line_count_their_idle_lanes(condition, options, active):
    assert cost(f"if {condition} {{\n let b = i; }}", 7, **options).active == active


def test_the_worst_three_come_in_order_and_in_words():
    found = costs("_ = a[i * 2];\n w[i * 32] = 0;\n _ = a[i * 4];\n _ = a[i * 8];\n _ = a[i];")
    assert [spot.origin.line for spot in found.worst] == [7, 9, 8]
    assert found.worst[0].message.startswith("takes 32.0 cycles")
    assert found.worst[1].message.startswith("uses 12% of the 2,048 bytes")
    assert found.notes[0].startswith("This is a model")
    assert costs("a[i] = w[i];").worst == ()


def test_a_sample_is_scaled_up_and_says_so():
    whole, part = (costs("_ = a[i * 2];", grid=(100, 1, 1), share=share) for share in (1, 0.1))
    assert part.total == pytest.approx(whole.total)
    assert (len(whole.notes), "of 100 workgroups" in part.notes[1]) == (1, True)
