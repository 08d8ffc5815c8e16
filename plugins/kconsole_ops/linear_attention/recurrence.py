"""Defines the recurrence that every linear attention runs, in NumPy, with how far float32 may stray from it.

For each token, a head's state S becomes D + k u', where D = exp(g) S and u = beta (v - D' k). Its output is
scale S' q. A rule without the gate has D = S, and one without the delta has u = v.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, UNIT_ROUNDOFF
from kconsole_ops._shared import functions

if TYPE_CHECKING:
    from numpy.random import Generator

NORM_EPSILON = 1e-12


@dataclass(frozen=True, kw_only=True)
class Recurrence:
    """Describes a call of any of the ops. The tokens of all its sequences lie one after another."""

    sequences: int
    tokens: int
    offsets: tuple[int, ...] | None = None
    """Where lengths differ, these are the first token of each sequence, and the end of the last."""
    query_heads: int
    key_heads: int
    heads: int
    """The values, the gates and the state have this many."""
    key_size: int
    value_size: int
    scale: float
    """At 0 it is 1 / sqrt(key_size)."""
    decays: int
    """A head has this many for each token: 0, 1 or `key_size`."""
    betas: int
    """A token has this many: 0, 1 or `heads`."""
    past: str
    present: str
    """These are the ports of the state."""
    window: int = 0
    """If not 0, the state has a first axis, for those after so many of the last tokens."""
    by_values: bool = False
    """The state is [value_size, key_size], and not the reverse."""
    normalises: bool = False
    gate: str = "none"
    gate_floor: float = 0.0
    sigmoid_beta: bool = False

    @property
    def group(self) -> int:
        """This many query heads read one state."""
        return max(self.query_heads // self.heads, 1)

    @property
    def factor(self) -> float:
        return float(np.float32(self.scale)) or 1 / math.sqrt(self.key_size)

    @property
    def longest(self) -> int:
        if self.offsets:
            return max((end - start for start, end in pairwise(self.offsets)), default=0)
        return self.tokens // max(self.sequences, 1)

    @property
    def state_shape(self) -> kc.Shape:
        sizes = (self.key_size, self.value_size)[:: -1 if self.by_values else 1]
        return (*[self.window] * bool(self.window), self.sequences, self.heads, *sizes)

    @property
    def flops(self) -> float:
        each = 2 + bool(self.decays) + 2 * bool(self.betas) + 2 * self.group
        return each * self.tokens * self.heads * self.key_size * self.value_size


def _vectors(r: Recurrence, array: kc.Array, heads: int, wanted: int) -> kc.Array:
    """Return queries or keys as [token, head, element], with a shared head once for each of its users."""
    vectors = array.reshape(r.tokens, heads, r.key_size)
    if r.normalises:
        vectors = vectors / np.sqrt(np.square(vectors).sum(-1, keepdims=True) + NORM_EPSILON)
    return vectors.repeat(wanted // heads, axis=1)


def _log_decays(r: Recurrence, inputs: kc.Arrays) -> kc.Array:
    if not r.decays:
        return np.zeros((r.tokens, r.heads, 1))
    decays = inputs["decayT"].reshape(r.tokens, r.heads, r.decays)
    if r.gate == "none":
        return decays
    rates, shifted = np.exp(inputs["aLogT"])[:, None], decays + inputs["dtBiasT"].reshape(r.heads, -1)
    if r.gate == "softplus":
        return np.asarray(-rates * functions.softplus(shifted))
    return r.gate_floor * functions.sigmoid(rates * shifted)


def _norm(array: kc.Array) -> kc.Array:
    """Return the length of each column."""
    return np.asarray(np.sqrt(np.einsum("...kv,...kv->...v", array, array)))


def run(r: Recurrence, inputs: kc.Arrays, *, errors: bool = False) -> tuple[kc.Array, kc.Array]:
    """Return the output and the last states, or with `errors` how far each element of them may be off.

    The error of a column of the state is followed as a length, which a step stretches no more than any other
    vector. Roundings of the state can share a sign, and add up. Those of dot products add as squares.
    """
    queries = _vectors(r, inputs["queryT"], r.query_heads, r.heads * r.group) * r.factor
    queries = queries.reshape(r.tokens, r.heads, r.group, r.key_size)
    keys = _vectors(r, inputs["keyT"], r.key_heads, r.heads)[..., None]
    values = inputs["valueT"].reshape(r.tokens, r.heads, 1, r.value_size)
    log_decays = _log_decays(r, inputs)
    betas = inputs["betaT"].reshape(r.tokens, r.betas, 1, 1) if r.betas else np.zeros((r.tokens, 1, 1, 1))
    betas = functions.sigmoid(betas) if r.sigmoid_beta and r.betas else betas
    states = np.zeros((r.sequences, r.heads, r.key_size, r.value_size))
    if r.past in inputs:
        past = inputs[r.past][-1] if r.window else inputs[r.past]
        states[:] = past.swapaxes(-1, -2) if r.by_values else past

    output = np.zeros((r.tokens, r.heads, r.group, r.value_size))
    kept = np.zeros((max(r.window, 1), *states.shape))
    dot_ulps = math.log2(r.key_size) + 8 + 8 * r.normalises
    for sequence, state in enumerate(states):
        start, end = r.offsets[sequence : sequence + 2] if r.offsets else np.add([0, 1], sequence) * r.longest
        drift = scatter = error = np.zeros((r.heads, r.value_size))
        if not r.window and not errors:
            kept[0, sequence] = state
        for t in range(start, end):
            key, decay = keys[t], np.exp(log_decays[t])[..., None]
            decayed = decay * state if r.decays else state
            update = betas[t] * (values[t] - key.mT @ decayed) if r.betas else values[t]
            state = decayed + key * update
            if errors:
                length, beta = _norm(key), betas[t, :, 0]
                stretch = np.maximum(np.abs(1 - beta * length**2), 1)
                exp_ulps = (4 + 8 * np.abs(log_decays[t]).clip(max=200)) * (1 + 3 * (r.gate != "none"))
                of_decay = _norm(exp_ulps[..., None] * decayed) if r.decays else 0
                drift = stretch * (decay.max(axis=1) * drift + of_decay) + _norm(state)
                terms = np.abs(update) + np.abs(betas[t]) * (np.abs(key).mT @ np.abs(decayed))
                scatter = np.hypot(stretch * decay.max(axis=1) * scatter, dot_ulps * length * terms[:, 0])
                error = UNIT_ROUNDOFF * (drift + scatter) + SMALLEST_NORMAL * r.key_size
                output[t] = _norm(queries[t].mT)[..., None] * error[:, None]
                output[t] += dot_ulps * UNIT_ROUNDOFF * (np.abs(queries[t]) @ np.abs(state))
            else:
                output[t] = queries[t] @ state
            if end - t <= len(kept):
                kept[t - end, sequence] = error[:, None] if errors else state
    return output, (kept.swapaxes(-1, -2) if r.by_values else kept).reshape(r.state_shape)


def draw(r: Recurrence, inputs: Mapping[str, kc.Tensor], rng: Generator) -> dict[str, Any]:
    """Draw keys of length 1, without which the delta rule diverges, and gates that keep tens of tokens."""
    drawn = {
        name: rng.standard_normal(tensor.shape) for name, tensor in inputs.items() if name != "cuSeqlensT"
    }
    if not r.normalises:
        keys = drawn["keyT"].reshape(-1, r.key_size)
        keys /= np.linalg.norm(keys, axis=-1, keepdims=True)
    if r.gate != "none" and r.decays:
        drawn["aLogT"] *= 0.25
        drawn["dtBiasT"] -= 3
    elif r.decays:
        drawn["decayT"] = -0.1 * np.abs(drawn["decayT"])
    if r.betas and not r.sigmoid_beta:
        drawn["betaT"] = functions.sigmoid(drawn["betaT"])
    return drawn
