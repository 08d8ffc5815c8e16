import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._wgsl import WgslError, parse
from kconsole._wgsl.evaluator import Evaluator
from kconsole._wgsl.numeric import FUNCTIONS
from kconsole._wgsl.outline import Item
from kconsole._wgsl.source import split
from kconsole._wgsl.values import concrete

PRELUDE = """
struct Pair { count: u32, sides: vec2i }
const PAIR = Pair(3, vec2(4, -5));
const TABLE = array(vec2(1, 2), vec2(3.5, 4));
const TURN = mat2x3f(1, 2, 3, 4, 5, 6);
"""
# Each number in brackets reaches the device through a buffer, so the driver computes what naga cannot fold.
ON_THE_DEVICE = """
    [-7i] / 2; [-7i] % 2; [7i] % -2; [7u] / 2; [-7.5f] % 2; [0u] - 1; [2147483647i] + 1; [65537u] * 65537
    [-8i] >> 1; [1u] << 31; ~[5u]; ~[5i] & 12 ; [6u] ^ 3; [6u] | 9; -[3i]; [16777216f] + 1; [0.1f] * 3
    7 / 2; 7 / 2.0; -7 / 2 * [1i]; (1 << 40) >> 38; 0x1.8p1 * [1f]; 1 + 2 * 3 - 4 % 3; f32(f16([0.1f]) * 3h)
    u32([-1i]); i32([4294967295u]); i32([-2.7f]); u32([-2.7f]); u32([3e10f]); i32([3e10f]); f32([16777217u])
    u32(bool([2f])); u32([1i] < 2 && !([2u] >= 3)); u32([1f] == 2 || [1f] != 2); u32(); vec3i().z
    min([3u], 2); max([-3i], -4); clamp([9i], 1, 5); abs([-4i]); sign([-2f]); select(1, 2, [1u] > 0)
    ceil([2.1f]); floor([-2.1f]); round([2.5f]); round([3.5f]); trunc([-2.9f]); fract([-0.25f]); sqrt([49f])
    exp2([5f]); log2([64f]); u32(round(pow([2f], 10))); saturate([3f]); step([1f], 1); fma([2f], 3, 4)
    mix([2f], 4, 0.25); smoothstep(0, 4, [1f]); ldexp([3f], 2); quantizeToF16([0.1f]); length(vec2([3f], 4))
    countLeadingZeros([40u]); countLeadingZeros([-1i]); countTrailingZeros([40u]); countTrailingZeros([0u])
    countOneBits([-2i]); firstLeadingBit([40u]); firstLeadingBit([0u]); firstLeadingBit([-40i])
    firstLeadingBit([-1i]); firstTrailingBit([40i]); firstTrailingBit([0u]); reverseBits([6u])
    extractBits([240i], 4, 4); extractBits([240u], 4, 4); insertBits([255u], 2, 2, 3); bitcast<u32>([1f])
    bitcast<f32>([1078530011i]); dot(vec3([1u], 2, 3), vec3(4u)); u32(all(vec2([1i], 2) > vec2(1)))
    u32(any(vec2([1i], 2) > vec2(1))); vec4(vec2([1u], 2), 3, 4).wzy.g; (vec2([7u], 9) / 2).y
    select(vec2([1i], 2), vec2(3, 4), vec2(true, false)).x; vec2u(vec2([1.5f], 2.5)).y; PAIR.sides.y * [1i]
    TABLE[1].x; array<u32, 3>(5, 6, 7)[[2i]]; (TURN * vec2([1f], 2)).z; (vec3([1f], 2, 3) * TURN).y
    (TURN * mat2x2f([1f], 2, 3, 4))[1].y; (TURN + TURN * [2f])[1][0]
    determinant(mat3x3f([2f], 0, 1, 1, 3, 2, 1, 1, 4)); transpose(TURN * [1f])[2].x; modf([-2.5f]).fract
    cross(vec3([1f], 2, 3), vec3(4, 5, 7)).y; reflect(vec2([1f], -2), vec2(0, 1)).y; frexp([48f]).exp
    faceForward(vec2([1f], 2), vec2(1, 0), vec2(1, 0)).x; refract(vec2([0f], -1), vec2(0, 1), 0.5).y
    pack4x8snorm(vec4([0.3f], -1, 2, -0.6)); pack2x16unorm(vec2([0.25f], 9)); pack2x16float(vec2([0.1f], -2))
    unpack2x16float([1006649344u]).y; unpack4x8unorm([65280u]).y; pack4xI8Clamp(vec4([-300i], 5, 300, -1))
    unpack4xI8([33023u]).y; dot4I8Packed([33023u], 770u); dot4U8Packed([33023u], 770u)
"""
HIDDEN = re.compile(r"\[(-?[\d.e]+)([iuf])\]")
DTYPES = {"i32": np.int32, "u32": np.uint32, "f32": np.float32}


def evaluate(text):
    items = [Item(span) for span in split(f"{PRELUDE} const it = {text};")]
    return Evaluator({item.outline.head.name: item for item in items}).value(items[-1].head().initializer)


