import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._wgsl import binding_size, pack, parse
from kconsole._wgsl.types import Scalar, Struct

STRUCTS = """
struct Inner { scale: f32, @align(16) shift: vec3i, }
struct Params {
    count: u32, pad0: u32, half: f16, inner: Inner, dims: array<vec4u, 2>, turn: mat3x3f,
    @size(32) halves: vec3h, rows: array<Inner, 2>, _spare: vec2f,
}
struct Tail { head: vec4f, flag: u32, items: array<vec2u> }
"""
INNER = {"scale": 0.5, "shift": (-1, -2, -3)}
PARAMS = {
    "count": np.int64(7),
    "half": 1.5,
    "inner": INNER,
    "dims": [1, 2, 3, 4, 5.0],
    "turn": np.arange(9).reshape(3, 3),
    "halves": np.float32([1, 2, 3]),
    "rows": [INNER | {"scale": 8}],
}


def type_of(spelling, declarations=STRUCTS):
    return parse(f"{declarations} @group(0) @binding(0) var<storage> it: {spelling};").resources["it"].type


def copying(declarations, variable, expressions):
    copies = " ".join(f"out[{n}] = f32({expression});" for n, expression in enumerate(expressions))
    return f"""enable f16; {declarations}
        @group(0) @binding(0) var<storage, read_write> out: array<f32>;
        @group(0) @binding(1) {variable};
        @compute @workgroup_size(1) fn main() {{ {copies} }}"""


def test_a_kernel_reads_a_packed_uniform(run):
    expected = {
        "count": 7,
        "pad0": 0,
        "half": 1.5,
        "inner.scale": 0.5,
        "inner.shift.z": -3,
        "dims[0].w": 4,
        "dims[1].x": 5,
        "dims[1].y": 0,
        "turn[1][0]": 3,
        "turn[2][2]": 8,
        "halves.z": 3,
        "rows[0].scale": 8,
        "rows[0].shift.y": -2,
        "rows[1].scale": 0,
        "_spare.y": 0,
    }
    source = copying(STRUCTS, "var<uniform> p: Params", [f"p.{path}" for path in expected])
    words = run(source, bytes(4 * len(expected)), pack(type_of("Params"), PARAMS, "p"))
    assert dict(zip(expected, np.frombuffer(words, np.float32), strict=True)) == expected


def numbered(type_, path, paths):
    """A value whose numbers count up from 1, in the order in which their paths join `paths`."""
    if isinstance(type_, Scalar):
        paths.append(path)
        return len(paths)
    if isinstance(type_, Struct):
        return {name: numbered(member, f"{path}.{name}", paths) for name, member, _ in type_.members}
    return [numbered(type_.element, f"{path}[{n}]", paths) for n in range(type_.count)]


def members(types, mark):
    member = st.tuples(
        st.sampled_from(["", "", mark]),
        st.sampled_from(types),
        st.sampled_from(["{}", "{}", "array<{}, 2>"]),
    )
    return st.lists(member, min_size=1, max_size=3).map(
        lambda found: ", ".join(f"{mark} m{n}: {form.format(t)}" for n, (mark, t, form) in enumerate(found))
    )


TYPES = [
    "u32",
    "f16",
    "vec2i",
    "vec3f",
    "vec2h",
    "vec3h",
    "vec4h",
    "mat2x2f",
    "mat2x3f",
    "mat3x2h",
    "mat2x3h",
]


@settings(max_examples=25)
@given(members(TYPES, "@size(72)"), members([*TYPES, *["A"] * 6], "@align(64)"))
def test_random_structs_are_laid_out_as_the_device_does(run, inner, outer):
    declarations = f"struct A {{ {inner} }} struct B {{ {outer} }}"
    type_, paths = type_of("array<B, 2>", declarations), []
    data = pack(type_, numbered(type_, "it", paths), "it")
    source = copying(declarations, "var<storage> it: array<B, 2>", paths)
    assert len(data) == type_.size
    words = run(source, bytes(4 * len(paths)), data.ljust(binding_size(type_, 0), b"\0"))
    assert np.frombuffer(words, np.float32).tolist() == list(range(1, len(paths) + 1))


def test_a_members_align_raises_that_of_its_struct():
    """The specification and Tint say so. naga puts `b` at 4, so the random structs leave this out."""
    outer = type_of("B", "struct A { @align(64) x: u32 } struct B { a: u32, b: A }")
    assert ([member.offset for member in outer.members], outer.size, outer.alignment) == ([0, 64], 128, 64)


@pytest.mark.parametrize(
    ("spelling", "nbytes", "size", "length"),
    [
        ("array<u32>", 0, 4, 1),
        ("array<vec3f>", 17, 32, 2),
        ("array<f16>", 6, 8, 4),
        ("Tail", 0, 32, 1),
        ("Tail", 33, 40, 2),
        ("Tail", 40, 40, 2),
    ],
)
def test_a_binding_holds_whole_elements(run, spelling, nbytes, size, length):
    assert binding_size(type_of(spelling), nbytes) == size
    array = "it.items" if spelling == "Tail" else "it"
    source = copying(STRUCTS, f"var<storage> it: {spelling}", [f"arrayLength(&{array})"])
    assert np.frombuffer(run(source, bytes(4), bytes(size)), np.float32) == [length]


def test_a_runtime_sized_array_is_as_long_as_its_value():
    tails = [{"head": [0] * 4, "flag": True, "items": [(1, 2)] * count} for count in (0, 1, 2)]
    assert [len(pack(type_of("Tail"), tail, "it")) for tail in tails] == [32, 32, 40]


@pytest.mark.parametrize(("scalar", "dtype"), [("f32", np.float32), ("f16", np.float16)])
def test_floats_keep_their_special_values_and_overflow_to_infinity(scalar, dtype):
    values = [math.nan, -math.inf, -0.0, 0.1, 1e300, -1e300]
    expected = np.array([math.nan, -math.inf, -0.0, 0.1, math.inf, -math.inf], dtype).tobytes()
    type_ = type_of(f"array<{scalar}>")
    assert pack(type_, values, "it") == pack(type_, np.array(values), "it") == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dims": [1, 2, -1]}, "params.dims[2] is -1, which a u32 cannot hold"),
        ({"dims": np.array([1, 2, -1])}, "params.dims[2] is -1, which a u32 cannot hold"),
        ({"dims": np.array([[1, 2, 3, 0.5]])}, "params.dims[0][3] is 0.5, which a u32 cannot hold"),
        ({"dims": range(9)}, "params.dims has 9 elements, but array<vec4<u32>, 2> holds 8"),
        ({"dims": [[1, 2]]}, "params.dims[0] has 2 elements, but vec4<u32> holds 4"),
        ({"dims": "12"}, "params.dims is '12', but an array<vec4<u32>, 2> needs a sequence"),
        ({"turn": [1, 2, 3]}, "params.turn has 3 elements, but mat3x3<f32> holds 9"),
        ({"count": 1 << 32}, "params.count is 4294967296, which a u32 cannot hold"),
        ({"count": math.nan}, "params.count is nan, which a u32 cannot hold"),
        ({"half": None}, "params.half is null, but an f16 needs a number"),
        ({"cuont": 1}, "params.cuont is not a member of Params. Did you mean 'count'?"),
        ({"inner": 1}, "params.inner is 1, but the struct Inner needs a mapping"),
        ({"rows": [{"scale": 1}]}, "params.rows[0].shift is missing"),
    ],
)
def test_a_bad_value_is_named_by_its_path(change, message):
    with pytest.raises(ValueError, match=f"^{re.escape(message)}"):
        pack(type_of("Params"), PARAMS | change, "params")
