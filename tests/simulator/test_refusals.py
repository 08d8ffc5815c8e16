import re

import numpy as np
import pytest

from kconsole._worker.simulator.errors import InvalidShaderError, StepLimitError, UnsupportedError
from kconsole._worker.simulator.observer import Observer
from support.bare_shaders import simulated


def run(body, top="", **options):
    """`top` is on line 2, and `body` on line 5."""
    source = f"""@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        {top}
        @group(0) @binding(1) var<storage> given: array<u32>;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{
            {body}
        }}"""
    return simulated(source, options=options, out=np.zeros(4, np.uint32), given=np.zeros(4, np.uint32))


@pytest.mark.parametrize(
    ("body", "top", "message"),
    [
        (
            "if i > 9 { _ = textureLoad(t, vec2(0), 0); }",
            "@group(1) @binding(0) var t: texture_2d<f32>;",
            "5: the simulator has no textureLoad",
        ),
        ("_ = t;", "@group(1) @binding(0) var t: sampler;", "5: t is a sampler, which the simulator lacks"),
        (
            "var m: subgroup_matrix_left<bool, 8, 8>;",
            "",
            "5: there is no type subgroup_matrix_left<bool, 8, 8>",
        ),
        ("out[i] = 1.5;", "", "5: expected a value of the type u32, found abstract-float"),
        ("out[i] = i + 1i;", "", "5: '+' cannot take u32 and i32"),
        ("out[i] = maxx(i, 1);", "", "5: there is no function maxx. Did you mean 'max'?"),
        ("given[i] = 1;", "", "5: this storage memory is read-only"),
        ("let a = i; a = 2;", "", "5: expected a variable or a part of one"),
        ("const a = i;", "", "5: const a needs a constant expression"),
        ("break;", "", "5: 'break' has no meaning here"),
        ("f();", "fn f() { f(); }", "2: f calls itself"),
        (
            "_ = f(i);",
            "fn f(i: u32) -> u32 { if i > 0 { return 1; } }",
            "2: f ends without returning a value",
        ),
        ("var a: array<f32, 1000000000>;", "", "5: array<f32, 1000000000> takes 4,000,000,000 bytes"),
        ("a[i] = 1;", "var<workgroup> a: array<f32, 1000000000>;", "4: a workgroup's variables take"),
        (
            "f0();",
            "".join(f"fn f{n}() {{ f{n + 1}(); }}" for n in range(400)) + "fn f400() {}",
            "4: its calls",
        ),
    ],
    ids=range(15),
)
def test_what_cannot_run_is_refused_at_its_line(body, top, message):
    with pytest.raises(UnsupportedError, match=re.escape(f"test.wgsl:{message}")) as raised:
        run(body, top)
    is_valid = re.search("simulator|past the limit", str(raised.value)) is not None
    assert isinstance(raised.value, InvalidShaderError) != is_valid


@pytest.mark.parametrize(
    ("body", "top", "message"),
    [
        ("loop {}", "", "5: this loop"),
        ("f(i);", "fn f(i: u32) { for (var k = i; k != 7; k += 2) {} }", "2: this loop"),
        (
            "f0();",
            "".join(f"fn f{n}() {{ f{n + 1}(); f{n + 1}(); }}" for n in range(40)) + "fn f40() {}",
            "2: this call",
        ),
    ],
    ids=range(3),
)
def test_what_never_ends_meets_the_step_limit(body, top, message):
    with pytest.raises(StepLimitError, match=f"test.wgsl:{message} was still running after 500 statements"):
        run(body, top, max_steps=500)


class Iterations(Observer):
    count = 0

    def iteration(self, site, loop, number, mask):
        self.count += 1


def test_observers_need_not_wait_for_the_limit_and_see_a_long_loop_once():
    endless, long = Iterations(), Iterations()
    with pytest.raises(StepLimitError, match="5: this loop was still running after 12,800 statements"):
        run("loop { out[i]++; }", observers=[endless], max_steps=12_800)
    assert endless.count == 50
    out = run("while out[i] != 1000 { out[i]++; }", observers=[long], max_steps=12_800)["out"]
    assert (long.count, out.tolist()) == (1000, [1000] * 4)


@pytest.mark.parametrize(("grid", "want"), [((2, 3, 1), 6), ((2, 0, 1), 0), ((2, 65_536, 1), 0)])
def test_an_indirect_dispatch_past_the_limit_does_nothing(grid, want):
    source = """@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
        @compute @workgroup_size(1) fn main() { atomicAdd(&count, 1); }"""
    assert (
        simulated(source, "extents", count=np.zeros(1, np.uint32), extents=np.uint32(grid))["count"] == want
    )
