"""Declares Split and SplitToSequence, each of whose outputs takes a part of the input's rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import axis_split, checked_axis
from kconsole_ops._shared.copy.ops import copying_op, payload
from kconsole_ops._shared.copy.passes import Copy
from kconsole_wgsl import SHADERS

PORTS = tuple(f"y{number}" for number in range(6))
SPLIT_OUTPUTS = 5


@dataclass(frozen=True)
class Split:
    axis: int = 0
    num_outputs: int | None = None

    def __post_init__(self) -> None:
        if self.num_outputs is not None and not 1 <= self.num_outputs <= SPLIT_OUTPUTS:
            raise kc.Invalid(
                "attrs.num_outputs", f"must be from 1 to {SPLIT_OUTPUTS}, not {self.num_outputs}"
            )


@dataclass(frozen=True)
class ToSequence:
    axis: int = 0
    keepdims: bool = True


def _axis(call: kc.Call[Any]) -> int:
    return checked_axis(call.attrs.axis, len(call["input"].shape), port="input")


def _given(call: kc.Call[Any]) -> tuple[int, ...]:
    """Return the elements of `split`. An empty one is as good as none."""
    return tuple(call["split"].values or ()) if "split" in call.inputs else ()


def _covering(sizes: Sequence[int], length: int, field: str) -> Sequence[int]:
    if sum(sizes) != length:
        raise kc.Invalid(field, f"the parts add up to {sum(sizes)}, but the input's axis has {length}")
    return sizes


def _chunks(length: int, size: int, count: int) -> list[int]:
    return [max(min(size, length - number * size), 0) for number in range(count)]


def _split_sizes(call: kc.Call[Split]) -> Sequence[int]:
    """Take the sizes from `split`, else from the outputs' shapes, else from `num_outputs`."""
    axis, shape, count = _axis(call), call["input"].shape, call.attrs.num_outputs
    if given := _given(call):
        return _covering(given, shape[axis], "inputs.split")
    if count is not None and len(call.outputs) != count:
        return _chunks(shape[axis], kc.ceil_div(shape[axis], count), count)
    names = PORTS[: len(call.outputs)]
    if not names or set(names) != set(call.outputs):
        raise kc.Invalid(
            "outputs", "without `split` or `num_outputs`, y0, y1 and so on must give their shapes"
        )
    for name in names:
        if len(call[name].shape) != len(shape):
            raise kc.Invalid(f"outputs.{name}.shape", f"must have the input's rank, {len(shape)}")
    return _covering([call[name].shape[axis] for name in names], shape[axis], "outputs")


def _sequence_sizes(call: kc.Call[ToSequence]) -> Sequence[int]:
    """Return the sizes of the sequence's first tensors, as many as there are ports for."""
    length, given = call["input"].shape[_axis(call)], _given(call)
    if given and call["split"].shape:
        return _covering(given, length, "inputs.split")
    if given == (0,):
        raise kc.Invalid("inputs.split", "the size of a part cannot be 0")
    size = given[0] if given else 1
    return _chunks(length, size, min(kc.ceil_div(length, size), len(PORTS)))


def _split_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (2 * size,)}, {}, {"y0": (size,), "y1": (size,)})
    three = {"y0": (3, 8), "y1": (3, 0), "y2": (3, size)}
    yield kc.Example({"input": (3, size + 8), "split": np.array([8, 0, size])}, {"axis": -1}, three)
    five = dict.fromkeys(PORTS[:SPLIT_OUTPUTS], (size, 1))
    yield kc.Example({"input": (size, 5)}, {"axis": 1, "num_outputs": 5}, five)


def _sequence_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (5, size)}, {"keepdims": 0}, dict.fromkeys(PORTS[:3], (size,)))
    ragged = {"y0": (size, 3), "y1": (size, 3), "y2": (size, 1)}
    yield kc.Example({"input": (size, 7), "split": np.array(3)}, {"axis": 1}, ragged)
    six = {name: (2, size if name == "y4" else 8) for name in PORTS}
    yield kc.Example({"input": (2, size + 40), "split": np.array([8, 8, 8, 8, size, 8])}, {"axis": -1}, six)


def _copy(problem: kc.Problem[Any], taken: Mapping[str, range]) -> Copy:
    """Write all outputs in one pass, since each further one would cost a share of the time."""
    split = axis_split(problem["input"].shape, _axis(problem))
    outputs = [output for port, output in problem.outputs.items() if problem[port].size]
    offsets = [taken[port].start * split.inner for port in problem.outputs if problem[port].size]
    lengths = [output.size // split.outer for output in outputs]
    stride = split.length * split.inner
    return Copy(
        SHADERS / "movement" / "split.wgsl.jinja",
        outputs[0],
        {"input": problem["input"]},
        run=sum(lengths) // len(lengths),
        grain=math.gcd(*offsets, *((stride, *lengths) if split.outer > 1 else ())),
        further={f"part{number}": output for number, output in enumerate(outputs) if number},
        uniforms={"stride": stride}
        | {f"offset{number}": offset for number, offset in enumerate(offsets)}
        | {f"length{number}": length for number, length in enumerate(lengths)},
        constants={"parts": len(outputs)},
    )


def _op(
    name: str, sizes: Callable[[kc.Call[Any]], Sequence[int]], least: int, most: int, **keys: Any
) -> kc.Op:
    def parts(call: kc.Call[Any]) -> dict[str, range]:
        """Return what each output takes of the axis."""
        edges = itertools.pairwise(itertools.accumulate(sizes(call), initial=0))
        return {port: range(*edge) for port, edge in zip(PORTS[:most], edges, strict=False)}

    def shapes(inputs: Mapping[str, kc.Tensor], attrs: Any, call: kc.Call[Any]) -> dict[str, kc.Shape]:
        axis, shape, taken = _axis(call), inputs["input"].shape, parts(call)
        for port in sorted(call.outputs.keys() - taken.keys()):
            raise kc.Invalid(f"outputs.{port}", f"is one too many: the input splits into {len(taken)}")
        kept = not isinstance(attrs, ToSequence) or attrs.keepdims or bool(_given(call))
        return {p: (*shape[:axis], *[len(part)] * kept, *shape[axis + 1 :]) for p, part in taken.items()}

    def reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
        taken = parts(call)
        return {
            port: np.take(
                inputs["input"], np.arange(taken[port].start, taken[port].stop), attrs.axis
            ).reshape(output.shape)
            for port, output in call.outputs.items()
        }

    def plan(problem: kc.Problem[Any]) -> list[Copy]:
        return [_copy(problem, parts(problem))]

    return copying_op(
        name,
        plan,
        inputs=[payload("input"), kc.Port("split", ("uint32",), optional=True, host=True)],
        outputs=[kc.Port(port, like="input", optional=i >= least) for i, port in enumerate(PORTS[:most])],
        shapes=shapes,
        reference=reference,
        bytes=lambda call: 2 * sum(output.nbytes for output in call.outputs.values()),
        **keys,
    )


OPS = (
    _op("Split", _split_sizes, 1, SPLIT_OUTPUTS, attrs=Split, examples=_split_examples),
    _op("SplitToSequence", _sequence_sizes, 2, len(PORTS), attrs=ToSequence, examples=_sequence_examples),
)
