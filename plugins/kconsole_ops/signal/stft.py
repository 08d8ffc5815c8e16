"""Declares STFT."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole_ops.signal.transform import TUNABLES, Transform, as_complex, as_pairs, spectrum_error, variants


@dataclass(frozen=True)
class Attrs:
    """These are ONNX's attribute, and its inputs `frame_step` and `frame_length` as case files name them."""

    frameStep: int
    frameLength: int | None = None
    onesided: bool = True

    def __post_init__(self) -> None:
        for name, value in (("frameStep", self.frameStep), ("frameLength", self.frameLength)):
            if value is not None and value < 1:
                raise kc.Invalid(f"args.{name}", f"must be at least 1, not {value}")


def _frame_length(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> int:
    if "window" not in inputs:
        return attrs.frameLength or inputs["signal"].shape[1]
    shape = inputs["window"].shape
    if len(shape) != 1 or attrs.frameLength not in (None, shape[0]):
        raise kc.Invalid(
            "inputs.window.shape", f"must be [{attrs.frameLength or 'points'}], not {list(shape)}"
        )
    return shape[0]


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    shape = inputs["signal"].shape
    if len(shape) != 3 or shape[2] not in (1, 2):
        raise kc.Invalid("inputs.signal.shape", f"must be [batch, points, 1 or 2], not {list(shape)}")
    length = _frame_length(inputs, attrs)
    if not 1 <= length <= shape[1]:
        raise kc.Invalid("inputs.signal.shape", f"has {shape[1]} points, which hold no frame of {length}")
    frames = (shape[1] - length) // attrs.frameStep + 1
    return {"output": (shape[0], frames, length // 2 + 1 if attrs.onesided else length, 2)}


def _spectra(inputs: kc.Arrays, call: kc.Call[Attrs]) -> kc.Array:
    length = _frame_length(call.inputs, call.attrs)
    frames = np.lib.stride_tricks.sliding_window_view(as_complex(inputs["signal"]), length, 1)
    return np.fft.fft(frames[:, :: call.attrs.frameStep] * inputs.get("window", 1))


def _reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    return {"output": as_pairs(_spectra(inputs, call)[..., : call["output"].shape[2]])}


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    return {"output": kc.Tolerance(ulps=1, absolute=spectrum_error(_spectra(inputs, call), 2))}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"signal": (2, size + 20, 1), "window": (20,)}, {"frameStep": 7})
    yield kc.Example({"signal": (size, 40, 2)}, {"frameStep": 21, "frameLength": 19, "onesided": 0})


def _transform(call: kc.Call[Attrs]) -> Transform:
    signal, output = call["signal"], call["output"]
    batch, frames, bins, _ = output.shape
    points, length = signal.shape[1], _frame_length(call.inputs, call.attrs)
    hop, window = min(call.attrs.frameStep, points), call.inputs.get("window")
    return Transform(signal, output, batch, points, 1, length, bins, frames=frames, hop=hop, window=window)


STFT = kc.Op(
    name="ai.onnx.STFT",
    inputs=[kc.Port("signal"), kc.Port("window", like="signal", optional=True)],
    outputs=[kc.Port("output", like="signal")],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=variants(_transform),
    tunables=TUNABLES,
    tolerance=_tolerance,
    examples=_examples,
    batch_axes=lambda call: [{"signal": 0, "output": 0}],
    flops=lambda call: _transform(call).flops,
    signature="signal",
)
