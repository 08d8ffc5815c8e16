from pathlib import Path

import numpy as np
import pytest

from kconsole._wgsl import pack, parse
from kconsole._wgsl.numeric import FUNCTIONS
from kconsole._worker.simulator import dispatch
from support.bare_shaders import on_device, simulated

TOUR = Path(__file__).with_name("tour.wgsl").read_text(encoding="utf-8")


@pytest.mark.parametrize("invocations", [1, 30, 16_384])
def test_the_tour_agrees_with_the_device_in_batches_of_any_size(backend, monkeypatch, invocations):
    monkeypatch.setattr(dispatch, "BATCH_INVOCATIONS", invocations)
    params = {"scale": 0.5, "turn": [1, 2, 3, 4, 5, 6], "taps": [*range(-4, 4)]}
    arrays = {
        "out": np.zeros((120, 32), np.uint32),
        "table": np.arange(16, dtype=np.uint32),
        "params": np.frombuffer(pack(parse(TOUR).resources["params"].type, params, "params"), np.uint8),
    }
    launch = TOUR, (3, 2, 2), {"width": 5, "enabled": True}
    got, want = simulated(*launch, **arrays), on_device(backend, *launch, **arrays)
    assert want["out"][:, :15].any(axis=0).all()
    np.testing.assert_array_equal(got["out"], want["out"])
    np.testing.assert_array_equal(got["table"], want["table"])


ONE = "acos asin atan atanh cos cosh sin sinh tan tanh asinh degrees radians exp exp2 normalize saturate sign"
ONE += " abs ceil floor fract round trunc quantizeToF16"
FLOAT_CALLS = [
    *(f"{name}(a)" for name in ONE.split()),
    *(f"{name}(abs(a) + 1)" for name in ("acosh", "log", "log2", "sqrt", "inverseSqrt")),
    *(f"{name}(a, b)" for name in ("atan2", "min", "max", "step", "reflect")),
    *(f"{name}(a, b, c)" for name in ("fma", "mix", "faceForward")),
    *("pow(abs(a), b)", "clamp(a, b - 2, c + 2)", "smoothstep(a - 2, b + 1, c)", "mix(a, b, c.x)"),
    *("vec4(dot(a, b), length(a), distance(a, b), length(a.x))", "vec4(cross(a.xyz, b.xyz), 0)"),
    *(
        "refract(normalize(a), normalize(b), c.x + 1)",
        "ldexp(a, vec4i(b * 9))",
        "frexp(a).fract",
        "modf(a * 5).whole",
    ),
    *("vec4(determinant(mat4x4(a, b, c, a * b)))", "transpose(mat2x4(a, b))[1].xyxy", "a * 9 % (b + 2)"),
    *(f"unpack4x8{kind}(pack4x8{kind}(a * 2))" for kind in ("snorm", "unorm")),
    *(f"unpack2x16{kind}(pack2x16{kind}(a.xy * 2)).xyxy" for kind in ("snorm", "unorm", "float")),
    "vec4f(unpack4xI8(pack4xI8(vec4i(a * 300))) + vec4i(unpack4xU8(pack4xU8(vec4u(abs(b) * 300)))))",
    "vec4f(unpack4xU8(pack4xU8Clamp(vec4u(abs(a) * 300))))",
    "vec4f(f32(dot4I8Packed(bitcast<u32>(a.x), bitcast<u32>(b.x))))",
]


def test_the_float_and_packing_built_ins_agree_with_the_device(backend):
    """Within what WGSL allows its loosest, `sin` and `cos`. The random programs have the exact ones."""
    lines = "\n".join(f"out[i][{n}] = {call};" for n, call in enumerate(FLOAT_CALLS))
    source = f"""
        @group(0) @binding(0) var<storage, read_write> out: array<array<vec4f, {len(FLOAT_CALLS)}>>;
        @group(0) @binding(1) var<storage> given: array<mat3x4f>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            let a = given[i][0]; let b = given[i][1]; let c = given[i][2];
            {lines}
        }}"""
    given = np.random.default_rng(0).uniform(-0.9, 0.9, (64, 3, 4)).astype(np.float32)
    arrays = {"out": np.zeros((64, len(FLOAT_CALLS), 4), np.float32), "given": given}
    got, want = simulated(source, **arrays)["out"], on_device(backend, source, **arrays)["out"]
    close = np.isclose(got, want, rtol=2**-10, atol=2**-11).all(axis=(0, 2))
    assert [call for call, agrees in zip(FLOAT_CALLS, close, strict=True) if not agrees] == []
    exact = Path(__file__).parents[1].joinpath("support/random_expressions.py").read_text(encoding="utf-8")
    assert [name for name in FUNCTIONS if name not in source + exact] == []


def words(body, count=4, top="", **options):
    """`out` after one workgroup of `count`, in which `i` is the invocation."""
    source = f"""@group(0) @binding(0) var<storage, read_write> out: array<i32>; {top}
        @compute @workgroup_size({count}) fn main(@builtin(local_invocation_index) i: u32) {{ {body} }}"""
    return simulated(source, options=options, out=np.full(count, -1, np.int32))["out"].tolist()


@pytest.mark.parametrize(
    ("body", "want"),
    [
        ("for (var k = 0; k < 3; k++) { var sum: i32; sum += k + i32(i); out[i] = sum; }", [2, 3, 4, 5]),
        ("out[i] = 7 / (i32(i) - 1);", [-7, 7, 7, 3]),
        ("out[i] = (-2147483647 - 1) / (i32(i) - 1) + 7 % (i32(i) - 1);", [-(2**31)] * 3 + [1 - 2**30]),
        ("out[i] = 1 << (i * 16);", [1, 65536, 1, 65536]),
        ("out[i] = i32(f32(i) * 3e9 - 3e9);", [-(2**31), 0, 2**31 - 128, 2**31 - 128]),
        ("var a = array(1, 2); a[i32(i) - 1] = 9; out[i] = a[i];", [1, 2, 0, 0]),
        ("out[i + 2] = out[i + 3] + 5;", [-1, -1, 4, 5]),
        ("let v = vec2(5, 6); out[i] = v[i];", [5, 6, 0, 0]),
        ("out[i] = i32(bitcast<vec2h>(0x3C004000 + (i << 26)).y);", [1, 2, 4, 8]),
        ("out[i] = bitcast<vec2i>(vec4(1, 1, f16(i), 0)).y;", [0, 0x3C00, 0x4000, 0x4200]),
        ("out[i] = bitcast<i32>(bitcast<f32>(0x7F800000u) * 2);", [0x7F800000] * 4),
    ],
)
def test_what_devices_get_wrong_or_leave_open_has_one_answer(body, want):
    assert words(body) == want


def test_workgroup_memory_starts_as_zero_in_each_workgroup_and_only_the_chosen_run():
    source = """@group(0) @binding(0) var<storage, read_write> out: array<u32>; var<workgroup> sum: u32;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            sum += id.x + 10 * id.y; out[id.x + 3 * id.y] = sum; }"""
    out = simulated(source, (3, 2, 1), options={"workgroups": [5, 1, 3]}, out=np.full(6, 99, np.uint32))[
        "out"
    ]
    assert out.tolist() == [99, 1, 99, 10, 99, 12]


def test_a_long_chain_of_operators_runs():
    assert words("out[i] = i32(i" + " + i" * 3000 + ");") == [0, 3001, 6002, 9003]
