"""Defines the attributes of RNN, GRU and LSTM, and the activations that they name."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

import kconsole as kc
from kconsole_ops._shared.activations import Activation

PARAMETERS: dict[str, tuple[float, ...]] = {
    "Affine": (1.0, 0.0),
    "Elu": (1.0,),
    "HardSigmoid": (0.2, 0.5),
    "LeakyRelu": (0.01,),
    "Relu": (),
    "ScaledTanh": (1.0, 1.0),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": (1.0,),
}
"""These are the defaults of alpha and beta, for the activations that take them."""


@dataclass(frozen=True)
class GateActivation(Activation):
    """It adds the three kinds that only the recurrent layers have."""

    def __call__(self, x: kc.Array) -> kc.Array:
        alpha, beta = self.uniforms.values()
        if self.kind == "Affine":
            return alpha * x + beta
        if self.kind == "ScaledTanh":
            return np.asarray(alpha * np.tanh(beta * x))
        return np.asarray(x / (1 + np.abs(x))) if self.kind == "Softsign" else super().__call__(x)


@dataclass(frozen=True)
class RNN:
    GATES: ClassVar[int] = 1
    DEFAULTS: ClassVar[tuple[str, ...]] = ("Tanh",)

    hidden_size: int | None = None
    direction: Literal["forward", "reverse", "bidirectional"] = "forward"
    layout: Literal[0, 1] = 0
    activations: tuple[str, ...] = ()
    activation_alpha: tuple[float, ...] = ()
    activation_beta: tuple[float, ...] = ()
    clip: float | None = None

    def __post_init__(self) -> None:
        if self.clip is not None and not self.clip >= 0:
            raise kc.Invalid("attrs.clip", f"must be at least 0, not {self.clip}")
        self.functions()

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    @property
    def reversed_from(self) -> int:
        """The directions from this number on walk backwards."""
        return 0 if self.direction == "reverse" else 1

    @property
    def phases(self) -> tuple[str, ...]:
        """Each of these parts of a step needs all units' results of the one before."""
        return ("rnn",)

    def functions(self) -> list[GateActivation]:
        """Return the activations of one direction after the other. Each takes the next alpha and beta."""
        count = len(self.DEFAULTS) * self.directions
        # ONNX's default for RNN names two, whatever the direction.
        if len(self.activations) not in (0, count, max(count, 2)):
            raise kc.Invalid("attrs.activations", f"must name {count} functions, not {len(self.activations)}")
        kinds = {kind.lower(): kind for kind in PARAMETERS}
        supplies = iter(self.activation_alpha), iter(self.activation_beta)
        functions = []
        for name in self.activations[:count] or self.DEFAULTS * self.directions:
            if (kind := kinds.get(name.lower())) is None:
                raise kc.Invalid("attrs.activations", f"{name!r} is not one of {', '.join(PARAMETERS)}")
            taken = (
                next(supply, default) for supply, default in zip(supplies, PARAMETERS[kind], strict=False)
            )
            functions.append(GateActivation(kind, *taken))
        return functions


@dataclass(frozen=True)
class GRU(RNN):
    GATES: ClassVar[int] = 3
    DEFAULTS: ClassVar[tuple[str, ...]] = ("Sigmoid", "Tanh")

    linear_before_reset: bool = False

    @property
    def phases(self) -> tuple[str, ...]:
        return ("gru",) if self.linear_before_reset else ("reset", "candidate")


@dataclass(frozen=True)
class LSTM(RNN):
    GATES: ClassVar[int] = 4
    DEFAULTS: ClassVar[tuple[str, ...]] = ("Sigmoid", "Tanh", "Tanh")

    input_forget: bool = False

    @property
    def phases(self) -> tuple[str, ...]:
        return ("lstm",)
