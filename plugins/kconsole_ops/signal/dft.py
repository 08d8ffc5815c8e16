"""Declares DFT."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import axis_split
from kconsole_ops.signal.transform import TUNABLES, Transform, as_complex, as_pairs, spectrum_error, variants


@dataclass(frozen=True)
class Attrs:
    inverse: bool = False
    onesided: bool = False

    @property
    def hermitian(self) -> bool:
        """If true, the input is half of a spectrum, and the output is real."""
        return self.inverse and self.onesided


def _scalar(tensor: kc.Tensor) -> int:
    if tensor.size != 1:
        raise kc.Invalid(f"inputs.{tensor.name}.shape", f"must hold one element, not {tensor.size}")
    return int((tensor.values or ())[0])


def _axis_and_length(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> tuple[int, int]:
    shape = inputs["input"].shape
    rank = len(shape)
    if rank < 2 or shape[-1] not in (1, 2):
        raise kc.Invalid("inputs.input.shape", f"must be [..., points, 1 or 2], not {list(shape)}")
    axis = _scalar(inputs["axis"]) if "axis" in inputs else -2
    if not -rank <= axis < rank - 1 or axis == -1:
        raise kc.Invalid("inputs.axis", f"must be from 0 to {rank - 2} or from {-rank} to -2, not {axis}")
    if "dft_length" not in inputs:
        return axis % rank, max(2 * (shape[axis] - 1), 0) if attrs.hermitian else shape[axis]
    if (length := _scalar(inputs["dft_length"])) < 1:
        raise kc.Invalid("inputs.dft_length", f"must be at least 1, not {length}")
    return axis % rank, length


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    shape = inputs["input"].shape
    axis, length = _axis_and_length(inputs, attrs)
    points = length // 2 + 1 if attrs.onesided and not attrs.inverse else length
    return {"output": (*shape[:axis], points, *shape[axis + 1 : -1], 1 if attrs.hermitian else 2)}


def _whole(inputs: kc.Arrays, call: kc.Call[Attrs]) -> tuple[kc.Array, int]:
    """Return all the points of the result, and their axis. An empty signal counts as one zero."""
    axis, length = _axis_and_length(call.inputs, call.attrs)
    x = as_complex(inputs["input"])
    if not x.shape[axis]:
        x = np.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    transform = np.fft.irfft if call.attrs.hermitian else np.fft.ifft if call.attrs.inverse else np.fft.fft
    return transform(x, max(length, 1), axis), axis


def _reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    return {"output": as_pairs(_whole(inputs, call)[0])[tuple(map(slice, call["output"].shape))]}


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    return {"output": kc.Tolerance(ulps=1, absolute=spectrum_error(*_whole(inputs, call)))}


def _examples(size: int) -> Iterator[kc.Example]:
    """Each length is a shader of its own, so the size is mostly a count of lines, or is rounded."""
    rounded = np.array(1 << size.bit_length() // 4 * 4)
    yield kc.Example({"input": (size, 12, 1)}, {"onesided": 1})
    yield kc.Example({"input": (17, size, 2), "axis": np.array(0)}, {"inverse": 1})
    yield kc.Example({"input": (2, size, 2), "dft_length": rounded}, {"inverse": 1, "onesided": 1})
    yield kc.Example({"input": (size, 1), "dft_length": rounded + 1, "axis": np.array(-2)})


def _transform(call: kc.Call[Attrs]) -> Transform:
    x, output, attrs = call["input"], call["output"], call.attrs
    axis, length = _axis_and_length(call.inputs, attrs)
    shape = axis_split(x.shape[:-1], axis)
    return Transform(
        x,
        output,
        shape.outer,
        shape.length,
        shape.inner,
        max(length, 1),
        output.shape[axis],
        attrs.inverse,
        attrs.hermitian,
    )


def _batch_axes(call: kc.Call[Attrs]) -> list[int]:
    axis, _ = _axis_and_length(call.inputs, call.attrs)
    return [other for other in range(len(call["input"].shape) - 1) if other != axis]


DFT = kc.Op(
    name="ai.onnx.DFT",
    inputs=[
        kc.Port("input"),
        kc.Port("dft_length", ("int32",), optional=True, host=True),
        kc.Port("axis", ("int32",), optional=True, host=True),
    ],
    outputs=[kc.Port("output", like="input")],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=variants(_transform),
    tunables=TUNABLES,
    tolerance=_tolerance,
    examples=_examples,
    batch_axes=_batch_axes,
    flops=lambda call: _transform(call).flops,
    signature="input",
)