def test_constants_agree_with_the_device(run):
    texts = [text.strip() for text in re.split("[;\n]", ON_THE_DEVICE.strip())]
    inputs = []

    def loaded(number):
        inputs.append(DTYPES[f"{number[2]}32"](float(number[1])).tobytes())
        return f"bitcast<{number[2]}32>(inputs[{len(inputs) - 1}])"

    lines = [
        f"let v{n} = {HIDDEN.sub(loaded, t)}; out[{n}] = bitcast<u32>(v{n});" for n, t in enumerate(texts)
    ]
    source = f"""enable f16; {PRELUDE}
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @group(0) @binding(1) var<storage> inputs: array<u32>;
        @compute @workgroup_size(1) fn main() {{ {" ".join(lines)} }}"""
    words = run(source, bytes(4 * len(texts)), b"".join(inputs))
    ours = [concrete(evaluate(HIDDEN.sub(r"(\1\2)", text))) for text in texts]
    theirs = [np.frombuffer(words, DTYPES[str(value.type)])[n].item() for n, value in enumerate(ours)]
    assert dict(zip(texts, (value.data for value in ours), strict=True)) == dict(
        zip(texts, theirs, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "type_", "data"),
    [
        ("1 + 2", "abstract-int", 3),
        ("1 + 2u", "u32", 3),
        ("1 + 0.5", "abstract-float", 1.5),
        ("0.1 + 0h", "f16", 0.0999755859375),
        ("sqrt(4)", "abstract-float", 2.0),
        ("vec2(1, 2.5f)", "vec2<f32>", (1.0, 2.5)),
        ("array(1, 2u)", "array<u32, 2>", (1, 2)),
        ("Pair()", "Pair", (0, (0, 0))),
        ("bitcast<u32>(0xffffffff)", "u32", 0xFFFFFFFF),
        ("bitcast<vec2h>(0x3c004000u)", "vec2<f16>", (2.0, 1.0)),
        ("false && 1 / 0 == 1", "bool", False),
    ],
)
def test_abstract_numbers_take_the_type_of_their_company(text, type_, data):
    value = evaluate(text)
    assert (str(value.type), value.data) == (type_, data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1u + 1i", "'+' cannot take u32 and i32"),
        ("1u * 0.5", "'*' cannot take u32 and abstract-float"),
        ("vec2(1) + vec3(1)", "'+' cannot take vec2<abstract-int> and vec3<abstract-int>"),
        ("-1u", "'-' cannot take u32"),
        ("1u + -1", "-1 is out of the range of u32"),
        ("2147483648i", "out of the range of i32"),
        ("(1 << 62) * 2", "out of the range of abstract-int"),
        ("1 << 4000000000", "out of the range of abstract-int"),
        ("1u << 32", "u32 cannot be shifted by 32 bits"),
        ("3e38f * 2", "out of the range of f32"),
        ("0x1p9999", "out of the range of abstract-float"),
        ("5 % 0", "'%' has no abstract-int result for 5 and 0"),
        ("sqrt(-1)", "sqrt has no abstract-float result"),
        ("min(1)", "min takes 2 arguments, not 1"),
        ("TABLE[2]", "the index 2 is out of the bounds"),
        ("PAIR.side", "Pair has no member side. Did you mean 'sides'?"),
        ("vec2(1).z", "has no member z"),
        ("vec3u(1, 2)", "vec3<u32> is made of 3 values, not 2"),
        ("Pair", "Pair is a type, not a value"),
        ("PAIRS", "there is no constant PAIRS."),
        ("dpdx(1.0)", "this call of dpdx is not a constant expression"),
    ],
)
def test_a_bad_constant_says_why(text, message):
    with pytest.raises(WgslError, match=re.escape(message)):
        evaluate(text)


CALLEES = [
    *FUNCTIONS,
    "u32",
    "f16",
    "vec2",
    "vec3f",
    "array",
    "mat2x2",
    "Pair",
    "bitcast<f32>",
]
OPERATORS = ["+", "-", "*", "/", "%", "<<", ">>", "&", "^", "&&", "||", "==", "<="]


@settings(max_examples=400)
@given(
    st.recursive(
        st.sampled_from(["0", "2", "-3i", "31u", "0.5", "1e38f", "true", "n", "x", "PAIR", "TABLE", "TURN"]),
        lambda inner: st.one_of(
            st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner),
            st.builds("{}({})".format, st.sampled_from(CALLEES), st.lists(inner, max_size=4).map(", ".join)),
            st.builds("({})[{}]".format, inner, inner),
            st.builds(str.format, st.sampled_from(["-({})", "!({})", "({}).yx", "vec2({})"]), inner),
        ),
        max_leaves=5,
    )
)
def test_any_expression_has_a_value_or_an_error(text):
    source = f"{PRELUDE} override n: u32; override x: f32; override it = {text};"
    try:
        assert parse(source).overrides["it"].scalar in ("bool", "i32", "u32", "f32", "f16")
    except WgslError as error:
        assert error.line == 6
