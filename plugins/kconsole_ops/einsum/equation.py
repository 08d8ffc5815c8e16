"""Reads an Einsum equation against the shapes of its operands."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

import kconsole as kc

Labels = tuple[str, ...]
"""There is one for each axis: a letter, or for an axis of `...` its number from the right."""

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


@dataclass(frozen=True)
class Equation:
    operands: Mapping[str, Labels]
    output: Labels
    extents: Mapping[str, int]
    """An operand may also have 1 for a label, and is then broadcast."""

    def shape(self, labels: Labels) -> kc.Shape:
        return tuple(self.extents[label] for label in labels)


def _refuse(message: str) -> kc.Invalid:
    return kc.Invalid("attrs.equation", message)


def _parts(term: str) -> tuple[str, bool, str]:
    if not (match := _TERM.fullmatch(term)):
        raise _refuse(f"has the term {term[:40]!r}, but a term is letters with at most one '...'")
    return match[1], bool(match[2]), match[3]


def _dots(count: int) -> Labels:
    return tuple(map(str, range(count, 0, -1)))


def _operand(term: str, name: str, shape: kc.Shape, extents: dict[str, int]) -> Labels:
    """Return the operand's labels, and note their extents."""
    before, dotted, after = _parts(term)
    spare = len(shape) - len(before + after)
    if spare < 0 or (spare and not dotted):
        raise kc.Invalid(f"inputs.{name}.shape", f"has {len(shape)} axes, which does not fit {term[:40]!r}")
    labels = (*before, *_dots(spare), *after)
    own: dict[str, int] = {}
    for label, extent in zip(labels, shape, strict=True):
        known = extents.get(label, 1)
        if own.setdefault(label, extent) != extent or (known != extent and 1 not in (known, extent)):
            what = "an axis of '...'" if label.isdigit() else repr(label)
            other = known if own[label] == extent else own[label]
            raise kc.Invalid(
                f"inputs.{name}.shape", f"gives {what} the extent {extent}, and it also has {other}"
            )
        extents[label] = known if extent == 1 else extent
    return labels


def parse(text: str, shapes: Mapping[str, kc.Shape]) -> Equation:
    """Raise `Invalid` where the equation is malformed or does not fit the operands."""
    left, arrow, right = "".join(text.split()).partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise _refuse(f"names {len(terms)} operands, and the case has {len(shapes)}")
    extents: dict[str, int] = {}
    operands = {
        name: _operand(term, name, shapes[name], extents) for name, term in zip(shapes, terms, strict=True)
    }
    dots = _dots(sum(map(str.isdigit, extents)))
    if not arrow:
        once = sorted(label for label in extents if left.count(label) == 1)
        return Equation(operands, (*dots, *once), extents)
    before, dotted, after = _parts(right)
    if dots and not dotted:
        raise _refuse("needs '...' in its output, since that stands for axes of an operand")
    for label in before + after:
        if label not in extents or right.count(label) > 1:
            fault = "twice in its output" if label in extents else "in its output, but in no operand"
            raise _refuse(f"has {label!r} {fault}")
    return Equation(operands, (*before, *dots, *after), extents)
