"""Defines what RNN, GRU and LSTM compute, and how far a float32 kernel may stray from it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF
from kconsole_ops.recurrent.attributes import GRU, LSTM, RNN


@dataclass(frozen=True)
class Sizes:
    steps: int
    batch: int
    features: int
    hidden: int


def sizes_of(inputs: Mapping[str, kc.Tensor], attrs: RNN) -> Sizes:
    for name in "xr":
        if (rank := len(inputs[name].shape)) != 3:
            raise kc.Invalid(f"inputs.{name}.shape", f"must have rank 3, not {rank}")
    first, second, features = inputs["x"].shape
    steps, batch = (second, first) if attrs.layout else (first, second)
    hidden = inputs["r"].shape[2]
    if attrs.hidden_size not in (None, hidden):
        raise kc.Invalid("attrs.hidden_size", f"is {attrs.hidden_size}, but the rows of r have {hidden}")
    return Sizes(steps, batch, features, hidden)


def input_shapes(sizes: Sizes, attrs: RNN) -> dict[str, kc.Shape]:
    """Return the shape of every input that a layer can have."""
    directions, rows = attrs.directions, attrs.GATES * sizes.hidden
    order = -1 if attrs.layout else 1
    state = (*(directions, sizes.batch)[::order], sizes.hidden)
    return {
        "x": (*(sizes.steps, sizes.batch)[::order], sizes.features),
        "w": (directions, rows, sizes.features),
        "r": (directions, rows, sizes.hidden),
        "b": (directions, 2 * rows),
        "sequence_lens": (sizes.batch,),
        "initial_h": state,
        "initial_c": state,
        "p": (directions, 3 * sizes.hidden),
    }


def shapes(inputs: Mapping[str, kc.Tensor], attrs: RNN) -> dict[str, kc.Shape]:
    sizes = sizes_of(inputs, attrs)
    wanted = input_shapes(sizes, attrs)
    for name, tensor in inputs.items():
        if tensor.shape != wanted[name]:
            raise kc.Invalid(
                f"inputs.{name}.shape", f"must be {list(wanted[name])}, not {list(tensor.shape)}"
            )
    state = wanted["initial_h"]
    y = (sizes.batch, sizes.steps, *state[1:]) if attrs.layout else (sizes.steps, *state)
    return {"y": y, "y_h": state} | ({"y_c": state} if isinstance(attrs, LSTM) else {})


@dataclass(frozen=True)
class Cell:
    """This is one direction of a layer. With `noise`, each sum and activation errs as float32 may."""

    inputs: kc.Arrays
    attrs: RNN
    direction: int
    noise: np.random.Generator | None

    def _blurred(self, value: kc.Array, error: kc.Array) -> kc.Array:
        return (
            value + error * self.noise.choice([-UNIT_ROUNDOFF, UNIT_ROUNDOFF], value.shape)
            if self.noise
            else value
        )

    def _affine(self, v: kc.Array, port: str, gate: int) -> kc.Array:
        """Return one gate's product with w or r, plus its bias."""
        gates, hidden = self.attrs.GATES, self.inputs["r"].shape[2]
        weights = self.inputs[port][self.direction, gate * hidden : (gate + 1) * hidden].T
        bias = self.inputs["b"][self.direction].reshape(2, gates, hidden)["wr".index(port), gate]
        exact: kc.Array = v @ weights + bias
        if not self.noise:
            return exact
        return self._blurred(exact, (4 + math.sqrt(len(weights)) / 2) * (abs(v) @ abs(weights) + abs(bias)))

    def _activate(self, number: int, v: kc.Array) -> kc.Array:
        """The third function, which takes LSTM's cell state, is not clipped."""
        clip = self.attrs.clip
        function = self.attrs.functions()[self.direction * len(self.attrs.DEFAULTS) + number]
        result = function(v if clip is None or number == 2 else np.clip(v, -clip, clip))
        return self._blurred(result, 8 * abs(result))

    def step(self, x: kc.Array, h: kc.Array, c: kc.Array) -> tuple[kc.Array, kc.Array]:
        """Return the next hidden state and cell state."""
        attrs, affine, activate = self.attrs, self._affine, self._activate

        def gate(number: int) -> kc.Array:
            return np.asarray(affine(x, "w", number) + affine(h, "r", number))

        if isinstance(attrs, LSTM):
            p = self.inputs["p"][self.direction].reshape(3, h.shape[1]) if "p" in self.inputs else np.zeros(3)
            admit = activate(0, gate(0) + p[0] * c)
            forget = 1 - admit if attrs.input_forget else activate(0, gate(2) + p[2] * c)
            c = forget * c + admit * activate(1, gate(3))
            return activate(0, gate(1) + p[1] * c) * activate(2, c), c
        if isinstance(attrs, GRU):
            update, reset = activate(0, gate(0)), activate(0, gate(1))
            carried = reset * affine(h, "r", 2) if attrs.linear_before_reset else affine(reset * h, "r", 2)
            return (1 - update) * activate(1, affine(x, "w", 2) + carried) + update * h, c
        return activate(0, gate(0)), c


def _run(inputs: kc.Arrays, attrs: RNN, noise: np.random.Generator | None = None) -> dict[str, kc.Array]:
    """Return the outputs as [steps, directions, batch, hidden], with one step in the final states."""
    ordered = {
        name: v.swapaxes(0, attrs.layout)
        for name, v in inputs.items()
        if name in ("x", "initial_h", "initial_c")
    }
    steps, batch, _ = ordered["x"].shape
    state = attrs.directions, batch, inputs["r"].shape[2]
    y = np.zeros((steps, *state))
    h, c = (np.array(ordered.get(name, np.zeros(state))) for name in ("initial_h", "initial_c"))
    lengths = np.clip(inputs.get("sequence_lens", np.full(batch, steps)), 0, steps)
    for d in range(attrs.directions):
        cell = Cell(inputs, attrs, d, noise)
        for t in range(steps)[:: -1 if d >= attrs.reversed_from else 1]:
            live = t < lengths
            h[d, live], c[d, live] = cell.step(ordered["x"][t, live], h[d, live], c[d, live])
            y[t, d, live] = h[d, live]
    h[:, lengths == 0] = c[:, lengths == 0] = 0
    return {"y": y, "y_h": h[None], "y_c": c[None]}


def _as_ports(outputs: kc.Arrays, attrs: RNN) -> dict[str, kc.Array]:
    laid = {name: np.moveaxis(v, 2, 0) if attrs.layout else v for name, v in outputs.items()}
    ports = ("y", "y_h", "y_c") if isinstance(attrs, LSTM) else ("y", "y_h")
    return {name: laid[name] if name == "y" else laid[name].squeeze(attrs.layout) for name in ports}


def reference(inputs: kc.Arrays, attrs: RNN) -> kc.Arrays:
    return _as_ports(_run(inputs, attrs), attrs)


def tolerance(call: kc.Call[RNN], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow four times the most that seeded roundings move any output of a sequence.

    A bound for the worst case grows exponentially with the steps, even where the layer forgets its errors.
    """
    exact, noisy = _run(inputs, call.attrs), _run(inputs, call.attrs, np.random.default_rng(0))
    moved = [4 * abs(noisy[name] - v) + 16 * UNIT_ROUNDOFF * abs(v) for name, v in exact.items()]
    allowed = np.nan_to_num(np.concatenate(moved), posinf=0).max((0, 3), keepdims=True, initial=0)
    errors = _as_ports(dict.fromkeys(exact, allowed), call.attrs)
    return {name: kc.Tolerance(ulps=4, absolute=error) for name, error in errors.items()}
