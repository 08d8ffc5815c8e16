"""Describes the activation functions that other ops fuse. `_shared/activation` holds their WGSL."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from kconsole import Array
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL
from kconsole_ops._shared import functions

FUNCTIONS: Mapping[str, Callable[[Array, float, float], Array]] = {
    "Identity": lambda x, alpha, beta: x,
    "Clip": lambda x, alpha, beta: np.minimum(np.maximum(x, alpha), beta),
    "Elu": lambda x, alpha, beta: functions.elu(x, alpha),
    "Erf": lambda x, alpha, beta: functions.erf(x),
    "FastGelu": lambda x, alpha, beta: functions.gelu(x, "tanh"),
    "Gelu": lambda x, alpha, beta: functions.gelu(x, "none"),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x, alpha, beta: x * np.clip((x + 3) / 6, 0, 1),
    "LeakyRelu": lambda x, alpha, beta: np.where(x < 0, alpha * x, x),
    "Relu": lambda x, alpha, beta: np.where(x <= 0, 0.0, x),
    "Sigmoid": lambda x, alpha, beta: functions.sigmoid(x),
    "Softplus": lambda x, alpha, beta: functions.softplus(x),
    "Swish": lambda x, alpha, beta: x * functions.sigmoid(alpha * x),
    "Tanh": lambda x, alpha, beta: np.tanh(x),
    "ThresholdedRelu": lambda x, alpha, beta: np.where(x > alpha, x, 0.0),
}
"""Gelu is the erf form and FastGelu the tanh form. Swish is SiLU where alpha is 1, and QuickGelu at 1.702."""

_EXACT = ("Identity", "Clip", "Relu", "ThresholdedRelu")
_ARGUMENT_ULPS = 6
"""WGSL's `exp(z)` loses about 3 ULP for each unit of z, and so does the arithmetic that makes z."""
_RESULT_ULPS = 8
_HALF_RELATIVE, _HALF_ABSOLUTE = 2.0**-13, 2.0**-25
"""The short form of Gelu is within these: a quarter and a half of a float16's step."""


@dataclass(frozen=True)
class Activation:
    """One of `FUNCTIONS`, with its parameters. Those of Clip are its lower and upper bound."""

    kind: str = "Identity"
    alpha: float = 1.0
    beta: float = 0.0

    @property
    def uniforms(self) -> dict[str, float]:
        """The macro reads these fields of `params`."""
        with np.errstate(over="ignore"):
            alpha, beta = np.array([self.alpha, self.beta]).astype(np.float32).tolist()
        return {"activation_alpha": alpha, "activation_beta": beta}

    def __call__(self, x: Array) -> Array:
        """Return the function's values. ONNX keeps the parameters in float32."""
        with np.errstate(all="ignore"):
            return np.asarray(FUNCTIONS[self.kind](np.asarray(x, np.float64), *self.uniforms.values()))

    def error(self, x: Array, argument_error: Array | float = 0.0, *, half: bool = False) -> Array:
        """Return how far the WGSL may be from `self(x)`, when its argument is off by `argument_error`.

        It is 0 where the result is not finite. `half` is as in the macro. The rounding of a stored float16
        is not included.
        """
        exact = self.kind in _EXACT
        with np.errstate(all="ignore"):
            want = self(x)
            reach = argument_error + (0.0 if exact else _ARGUMENT_ULPS * MACHINE_EPSILON * np.abs(x))
            error = np.fmax(np.abs(self(x - reach) - want), np.abs(self(x + reach) - want))
            if not exact:
                # A factor of x may have been flushed to 0.
                flushed = np.minimum(np.abs(want), 2 * SMALLEST_NORMAL * (1 + np.abs(x)))
                error = error + _RESULT_ULPS * MACHINE_EPSILON * np.abs(want) + flushed
            if half and self.kind == "Gelu":
                error = error + _HALF_RELATIVE * np.abs(want) + np.minimum(np.abs(want), _HALF_ABSOLUTE)
        return np.where(np.isfinite(error), error, 0.0)
