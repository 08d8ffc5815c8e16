"""What the compilers of other platforms need of a shader, as far as its text shows."""

import dataclasses
import re

import pytest

from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import RunOptions, Selection
from kconsole._plan.planning import plan_case
from kconsole._plan.selector import Selector
from kconsole._plan.shader.aliases import without_aliases
from kconsole._wgsl import parse
from kconsole_cases import CASES

FAMILIES = ("softmax/ai.onnx.LogSoftmax", "scan/ai.onnx.CumSum", "reduction/ai.onnx.ReduceSum")


def shaders(engine, **changes):
    registry, paths = engine.registry, tuple(CASES / folder / "test.json" for folder in FAMILIES)
    selector = Selector(dataclasses.replace(engine.adapter(), **changes), registry.op)
    cases = load_catalog(Selection(paths=paths), registry).cases
    planned = [plan_case(selector, registry.op(case.op), case, RunOptions()) for case in cases]
    return {step.wgsl for each in planned for c in each.choices if c.plan for step in c.plan.steps}


def test_a_shader_that_shuffles_takes_its_lane_from_the_subgroup(engine):
    device = dataclasses.replace(engine.adapter().device, features=frozenset({"subgroups"}))
    shuffling = [wgsl for wgsl in shaders(engine, device=device) if "subgroupShuffle" in wgsl]
    assert len(shuffling) > 10
    assert not any("local_invocation" in wgsl for wgsl in shuffling)


def test_for_direct3d_no_value_is_constructed_through_an_alias(engine):
    def aliased(wgsl):
        return any(re.search(rf"\b{name}\(", wgsl) for name in re.findall(r"alias (\w+)", wgsl))

    assert any(map(aliased, shaders(engine, backend="Vulkan")))
    written_out = shaders(engine, backend="D3D12")
    assert not any(map(aliased, written_out))
    assert all(parse(wgsl).entry_points for wgsl in written_out)


@pytest.mark.parametrize(
    ("code", "written_out"),
    [
        ("let a: B = B();", "let a: array<vec2<f32>, 2> = array<vec2<f32>, 2>();"),
        ("var a: array<A, 3>; // A(1.0)", "var a: array<vec2<f32>, 3>; // A(1.0)"),
        ("let b = myA(s.A);", "let b = myA(s.A);"),
        ("let A = 1; let b = A;", "let A = 1; let b = A;"),
        ("fn f(A: u32) -> u32 { return A; }", "fn f(A: u32) -> u32 { return A; }"),
        ("let c = C(); let d = Loop();", "let c = C(); let d = Loop();"),
    ],
)
def test_only_uses_of_a_type_are_written_out_and_no_line_moves(code, written_out):
    head = "alias B = array<A, /* two */\n 2>;\nalias A = vec2<f32>;\n// alias C = u32;\nalias Loop = Loop;\n"
    assert without_aliases(head + code).split("\n")[5] == written_out
