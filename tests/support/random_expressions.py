"""Random WGSL expressions that have one right value on every device.

Floats are whole numbers from -16 to 16, and return to that range after each operation, so nothing rounds.
"""

import re
from typing import NamedTuple

from kconsole._wgsl.types import BOOL, F16, F32, I32, U32, Array, Matrix, Scalar, Struct, Vector
from kconsole._wgsl.values import scalar_of, with_scalar

SCALARS = (U32, I32, F32, F16, BOOL)

# A capital stands for a random operand: T of the result's type, S of its scalar type, B and U of its shape in
# bool and u32, C a bool, N a u32, and L a literal above zero.
_ANY = ["select(T, T, C)", "select(T, T, B)"]
_NUMBERS = [
    "(T + T)",
    "(T - T)",
    "(T * T)",
    "(T * S)",
    "(S - T)",
    "(T + L)",
    "(L - T)",
    "abs(T)",
    "max(T, T)",
]
_INTEGERS = [
    *("(T / T)", "(T % T)", "(T / L)", "(T % L)", "(T & T)", "(T | T)", "(T ^ T)", "(~T)", "min(T, T)"),
    *("(T << U)", "(T >> U)", "(T + T * T - T)", "countOneBits(T)", "reverseBits(T)", "firstLeadingBit(T)"),
    *("firstTrailingBit(T)", "countLeadingZeros(T)", "countTrailingZeros(T)"),
    *("extractBits(T, N % 16, N % 16)", "insertBits(T, T, N % 16, N % 16)"),
]
_FLOATS = [
    *("(-T)", "sign(T)", "(T / 4)", "ceil(T * 0.25)", "round(T * 0.5)", "trunc(T * 0.75)", "step(T, T)"),
    *("(fract(T * 0.125) * 8)", "fma(T, T, T)", "mix(T, T, 0.25)", "saturate(T)", "min(T, T)", "(T % 4)"),
]
_FORMS = {
    U32: _ANY + _NUMBERS + _INTEGERS,
    I32: _ANY + _NUMBERS + _INTEGERS + ["(-T)", "sign(T)"],
    F32: _ANY + _NUMBERS + _FLOATS,
    F16: _ANY + _NUMBERS + _FLOATS,
    BOOL: [*_ANY, "(!T)", "(T & T)", "(T | T)", "(T != T)"],
}


class Name(NamedTuple):
    text: str
    type: object
    writable: bool = False


