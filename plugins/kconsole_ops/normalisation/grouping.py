"""Defines the normalisation of groups of channels, of which InstanceNormalization has one channel each."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.normalisation import common, layer


@dataclass(frozen=True)
class Grouping:
    """It normalises x, of that shape, as rows of [batch, groups, channels of a group, pixels] from axis 2."""

    shape: kc.Shape
    groups: int
    epsilon: float
    channels_last: bool = False
    silu: bool = False
    rounding: layer.Rounding = layer.ONCE

    @property
    def channels(self) -> int:
        return self.shape[-1 if self.channels_last else 1]

    @property
    def pixels(self) -> int:
        return math.prod(self.shape[1:-1] if self.channels_last else self.shape[2:])

    @property
    def _rows(self) -> kc.Shape:
        return self.shape[0], self.groups, self.channels // max(self.groups, 1), self.pixels

    @property
    def _vector(self) -> kc.Shape:
        return *self._rows[1:3], 1

    @property
    def _attrs(self) -> common.Attrs:
        return common.Attrs(2, self.epsilon)

    @property
    def _activation(self) -> Activation:
        return Activation("Swish" if self.silu else "Identity")

    def _to_rows(self, x: kc.Array, scale: kc.Array, bias: kc.Array) -> kc.Arrays:
        x = np.moveaxis(x, -1, 1) if self.channels_last else x
        return {
            "x": x.reshape(self._rows),
            "scale": scale.reshape(self._vector),
            "b": bias.reshape(self._vector),
        }

    def _from_rows(self, rows: kc.Array) -> kc.Array:
        return (np.moveaxis(rows, -1, 1) if self.channels_last else rows).reshape(self.shape)

    def reference(self, x: kc.Array, scale: kc.Array, bias: kc.Array) -> kc.Array:
        y = layer.standardised(self._to_rows(x, scale, bias), self._attrs, self.rounding)["y"]
        return self._from_rows(self._activation(y))

    def tolerance(self, x: kc.Array, scale: kc.Array, bias: kc.Array) -> kc.Tolerance:
        """With the channels last, each partial mean is one float32, so the error also follows the mean."""
        inputs = self._to_rows(x, scale, bias)
        want = layer.standardised(inputs, self._attrs, self.rounding)
        allowed = layer.tolerances(inputs, self._attrs, self.rounding)["y"]
        error = allowed.absolute + allowed.relative * np.abs(want["y"])
        if self.channels_last:
            of_mean = 4 * MACHINE_EPSILON * np.abs(want["mean"] * want["invStdDev"])
            error = error + of_mean * (np.abs(inputs["scale"]) + np.abs(want["y"] - inputs["b"]))
        error = self._activation.error(want["y"], error) if self.silu else finite(error)
        return kc.Tolerance(ulps=1, absolute=self._from_rows(error))

    def draw(self, rng: np.random.Generator) -> tuple[kc.Array, kc.Array]:
        """Return x, whose groups have statistics of their own, and the scales."""
        x = common.draw_rows(self._rows, (*self._rows[:2], 1, 1), rng, common.NEAR_MEANS)
        return self._from_rows(x), common.draw_gains((self.channels,), rng)

    def row_problem(self, x: kc.Tensor, scale: kc.Tensor, bias: kc.Tensor, y: kc.Tensor) -> RowProblem:
        """With the channels first, each group is one run of memory."""
        return layer.rows(
            x.view(shape=self._rows),
            y.view(shape=self._rows),
            self._attrs,
            scale.view(shape=self._vector),
            bias.view(shape=self._vector),
            round_normal=self.rounding.normal,
            silu=self.silu,
        )
