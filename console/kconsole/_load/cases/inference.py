"""Works out the shape of an input that a given case leaves out, from the op's examples.

An example shows how one input's shape follows from another's in an ordinary call: it is the same, as an Add's
second operand is; or it is the last axes, as a norm's scale is; or each of its extents is one of another's.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from kconsole._api.op import Example, Op
from kconsole._api.tensor import Shape
from kconsole._load.cases.attributes import declared_attributes
from kconsole._load.cases.calls import calling

E = TypeVar("E")

SIZE = 61
"""A prime that no example is likely to have of its own accord."""


def first_example(op: Op, port: str) -> Example | None:
    """The op's first example that has the input, with only the inputs that have a shape."""
    shaped = [p.name for p in op.inputs if not p.host]
    if op.examples is None:
        return Example(dict.fromkeys(shaped, (SIZE,)))
    with calling(op, "examples") as examples:
        for example in examples(SIZE):
            if port in example.inputs:
                shapes = {
                    name: tuple(map(int, example.inputs[name])) for name in shaped if name in example.inputs
                }
                return Example(shapes, dict(example.attrs))
    return None


def infer_shape(
    op: Op, port: str, known: Mapping[str, Sequence[E]], attrs: Mapping[str, Any]
) -> Sequence[E | int] | None:
    """The input's shape, made of the extents of the `known` inputs. None where it has one of its own."""
    if op.shapes is None:
        return next(iter(known.values()), None)
    if not known or (example := first_example(op, port)) is None:
        return None
    wanted = tuple(example.inputs[port])
    models = {name: tuple(shape) for name, shape in example.inputs.items() if name in known}
    for name, model in models.items():
        if model == wanted:
            return known[name]
    for name, model in models.items():
        if wanted and wanted == model[-len(wanted) :]:
            return known[name][_first_axis(op, model, wanted, example.attrs, attrs) :]
    places = {
        extent: known[name][axis]
        for name, model in reversed(models.items())
        for axis, extent in enumerate(model[: len(known[name])])
    }
    if all(extent == 1 or extent in places for extent in wanted):
        return [1 if extent == 1 else places[extent] for extent in wanted]
    return None


def _first_axis(
    op: Op, model: Shape, wanted: Shape, in_example: Mapping[str, Any], attrs: Mapping[str, Any]
) -> int:
    """Where the last axes start: at the attribute `axis` if they do so in the example."""
    if "axis" in (declared := declared_attributes(op)):
        shown, given = (source.get("axis", declared["axis"][1].default) for source in (in_example, attrs))
        if isinstance(shown, int) and isinstance(given, int) and model[shown:] == wanted:
            return given
    return -len(wanted)
