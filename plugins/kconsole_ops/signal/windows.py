"""Declares the Hann, Hamming and Blackman windows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, vector_width
from kconsole_wgsl import SHADERS

DTYPES = {1: "float32", 10: "float16", 6: "int32", 12: "uint32", 5: "int16", 3: "int8", 2: "uint8"}
"""These go by their numbers in ONNX's TensorProto."""
LONGEST = 1 << 28


@dataclass(frozen=True)
class Hann:
    periodic: bool = True
    output_datatype: int = 1

    def __post_init__(self) -> None:
        if self.output_datatype not in DTYPES:
            raise kc.Invalid(
                "attrs.output_datatype", f"must be one of {sorted(DTYPES)}, not {self.output_datatype}"
            )

    @property
    def terms(self) -> tuple[float, float, float]:
        """The window is a - b cos(angle) + c cos(2 angle)."""
        return 0.5, 0.5, 0.0

    def period(self, size: int) -> int:
        return size if self.periodic else size - 1


@dataclass(frozen=True)
class Hamming(Hann):
    """The defaults are the coefficients of opset 17, which the case files follow."""

    alpha: float = 25 / 46
    beta: float = 21 / 46

    @property
    def terms(self) -> tuple[float, float, float]:
        return self.alpha, self.beta, 0.0


@dataclass(frozen=True)
class Blackman(Hann):
    @property
    def terms(self) -> tuple[float, float, float]:
        return 0.42, 0.5, 0.08


def _peak(attrs: Hann, period: int) -> float:
    """Return the value in the middle, free of the terms' roundings. A period of 0 makes the angle 0 / 0."""
    return round(sum(attrs.terms), 14) if period else math.nan


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Hann) -> dict[str, kc.Shape]:
    if inputs["size"].size != 1:
        raise kc.Invalid("inputs.size.shape", f"must hold one element, not {inputs['size'].size}")
    size = int((inputs["size"].values or ())[0])
    if size < 0:
        raise kc.Invalid("inputs.size", f"cannot be negative, as {size} is")
    return {"y": (size,)}


def _reference(inputs: kc.Arrays, attrs: Hann) -> kc.Arrays:
    """An integer output is truncated, and has 0 for a NaN."""
    n = np.arange(inputs["size"].item())
    period, (a, b, c) = attrs.period(n.size), attrs.terms
    angle = 2 * np.pi * n / max(period, 1)
    y = np.where(2 * n == period, _peak(attrs, period), a - b * np.cos(angle) + c * np.cos(2 * angle))
    return {"y": y if DTYPES[attrs.output_datatype] in kc.FLOATS else np.trunc(np.nan_to_num(y))}


def _tolerance(call: kc.Call[Hann], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """The absolute part is for the reference's own cancellation, and for that of a window that crosses 0."""
    a, b, c = call.attrs.terms
    absolute = 1e-15 if 0 <= b <= a + c + 1e-15 else 64 * UNIT_ROUNDOFF * abs(b)
    return {"y": kc.Tolerance(ulps=1, relative=32 * UNIT_ROUNDOFF, absolute=absolute)}


def _examples(size: int) -> Iterator[kc.Example]:
    for number in DTYPES:
        yield kc.Example({"size": np.array(size)}, {"output_datatype": number})
        yield kc.Example({"size": np.array(size)}, {"output_datatype": number, "periodic": 0})


def vector(problem: kc.Problem[Hann]) -> kc.Answer:
    """Computes each element from its index, and stores 16 bytes at a time."""
    y, attrs, size = problem["y"], problem.attrs, problem.tunables["WORKGROUP_SIZE"]
    period, (a, b, c), width = attrs.period(y.size), attrs.terms, vector_width(y)
    peak = _peak(attrs, period)
    if y.size >= LONGEST:
        return kc.Wrong(f"the size is not below {LONGEST:,}")
    if y.dtype not in kc.FLOATS and period and not (b > 0 and a - b > -1 and peak <= 1):
        return kc.Wrong("an integer output needs a window that rises from above -1 to at most 1")
    uniforms = {
        "period": period,
        "end": float(round(a - b + c, 14)),
        "linear": 2.0 * b - 8 * c,
        "square": 8.0 * c,
        "peak": float(peak),
        "whole_peak": int(peak == 1),
    }
    return [
        kc.Pass(
            SHADERS / "signal" / "window.wgsl.jinja",
            bindings={"y": kc.write(y, width, window)},
            workgroups=kc.ceil_div(len(window), width * size),
            workgroup_size=size,
            uniforms={"start": window.start, "count": len(window), **uniforms},
        )
        for window in problem.windows(y.size, y)
    ]


WINDOWS = [
    kc.Op(
        name=f"ai.onnx.{attrs.__name__}Window",
        inputs=[kc.Port("size", ("int32",), host=True)],
        outputs=[kc.Port("y", tuple(DTYPES.values()))],
        attrs=attrs,
        shapes=_shapes,
        dtypes=lambda inputs, attrs: {"y": DTYPES[attrs.output_datatype]},
        reference=_reference,
        variants=[vector],
        tolerance=_tolerance,
        examples=_examples,
    )
    for attrs in (Blackman, Hamming, Hann)
]
