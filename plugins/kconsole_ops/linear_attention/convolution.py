"""Defines the causal depthwise convolution with a state, in NumPy, and plans its passes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import kconsole as kc
from kconsole.kit import vector_width
from kconsole_ops._shared.activations import Activation
from kconsole_wgsl import SHADERS

FOLDER = SHADERS / "linear_attention"
MOST_TAPS = 8
SHORT = 32
"""In a sequence of fewer tokens, many outputs reach back into the state."""
TUNABLES = (
    kc.WORKGROUP_SIZE,
    kc.Tunable(
        "TOKENS", 4, (1, 2, 4, 8, 16), doc="Tokens that an invocation takes, where channels come last."
    ),
)


@dataclass(frozen=True, kw_only=True)
class Convolution:
    """Describes a call of any of the ops."""

    sequences: int
    tokens: int
    """This counts those of all sequences."""
    offsets: tuple[int, ...] | None = None
    """Where lengths differ, these are the first token of each sequence, and the end of the last."""
    channels: int
    taps: int
    dilation: int
    activation: Activation
    channels_last: bool
    state_channels_last: bool
    past: str
    present: str
    """These are the ports of the state."""
    window: int = 0
    """If not 0, the state has a first axis, for those after so many of the last tokens."""
    capacity: int = 0
    """So many of each sequence's first tokens can be captured."""

    @property
    def held(self) -> int:
        """The state holds this many tokens."""
        return (self.taps - 1) * self.dilation

    @property
    def length(self) -> int:
        """This is the mean over the sequences."""
        return self.tokens // max(self.sequences, 1)


def _by_tokens(array: kc.Array, c: Convolution, length: int, channels_last: bool) -> kc.Array:
    """Return an input or a state as [sequence, token, channel]."""
    if channels_last:
        return array.reshape(c.sequences, length, c.channels)
    return array.reshape(c.sequences, c.channels, length).swapaxes(1, 2)


def convolve(c: Convolution, inputs: kc.Arrays) -> dict[str, kc.Array]:
    """Return the outputs in their order in memory, and `outputT` before its activation."""
    x, weights = inputs["inputT"], inputs["weightT"].reshape(c.channels, c.taps)
    past = np.zeros((c.sequences, c.held, c.channels))
    if c.past in inputs:
        past = _by_tokens(
            inputs[c.past][-1] if c.window else inputs[c.past], c, c.held, c.state_channels_last
        )
    if c.offsets:
        batches = [
            (slice(n, n + 1), x[None, start:end]) for n, (start, end) in enumerate(pairwise(c.offsets))
        ]
    else:
        batches = [(slice(None), _by_tokens(x, c, c.length, c.channels_last))]

    sums = []
    states = np.zeros((max(c.window, 1), *past.shape))
    captured = np.zeros((c.sequences, c.capacity, c.channels))
    for sequences, tokens in batches:
        length, history = tokens.shape[1], np.concatenate([past[sequences], tokens], axis=1)
        total = np.zeros(tokens.shape) + inputs.get("biasT", 0.0)
        if length:
            windows = sliding_window_view(history, c.held + 1, axis=1)[..., :: c.dilation]
            total += np.einsum("sicj,cj->sic", windows, weights)
        sums.append((total if c.channels_last else total.swapaxes(1, 2)).ravel())
        for back in range(min(c.window, length) if c.window else 1):
            states[-1 - back, sequences] = history[:, length - back :][:, : c.held]
        if c.capacity:
            count = np.clip(inputs["captureCountT"][sequences].item(), 0, min(c.capacity, length))
            captured[sequences, :count] = tokens[:, :count]
    return {
        "outputT": np.concatenate([np.zeros(0), *sums]),
        c.present: states if c.state_channels_last else states.swapaxes(2, 3),
        "stateUpdateT": captured,
    }


def _passes(problem: kc.Problem[Any], c: Convolution, width: int, run: int) -> list[kc.Pass]:
    """An invocation writes `run` vectors of `width` outputs. Further workgroups write the state."""
    x, size = problem["inputT"], problem.tunables["WORKGROUP_SIZE"]
    sources = {"x": kc.read(x)} | (
        {"offsets": kc.read(problem["cumulativeSequenceLengthT"])} if c.offsets else {}
    )
    bindings = {**sources, "weight": kc.read(problem["weightT"]), "y": kc.write(problem["outputT"], width)}
    optional = {"bias": "biasT", "past": c.past}
    bindings |= {name: kc.read(problem[port]) for name, port in optional.items() if port in problem.inputs}
    bindings |= {"present": kc.write(problem[c.present])} | ({"wide": kc.read(x, width)} if width > 1 else {})
    units = kc.ceil_div(c.tokens, run) * c.channels // width
    uniforms = {"sequences": c.sequences, "tokens": c.tokens, "length": c.length, "channels": c.channels}
    passes = [
        kc.Pass(
            FOLDER / "convolution.wgsl.jinja",
            bindings=bindings,
            workgroups=kc.ceil_div(units, size) + kc.ceil_div(problem[c.present].size, size),
            workgroup_size=size,
            uniforms={
                **uniforms,
                **c.activation.uniforms,
                "taps": c.taps,
                "dilation": c.dilation,
                "held": c.held,
                "window": c.window,
                "units": units,
                "output_groups": kc.ceil_div(units, size),
            },
            constants={
                "kind": c.activation.kind,
                "channels_last": c.channels_last,
                "state_channels_last": c.state_channels_last,
                **({"taps": c.taps, "run": run} if width > 1 else {}),
            },
            iterations=(run + 1) * (width * (c.taps + 2) + c.sequences.bit_length() + 2),
        )
    ]
    if c.capacity and "stateUpdateT" in problem.outputs:
        update = problem["stateUpdateT"]
        passes.append(
            kc.Pass(
                FOLDER / "capture.wgsl.jinja",
                bindings={**sources, "counts": kc.read(problem["captureCountT"]), "update": kc.write(update)},
                workgroups=kc.ceil_div(update.size, size),
                workgroup_size=size,
                uniforms={**uniforms, "capacity": c.capacity},
            )
        )
    return passes


def vectors(problem: kc.Problem[Any], c: Convolution) -> kc.Answer:
    """An invocation slides the taps over vectors that it loads once, for long sequences."""
    if c.taps > MOST_TAPS or c.dilation > 1:
        return kc.Wrong(f"it takes at most {MOST_TAPS} taps, without dilation")
    extent = c.channels if c.channels_last else c.length
    if extent % 4 or not problem["inputT"].size:
        return kc.Wrong("the innermost extent is no positive multiple of 4")
    widest = 4 if c.channels_last else vector_width(problem["inputT"])
    passes = _passes(
        problem, c, 4 if extent % widest else widest, problem.tunables["TOKENS"] if c.channels_last else 1
    )
    return passes if c.length >= SHORT else kc.Slow(f"the sequences have fewer than {SHORT} tokens", passes)


def elements(problem: kc.Problem[Any], c: Convolution) -> kc.Answer:
    """An invocation sums one output, for decoding and for any shape."""
    return _passes(problem, c, 1, 1)
