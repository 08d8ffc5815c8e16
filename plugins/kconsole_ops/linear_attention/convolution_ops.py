"""Declares both CausalConvWithStates and VarlenCausalConvWithState, each a way to spell a `Convolution`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, require_shape
from kconsole_ops._shared.activations import Activation
from kconsole_ops.linear_attention import convolution
from kconsole_ops.linear_attention.checks import (
    check_offsets,
    check_positive,
    check_presence,
    check_rank,
    check_slots,
)
from kconsole_ops.linear_attention.convolution import Convolution, convolve
from kconsole_ops.linear_attention.variants import variant_of

if TYPE_CHECKING:
    from numpy.random import Generator

Inputs: TypeAlias = Mapping[str, kc.Tensor]


@dataclass(frozen=True)
class StandardAttrs:
    activation: Literal["none", "silu", "swish"] = "none"
    dilation: int = 1


@dataclass(frozen=True)
class WindowAttrs(StandardAttrs):
    channels_last: bool = False
    state_window: int = 0
    ndim: Literal[1] = 1


@dataclass(frozen=True)
class VarlenAttrs(StandardAttrs):
    state_update_capacity: int = 0


def _described(inputs: Inputs, attrs: WindowAttrs | VarlenAttrs, channels: int, **fields: Any) -> Convolution:
    check_positive("dilation", attrs.dilation)
    taps = check_rank(inputs["weightT"], "channels, 1, taps")[-1]
    require_shape(inputs, "weightT", (channels, 1, max(taps, 1)))
    require_shape(inputs, "biasT", (channels,))
    activation = Activation("Identity" if attrs.activation == "none" else "Swish")
    return Convolution(channels=channels, taps=taps, dilation=attrs.dilation, activation=activation, **fields)


def _windowed(inputs: Inputs, attrs: WindowAttrs) -> Convolution:
    check_slots("state_window", attrs.state_window)
    x, last = inputs["inputT"], attrs.channels_last
    if not last or len(x.shape) < 3:
        check_rank(x, "batch, tokens, channels" if last else "batch, channels, tokens")
    return _described(
        inputs,
        attrs,
        math.prod(x.shape[2:]) if last else x.shape[1],
        sequences=x.shape[0],
        tokens=x.shape[0] * x.shape[1 if last else 2],
        channels_last=last,
        state_channels_last=last,
        past="pastStateT",
        present="presentStateT",
        window=attrs.state_window,
    )


def _varlen(inputs: Inputs, attrs: VarlenAttrs) -> Convolution:
    capacity = attrs.state_update_capacity
    check_slots("state_update_capacity", capacity)
    check_presence(inputs, "captureCountT", capacity > 0, f"state_update_capacity is {capacity}")
    tokens, channels = check_rank(inputs["inputT"], "tokens, channels")
    offsets = check_offsets(inputs["cumulativeSequenceLengthT"], tokens, 1)
    require_shape(inputs, "captureCountT", (len(offsets) - 1,))
    return _described(
        inputs,
        attrs,
        channels,
        sequences=len(offsets) - 1,
        tokens=tokens,
        offsets=offsets,
        channels_last=True,
        state_channels_last=False,
        past="initialStateT",
        present="finalStateT",
        capacity=capacity,
    )


def _standard_examples(size: int) -> Iterator[kc.Example]:
    rest = {"weightT": (3, 1, 4), "biasT": (3,), "pastStateT": (2, 3, 3)}
    yield kc.Example({"inputT": (2, 3, size), **rest}, {"activation": "silu"})
    yield kc.Example({"inputT": (1, size, 1), "weightT": (size, 1, 3), "pastStateT": (1, size, 2)})
    yield kc.Example({"inputT": (size, 2, 8), "weightT": (2, 1, 6)})
    yield kc.Example({"inputT": (1, 2, 12), "weightT": (2, 1, size), "pastStateT": (1, 2, size - 1)})


def _windowed_examples(size: int) -> Iterator[kc.Example]:
    yield from _standard_examples(size)
    inputs = {"inputT": (2, size, 2, 4), "weightT": (8, 1, 4), "biasT": (8,), "pastStateT": (2, 3, 2, 4)}
    yield kc.Example(inputs, {"channels_last": 1, "activation": "swish"})
    yield kc.Example(
        {"inputT": (2, 9, size), "weightT": (size, 1, 2)}, {"channels_last": 1, "state_window": 2}
    )
    inputs = {"inputT": (2, 3, size), "weightT": (3, 1, 3), "pastStateT": (4, 2, 3, 6)}
    yield kc.Example(inputs, {"dilation": 3, "state_window": 4})


def _varlen_examples(size: int) -> Iterator[kc.Example]:
    def inputs(offsets: list[int], channels: int, taps: int, dilation: int = 1) -> dict[str, Any]:
        starts = np.unique(offsets)
        return {
            "inputT": (offsets[-1], channels),
            "weightT": (channels, 1, taps),
            "cumulativeSequenceLengthT": starts,
            "initialStateT": (len(starts) - 1, channels, (taps - 1) * dilation),
        }

    yield kc.Example(
        inputs([0, min(size, 1), size // 3, size], 8, 4) | {"biasT": (8,)}, {"activation": "silu"}
    )
    yield kc.Example(inputs([0, 2, 11], size, 3) | {"captureCountT": (2,)}, {"state_update_capacity": 3})
    yield kc.Example(inputs([0, size // 2, size], 3, 2, dilation=2), {"dilation": 2})


def _draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw counts on both sides of what can be captured."""
    counts = call.inputs.get("captureCountT")
    return (
        {counts.name: rng.integers(-1, call.attrs.state_update_capacity + 3, counts.shape)} if counts else {}
    )


