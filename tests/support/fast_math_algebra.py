"""Float arithmetic as a compiler may rewrite it once it takes floats for real numbers."""

from dataclasses import dataclass, field, replace

ORDERS = ("from-the-right", "ends-first", "by-sign")
"""Between them they group three operands in both of the ways that differ from the written one."""
LONGEST = 8
"""A longer sum or product counts as one operand, which keeps an unrolled loop's text in proportion."""


@dataclass(frozen=True)
class Value:
    text: str
    kind: str
    """`float`, `other` or the name of a struct. A vector or an array has the kind of its elements."""
    constant: bool = False
    terms: tuple = ()
    """If it is a sum: pairs of a sign, 1 or -1, and a value."""
    factors: tuple = ()
    """If it is a product: pairs of an exponent, 1 or -1, and a value."""
    parts: dict = field(default_factory=dict)
    """What is known of its members or lanes, by name."""


def _flat(operands, which):
    """Look through the operands that are sums, or products, and drop the pairs that cancel."""
    flat = []
    for sign, value in operands:
        inner = getattr(value, which)
        flat += [(sign * s, v) for s, v in inner] if 0 < len(inner) < LONGEST else [(sign, value)]
    kept = []
    for sign, value in flat:
        opposite = [each for each in kept if (each[0], each[1].text) == (-sign, value.text)]
        kept.remove(opposite[0]) if opposite else kept.append((sign, value))
    return tuple(kept or flat)


def _grouped(operands, order, join):
    """Join signed operands two at a time."""
    if len(operands) == 1:
        return operands[0]
    first, rest = operands[:-1], operands[-1:]
    if order == "from-the-right":
        first, rest = operands[:1], operands[1:]
    elif order == "ends-first" and len(operands) > 2:
        first, rest = (operands[0], operands[-1]), operands[1:-1]
    elif order == "by-sign" and len({sign for sign, _ in operands}) > 1:
        first, rest = ([each for each in operands if each[0] == sign] for sign in (1, -1))
    return join(_grouped(first, order, join), _grouped(rest, order, join))


def _written(a, operator, b):
    return Value(f"({a.text} {operator} {b.text})", "float", a.constant and b.constant)


def product(operands, order):
    """Regroup a product, in which a quotient is a product with a reciprocal."""

    def join(a, b):
        if a[0] != b[0]:
            a, b = (
                (1, v if power > 0 else _written(Value("1.0", "float", True), "/", v)) for power, v in (a, b)
            )
        return a[0], _written(a[1], "*", b[1])

    factors = _flat(operands, "factors")
    power, value = _grouped(factors, order, join)
    text = value.text if power > 0 else f"(1.0 / {value.text})"
    return Value(text, "float", value.constant, factors=factors)


def _without(value, factor):
    rest = list(value.factors)
    rest.remove(factor)
    return rest


def total(operands, order):
    """Regroup a sum, and take a factor that two terms share out of both."""

    def join(a, b):
        (sign, left), (other, right) = a, b
        shared = [
            f for f in left.factors if f in right.factors and len(left.factors) > 1 < len(right.factors)
        ]
        if not shared:
            return sign, _written(left, "+" if sign == other else "-", right)
        rests = (_without(each, shared[0]) for each in (left, right))
        one, two = (r[0][1] if len(r) == 1 and r[0][0] > 0 else product(r, order) for r in rests)
        return sign, product([(1, total([(1, one), (sign * other, two)], order)), shared[0]], order)

    terms = _flat(operands, "terms")
    sign, value = _grouped(terms, order, join)
    return replace(
        value, text=value.text if sign > 0 else f"(-{value.text})", terms=terms, factors=(), parts={}
    )
