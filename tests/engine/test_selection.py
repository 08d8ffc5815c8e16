from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole._load.cases.calls import call_of
from kconsole._plan.selector import Selector, winner
from kconsole._plan.steps import fold
from support.doubling import CHECK, TEMPLATE, case


@pytest.mark.parametrize(
    ("size", "variant", "ran"),
    [
        (1000, None, ["vector"]),
        (1001, None, ["scalar"]),
        (1000, "scalar", ["scalar"]),
        (1000, "all", ["vector", "scalar"]),
        (1001, "all", ["scalar"]),
        (0, None, ["empty"]),
    ],
)
def test_forcing_overrides_slow(unruly, size, variant, ran):
    results = unruly.results([case(unruly, "a", size=size)], replace(CHECK, variant=variant))
    assert [(result.variant, result.status) for result in results] == [(name, "pass") for name in ran]


def test_forcing_never_overrides_wrong(unruly):
    (result,) = unruly.results([case(unruly, "a", size=1001)], replace(CHECK, variant="vector"))
    assert (result.status, result.reason) == ("skip", "vector would be wrong here: the size is odd")


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"requires": {"features": ["texture-magic"]}}, "texture-magic"),
        ({"requires": {"limits": {"maxComputeWorkgroupSizeX": 10**6}}}, "maxComputeWorkgroupSizeX"),
        ({"skipGpu": {"category": "driver", "reason": "it smokes"}}, "it smokes"),
        ({"dtype": "int32"}, "int32"),
    ],
)
def test_a_skip_names_its_cause(unruly, more, reason):
    (result,) = unruly.results([case(unruly, "a", **more)], CHECK)
    assert result.status == "skip"
    assert reason in result.reason


def ask(engine, edit, size=1000, **limits):
    """What the selector makes of the vector variant once `edit` has changed its pass."""
    op, adapter = engine.registry.op("Double"), engine.adapter()
    call = call_of(case(engine, "a", size=size), op)

    def edited(problem):
        return [edit(op.variants[0](problem)[0], problem)]

    adapter = replace(adapter, device=kc.Device(frozenset(), {**adapter.device.limits, **limits}))
    return Selector(adapter, None).choose(
        replace(op, variants=(edited, op.variants[1])), call, {"WORKGROUP_SIZE": 64}
    )


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("maxStorageBufferBindingSize", 4000),  # The tensor alone would fit; its guard counts too.
        ("maxBufferSize", 4000),
        ("maxComputeInvocationsPerWorkgroup", 32),
        ("maxStorageBuffersPerShaderStage", 1),
        ("maxLoopIterations", 99),
    ],
)
def test_passing_a_limit_is_wrong_and_names_it(unruly, limit, value):
    choice = ask(unruly, lambda step, _: replace(step, iterations=100), **{limit: value})[0]
    assert choice.verdict == "wrong"
    assert limit in choice.reason


@pytest.mark.parametrize(
    ("wgsl", "reason"),
    [
        (
            "var<workgroup> a: array<vec4<f32>, WORKGROUP_SIZE * 1024u>;",
            "1,048,576 bytes of workgroup memory",
        ),
        ("const a = 1; fn f() -> u32 { return subgroupAdd(1u); }", "needs subgroups"),
        ("var<private> a: f16;", "needs shader-f16"),
    ],
)
def test_what_the_shader_asks_for_counts(unruly, tmp_path, wgsl, reason):
    (path := tmp_path / "greedy.wgsl.jinja").write_text(
        f"{wgsl} @compute @workgroup_size(WORKGROUP_SIZE) fn main() {{ _ = a; }}"
    )
    choices = ask(unruly, lambda step, _: replace(step, template=path))
    assert reason in choices[0].reason
    assert winner(choices).variant == "scalar"


def test_a_pass_without_workgroups_is_dropped_unseen(unruly):
    def empty_tail(step, problem):
        return replace(step, workgroups=0, bindings={"x": kc.read(problem["x"], 1, range(20, 20)), "y": None})

    assert ask(unruly, empty_tail)[0].plan.steps == ()


def test_a_workgroup_for_each_of_millions_of_elements_is_out_of_proportion(unruly):
    choice = ask(unruly, lambda step, _: replace(step, workgroups=1 << 22), size=1 << 22)[0]
    assert (choice.verdict, "out of all proportion" in choice.reason) == ("wrong", True)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda s, p: replace(s, uniforms={"count": -1}), "uniform count is -1"),
        (lambda s, p: replace(s, uniforms={"count": np.ones((2, 2))}), "uniform count"),
        (lambda s, p: replace(s, uniforms={"a; b": 1}), "cannot be a name"),
        (lambda s, p: replace(s, bindings={"x": p["x"]}), "make it with read"),
        (lambda s, p: replace(s, bindings={"x": kc.read(p["x"], 3)}), "width 3"),
        (lambda s, p: replace(s, bindings={"x": kc.read(p["x"], 1, range(1, 9))}), "multiple of 256"),
        (lambda s, p: replace(s, bindings={"a": kc.read(p["y"]), "b": kc.write(p["y"])}), "binds it twice"),
        (lambda s, p: replace(s, constants={}), f"{TEMPLATE}:8: 'fault' is undefined"),
        (lambda s, p: replace(s, template=TEMPLATE.with_name("lost")), "no such template"),
        (lambda s, p: "a pass", "not a list of Pass"),
        (lambda s, p: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_broken_variant_is_an_error_that_no_fallback_hides(unruly, edit, reason):
    chosen = winner(ask(unruly, edit))
    assert chosen.verdict == "error"
    assert reason in chosen.reason


@given(st.integers(1, 1 << 31))
def test_a_folded_grid_covers_the_count_with_little_to_spare(count):
    width, rows, depth = fold(count, 65535)
    assert max(width, rows) <= 65535
    assert 0 <= width * rows * depth - count < rows


@given(st.integers(0, 5000), st.integers(1, 40), st.sampled_from(["float16", "float32"]))
def test_windows_tile_the_work_aligned_and_within_the_limit(rows, length, dtype):
    x, statistic = kc.Tensor("x", dtype, (rows, length)), kc.Tensor("s", "float32", (rows,))
    problem = kc.Problem({}, {}, None, kc.Device(frozenset(), {"maxStorageBufferBindingSize": 32768}), {})
    windows = problem.windows(rows, x, statistic)
    assert [row for window in windows for row in window] == list(range(rows))
    for window in windows:
        for tensor in (x, statistic):
            assert window.start * tensor.nbytes // rows % 256 == 0
            assert len(window) * tensor.nbytes // rows + 256 <= 32768