def _op(describe: Callable[[Inputs, Any], Convolution], **fields: Any) -> kc.Op:
    def shapes(inputs: Inputs, attrs: Any) -> dict[str, kc.Shape]:
        c, x = describe(inputs, attrs), inputs["inputT"].shape
        each = (c.held, *x[2:]) if c.state_channels_last else (c.channels, c.held)
        state = (*[c.window] * bool(c.window), c.sequences, *each)
        require_shape(inputs, c.past, state)
        update = {"stateUpdateT": (c.sequences, c.capacity, c.channels)} if c.offsets else {}
        return {"outputT": x, c.present: state, **update}

    def reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
        results = convolve(c := describe(call.inputs, attrs), inputs)
        results["outputT"] = c.activation(results["outputT"])
        return {port: results[port].reshape(tensor.shape) for port, tensor in call.outputs.items()}

    def tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
        c = describe(call.inputs, call.attrs)
        sizes = convolve(c, {port: np.abs(array) for port, array in inputs.items()})["outputT"]
        error = c.activation.error(convolve(c, inputs)["outputT"], (c.taps + 2) * UNIT_ROUNDOFF * sizes)
        rounded = kc.Tolerance(ulps=1, absolute=error.reshape(call["outputT"].shape))
        return {port: rounded if port == "outputT" else kc.Tolerance() for port in call.outputs}

    return kc.Op(
        shapes=shapes,
        reference=reference,
        tolerance=tolerance,
        variants=[variant_of(form, describe) for form in (convolution.vectors, convolution.elements)],
        tunables=convolution.TUNABLES,
        signature="inputT",
        **fields,
    )


def _like(name: str, optional: bool = False) -> kc.Port:
    return kc.Port(name, like="inputT", optional=optional)


_PORTS: dict[str, Any] = {
    "inputs": (kc.Port("inputT"), _like("weightT"), _like("biasT", True), _like("pastStateT", True)),
    "outputs": (_like("outputT"), _like("presentStateT")),
}
OPS = (
    _op(
        lambda inputs, attrs: _windowed(inputs, WindowAttrs(attrs.activation, attrs.dilation)),
        name="ai.onnx.CausalConvWithState",
        attrs=StandardAttrs,
        examples=_standard_examples,
        **_PORTS,
    ),
    _op(
        _windowed,
        name="com.microsoft.CausalConvWithState",
        attrs=WindowAttrs,
        examples=_windowed_examples,
        **_PORTS,
    ),
    _op(
        _varlen,
        name="com.microsoft.VarlenCausalConvWithState",
        attrs=VarlenAttrs,
        examples=_varlen_examples,
        draw=_draw,
        inputs=(
            kc.Port("inputT"),
            _like("weightT"),
            kc.Port("cumulativeSequenceLengthT", ("int32",), host=True),
            _like("biasT", True),
            _like("initialStateT"),
            kc.Port("captureCountT", ("int32",), optional=True),
        ),
        outputs=(_like("outputT"), _like("finalStateT"), _like("stateUpdateT", True)),
    ),
)
