"""The axes of a plot, in pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class PlotAxis:
    title: str
    low: float
    high: float
    pixels: int
    ticks: Mapping[float, str]
    log: bool = False

    def at(self, value: float) -> float:
        scale: Callable[[float], float] = math.log if self.log else float
        share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(share * self.pixels, 1)


def linear(title: str, values: Sequence[float], pixels: int) -> PlotAxis:
    """From zero, in at most six round steps."""
    top = max(values) * (1 - 1e-9)  # A rounding error must not add a step.
    unit = 10.0 ** math.floor(math.log10(top / 6))
    step = next(unit * factor for factor in (1, 2, 2.5, 5, 10, 20) if unit * factor * 6 >= top)
    count = math.ceil(top / step)
    return PlotAxis(title, 0, step * count, pixels, {step * i: f"{step * i:g}" for i in range(count + 1)})


def logarithmic(
    title: str, values: Sequence[float], pixels: int, label: Callable[[float], str], base: float
) -> PlotAxis:
    """Between whole powers of `base`, with at most five labels."""
    low = math.floor(math.log(min(values), base))
    high = max(math.ceil(math.log(max(values), base)), low + 1)
    powers = range(low, high + 1, math.ceil((high - low) / 4))
    return PlotAxis(title, base**low, base**high, pixels, {base**p: label(base**p) for p in powers}, log=True)
