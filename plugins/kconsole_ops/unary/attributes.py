"""Defines the attributes of the unary ops, and what their shaders need of them."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

import kconsole as kc


def _single(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


@dataclass(frozen=True)
class Floats:
    """ONNX keeps a float attribute in float32, so the reference and the kernel both see it rounded."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            object.__setattr__(self, name, _single(value))


@dataclass(frozen=True)
class Alpha(Floats):
    alpha: float = 1.0


@dataclass(frozen=True)
class Celu(Alpha):
    def __post_init__(self) -> None:
        if not 1e-30 <= abs(self.alpha) <= 1e30:
            raise kc.Invalid("attrs.alpha", f"must be from 1e-30 to 1e30 in magnitude, not {self.alpha}")
        super().__post_init__()


@dataclass(frozen=True)
class LeakyRelu(Floats):
    alpha: float = 0.01


@dataclass(frozen=True)
class HardSigmoid(Floats):
    alpha: float = 0.2
    beta: float = 0.5


@dataclass(frozen=True)
class Selu(Floats):
    alpha: float = 1.6732632
    gamma: float = 1.050701


@dataclass(frozen=True)
class Shrink(Floats):
    bias: float = 0.0
    lambd: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not math.isfinite(self.bias):
            raise kc.Invalid("attrs.bias", f"must be finite in float32, not {self.bias}")

    def settings(self) -> dict[str, Any]:
        """Integers add the floor of the bias as a word, and wrap."""
        up, down = (math.floor(bias) % 2**32 for bias in (self.bias, -self.bias))
        return {**asdict(self), "bias_word": up, "minus_bias_word": down}


@dataclass(frozen=True)
class Gelu:
    approximate: str = "none"

    def __post_init__(self) -> None:
        if self.approximate not in ("none", "tanh"):
            raise kc.Invalid("attrs.approximate", f"must be 'none' or 'tanh', not {self.approximate!r}")


@dataclass(frozen=True)
class IsInf:
    detect_negative: bool = True
    detect_positive: bool = True


def rate(value: float) -> dict[str, Any]:
    """Give a factor of x whole and in two pieces. The first has 12 bits, as `leading_half` in the shaders."""
    high = float((np.float32(value).view(np.uint32) & np.uint32(0xFFFFF000)).view(np.float32))
    return {
        "rate": value,
        "rate_high": high,
        "rate_low": value - high,
        "exact_rate": abs(math.frexp(value)[0]) == 0.5,
    }
