"""Declares Identity, Dropout and If, which copy a whole tensor as it is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, every_axis
from kconsole_ops._shared.copy.ops import SPECIALS, copying_op, draw_payloads, payload, require_one_element
from kconsole_ops._shared.copy.passes import Copy
from kconsole_ops._shared.copy.strided import flat_copy, strided_copy
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True)
class Dropout:
    seed: int | None = None
    """It has no effect, since inference drops nothing."""


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (size,)})


def _identity(problem: kc.Problem[Any]) -> list[Copy]:
    copies = [flat_copy(problem["y"], problem["x"])]
    if mask := problem.outputs.get("mask"):
        copies.append(strided_copy(mask, (mask.size,), [View(kc.table([True]), (0,))]))
    return copies


def _if_shapes(inputs: Mapping[str, kc.Tensor], attrs: Any, call: kc.Call[Any]) -> dict[str, kc.Shape]:
    """The branches need only as many elements, so y has the shape that the case gives it, or the first's."""
    require_one_element(inputs["cond"])
    first = inputs["then_value"]
    shape = call["y"].shape if "y" in call.outputs else first.shape
    for field, size in (("inputs.else_value", inputs["else_value"].size), ("outputs.y", math.prod(shape))):
        if size != first.size:
            raise kc.Invalid(
                f"{field}.shape", f"must hold {first.size} elements, as then_value does, not {size}"
            )
    return {"y": shape}


def _if_reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
    return {"y": inputs["then_value" if inputs["cond"].item() else "else_value"].reshape(call["y"].shape)}


def _if_draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """The size decides the branch, since the seed is the same in all of the probe's cases."""
    return draw_payloads(call, rng) | {"cond": np.array(call["y"].size.bit_count() % 2 * 256)}


def _if_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"cond": (), "then_value": (size,), "else_value": (size,)})
    yield kc.Example({"cond": (1,), "then_value": (size, 3), "else_value": (3 * size,)}, {}, {"y": (3, size)})


def _if(problem: kc.Problem[Any]) -> list[Copy]:
    output, branches = problem["y"], {name: problem[name] for name in ("then_value", "else_value")}
    template = SHADERS / "movement" / "if.wgsl.jinja"
    return [Copy(template, output, branches, run=output.size, grain=0, indices=problem["cond"])]


OPS = (
    copying_op(
        "Identity",
        _identity,
        ("vectors",),
        inputs=[payload("x")],
        outputs=[kc.Port("y", like="x")],
        reference=lambda inputs, attrs: {"y": inputs["x"]},
        examples=_examples,
        batch_axes=every_axis,
    ),
    copying_op(
        "Dropout",
        _identity,
        ("vectors",),
        inputs=[kc.Port("x", specials=SPECIALS)],
        outputs=[kc.Port("y", like="x"), kc.Port("mask", ("bool",), optional=True)],
        attrs=Dropout,
        reference=lambda inputs, attrs: {"y": inputs["x"], "mask": np.broadcast_to(True, inputs["x"].shape)},
        examples=_examples,
        batch_axes=every_axis,
    ),
    copying_op(
        "If",
        _if,
        ("vectors",),
        inputs=[
            kc.Port("cond", ("uint32", "bool")),
            payload("then_value"),
            kc.Port("else_value", like="then_value", specials=SPECIALS),
        ],
        outputs=[kc.Port("y", like="then_value")],
        shapes=_if_shapes,
        reference=_if_reference,
        draw=_if_draw,
        examples=_if_examples,
        bytes=lambda call: 2 * call["y"].nbytes,
    ),
)