class Expressions:
    def __init__(self, random):
        self.random = random
        self.names = []
        """What is in scope. It holds a u32 named `seed`."""

    def basic_type(self, scalars=SCALARS):
        scalar = self.random.choice(scalars)
        return self.random.choice([scalar, scalar, Vector(scalar, self.random.randint(2, 4))])

    def index(self, count):
        if self.random.random() < 0.4:
            return str(self.random.randrange(count))
        index = f"{self.random.choice([n.text for n in self.names if n.type == U32])} % {count}"
        return self.random.choice([index, f"i32({index})"])

    def part(self, name):
        """A random member, element or component of it, at any depth, or the whole."""
        text, type_ = name.text, name.type
        while not isinstance(type_, Scalar) and self.random.random() < 0.75:
            if isinstance(type_, Struct):
                member = self.random.choice(type_.members)
                text, type_ = f"{text}.{member.name}", member.type
            elif isinstance(type_, Vector) and self.random.random() < 0.5:
                text, type_ = f"{text}.{self.random.choice('xyzw'[: type_.count])}", type_.element
            else:
                text, type_ = f"{text}[{self.index(type_.count)}]", type_.element
        return Name(text, type_, name.writable)

    def converted(self, text, source, target):
        """`target` has the shape of `source`."""
        if scalar_of(target) in (F32, F16) and scalar_of(source) in (U32, I32):
            return f"{target}({with_scalar(source, I32)}({text} & {source}(31)) - 16)"
        if scalar_of(target) == U32 and scalar_of(source) in (F32, F16):
            return f"{target}(abs({text}))"
        if {scalar_of(source), scalar_of(target)} == {U32, I32} and self.random.random() < 0.5:
            return f"bitcast<{target}>({text})"
        return f"{target}({text})"

    def leaf(self, type_):
        for _ in range(20):
            found = self.part(self.random.choice(self.names))
            if found.type == type_:
                return found.text
            if isinstance(type_, Vector) and isinstance(found.type, Vector):
                swizzle = "".join(self.random.choices("rgba"[: found.type.count], k=type_.count))
                return self.converted(
                    f"{found.text}.{swizzle}", with_scalar(type_, found.type.element), type_
                )
            if isinstance(type_, Scalar) and isinstance(found.type, Scalar):
                return self.converted(found.text, found.type, type_)
        return self.converted("seed", U32, type_) if isinstance(type_, Scalar) else self.built(type_, 0)

    def built(self, type_, depth):
        if isinstance(type_, Struct):
            parts = [member.type for member in type_.members]
        elif isinstance(type_, Vector):
            scalar, count = type_.element, type_.count
            mixed = [Vector(scalar, 2), *[scalar] * (count - 2)]
            parts = self.random.choice([[scalar], [scalar] * count, mixed[::-1] if depth else [scalar]])
        elif isinstance(type_, Matrix) and self.random.random() < 0.3:
            parts = [type_.element.element] * type_.count * type_.element.count
        else:
            parts = [type_.element] * type_.count
        return f"{type_}({', '.join(self.of(part, depth - 1) for part in parts)})"

    def of(self, type_, depth=3):
        roll = self.random.random()
        if depth <= 0 or roll < 0.15:
            return self.leaf(type_)
        if isinstance(type_, Array | Struct) or (roll < 0.25 and not isinstance(type_, Scalar)):
            return self.built(type_, depth)
        if isinstance(type_, Matrix):
            return self._matrix(type_, depth - 1)
        text = self._mixed(type_, depth - 1) if roll < 0.55 else self._same(type_, depth - 1)
        if scalar_of(type_) in (F32, F16):
            return f"clamp(floor({text}), {type_}(-16), {type_}(16))"
        return text

    def _same(self, type_, depth):
        scalar = scalar_of(type_)
        operands = {"T": type_, "S": scalar, "C": BOOL, "N": U32}
        operands |= {"B": with_scalar(type_, BOOL), "U": with_scalar(type_, U32)}

        def operand(letter):
            return str(self.random.randint(1, 9)) if letter[0] == "L" else self.of(operands[letter[0]], depth)

        return re.sub(r"\b[A-Z]\b", operand, self.random.choice(_FORMS[scalar]))

    def _mixed(self, type_, depth):
        """From operands of other types."""
        random, scalar, count = self.random, scalar_of(type_), self.random.randint(2, 4)
        other = with_scalar(type_, random.choice(SCALARS[:4]))

        def of(operand):
            return self.of(operand, depth)

        forms = [lambda: self.converted(of(other), other, type_)]
        if scalar == BOOL:
            forms += [
                lambda: f"({of(other)} {random.choice(['<', '<=', '>', '>=', '==', '!='])} {of(other)})"
            ] * 3
        if type_ == BOOL:
            forms += [lambda: f"({of(BOOL)} {random.choice(['&&', '||'])} {of(BOOL)})"] * 2
            forms += [lambda: f"{random.choice(['all', 'any'])}({of(Vector(BOOL, count))})"]
        elif isinstance(type_, Scalar):
            forms += [lambda: f"dot({of(Vector(scalar, count))}, {of(Vector(scalar, count))})"]
            forms += [lambda: f"{of(Vector(scalar, count))}[{self.index(count)}]"]
        elif scalar == F32:
            forms += [lambda: f"({of(Matrix(type_, count))} * {of(Vector(F32, count))})"]
            forms += [lambda: f"({of(Vector(F32, count))} * {of(Matrix(Vector(F32, count), type_.count))})"]
        if type_ == U32:
            forms += [
                lambda: f"pack4xI8Clamp({of(Vector(I32, 4))})",
                lambda: f"TABLE[{self.index(5)}] ^ seed",
            ]
            forms += [lambda: f"dot4U8Packed({of(U32)}, {of(U32)})"]
        if type_ == Vector(I32, 4):
            forms += [lambda: f"unpack4xI8({of(U32)})"]
        return f"({random.choice(forms)()})"

    def _matrix(self, type_, depth):
        """`tamed_CxR` brings a matrix back into range."""
        rows, inner = type_.element.count, self.random.randint(2, 4)
        left, right = Matrix(type_.element, inner), Matrix(Vector(F32, inner), type_.count)
        form, operands = self.random.choice(
            [
                ("{} + {}", (type_, type_)),
                ("{} - {}", (type_, type_)),
                ("{} * {}", (F32, type_)),
                ("{} * {}", (left, right)),
                ("transpose({})", (Matrix(Vector(F32, type_.count), rows),)),
            ]
        )
        return f"tamed_{type_.count}x{rows}({form.format(*(self.of(each, depth) for each in operands))})"


def preamble():
    """What the expressions count on."""
    lines = ["enable f16;", "const TABLE = array(3u, 1 << 20, 0xFFFFFFFF, 77, 2 * 3 + 1);"]
    for columns in (2, 3, 4):
        for rows in (2, 3, 4):
            type_ = f"mat{columns}x{rows}f"
            parts = ", ".join(f"clamp(m[{n}], vec{rows}(-16.0), vec{rows}(16.0))" for n in range(columns))
            lines.append(f"fn tamed_{columns}x{rows}(m: {type_}) -> {type_} {{ return {type_}({parts}); }}")
    return lines
