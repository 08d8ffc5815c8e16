"""Declares both LinearAttentions and GatedDeltaNet, each as a way to spell a `Recurrence`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape
from kconsole_ops.linear_attention import attention_kernels, recurrence
from kconsole_ops.linear_attention.checks import (
    check_offsets,
    check_positive,
    check_presence,
    check_rank,
    check_slots,
)
from kconsole_ops.linear_attention.recurrence import Recurrence
from kconsole_ops.linear_attention.variants import variant_of

Rule: TypeAlias = Literal["linear", "gated", "delta", "gated_delta"]
Inputs: TypeAlias = Mapping[str, kc.Tensor]


@dataclass(frozen=True)
class HeadAttrs:
    q_num_heads: int
    kv_num_heads: int
    update_rule: Rule = "gated_delta"
    scale: float = 0.0
    chunk_size: int = 64
    """This is a hint that changes no result."""

    def __post_init__(self) -> None:
        check_positive("q_num_heads", self.q_num_heads)
        check_positive("kv_num_heads", self.kv_num_heads)


@dataclass(frozen=True)
class StandardAttrs(HeadAttrs):
    v_num_heads: int = 0


@dataclass(frozen=True)
class WindowAttrs(HeadAttrs):
    state_window: int = 0


@dataclass(frozen=True)
class DeltaNetAttrs:
    update_rule: Rule = "gated_delta"
    scale: float = 0.0
    gate_activation: Literal["none", "softplus", "qwen", "sigmoid", "kda"] = "none"
    gate_lower_bound: float = -5.0
    beta_activation: Literal["none", "sigmoid"] = "none"
    qk_l2_norm: bool = False
    chunk_size: int = 64
    state_update_capacity: Literal[0] = 0


def _gates(inputs: Inputs, rule: Rule) -> tuple[bool, bool]:
    """Return whether the rule has a decay and a beta. One that it does not use may be there."""
    uses = {"decayT": "gated" in rule, "betaT": "delta" in rule}
    for port in (port for port, used in uses.items() if used):
        check_presence(inputs, port, True, f"update_rule is {rule}")
    return uses["decayT"], uses["betaT"]


def _head_size(tensor: kc.Tensor, heads: int) -> int:
    width = check_rank(tensor, "batch, tokens, heads * size")[-1]
    if width == 0 or width % heads:
        raise kc.Invalid(
            f"inputs.{tensor.name}.shape", f"must end in a positive multiple of its {heads} heads."
        )
    return width // heads


def _packed_heads(
    inputs: Inputs, attrs: HeadAttrs, heads: int, key_heads: Sequence[int], window: int
) -> Recurrence:
    """`key_heads` are the counts that the op allows."""
    key_size, value_size = (
        _head_size(inputs["queryT"], attrs.q_num_heads),
        _head_size(inputs["valueT"], heads),
    )
    batch, length, _ = inputs["queryT"].shape
    gated, delta = _gates(inputs, attrs.update_rule)
    require_shape(inputs, "keyT", *((batch, length, count * key_size) for count in key_heads))
    require_shape(inputs, "valueT", (batch, length, heads * value_size))
    require_shape(inputs, "decayT", (batch, length, heads), (batch, length, heads * key_size))
    require_shape(inputs, "betaT", (batch, length, heads), (batch, length, 1))
    return Recurrence(
        sequences=batch,
        tokens=batch * length,
        query_heads=attrs.q_num_heads,
        key_heads=inputs["keyT"].shape[-1] // key_size,
        heads=heads,
        key_size=key_size,
        value_size=value_size,
        scale=attrs.scale,
        decays=inputs["decayT"].shape[-1] // heads if gated else 0,
        betas=inputs["betaT"].shape[-1] if delta else 0,
        past="pastStateT",
        present="presentStateT",
        window=window,
    )


def _standard(inputs: Inputs, attrs: StandardAttrs) -> Recurrence:
    queries, keys, values = attrs.q_num_heads, attrs.kv_num_heads, attrs.v_num_heads
    if queries % keys:
        raise kc.Invalid("attrs.q_num_heads", f"must be a multiple of kv_num_heads, which is {keys}.")
    if values and (values < 0 or values % keys or queries != keys):
        raise kc.Invalid(
            "attrs.v_num_heads", "must be 0, or a multiple of equal q_num_heads and kv_num_heads."
        )
    for port, used in zip(("decayT", "betaT"), _gates(inputs, attrs.update_rule), strict=True):
        check_presence(inputs, port, used, f"update_rule is {attrs.update_rule}")
    return _packed_heads(inputs, attrs, values or keys, [keys], 0)


def _windowed(inputs: Inputs, attrs: WindowAttrs) -> Recurrence:
    """Value heads may also share query heads, and key heads."""
    check_slots("state_window", attrs.state_window)
    fewer, more = sorted((attrs.q_num_heads, heads := attrs.kv_num_heads))
    if more % fewer:
        raise kc.Invalid(
            "attrs.q_num_heads", f"must be a multiple or a divisor of kv_num_heads, which is {heads}."
        )
    given = (
        inputs["keyT"].shape[-1] // _head_size(inputs["queryT"], attrs.q_num_heads)
        if inputs["keyT"].shape
        else 0
    )
    return _packed_heads(
        inputs, attrs, heads, [given if given and heads % given == 0 else heads], attrs.state_window
    )


def _delta_net(inputs: Inputs, attrs: DeltaNetAttrs) -> Recurrence:
    batched = len(inputs["queryT"].shape) == 4 and "cuSeqlensT" not in inputs
    axes = "batch, tokens, heads, size" if batched else "tokens, heads, size"
    *lead, query_heads, key_size = check_rank(inputs["queryT"], axes)
    heads, value_size = check_rank(inputs["valueT"], axes)[-2:]
    if 0 in (query_heads, key_size):
        raise kc.Invalid("inputs.queryT.shape", "must have at least one head of at least one element.")
    if 0 in (heads, value_size) or heads % query_heads:
        raise kc.Invalid(
            "inputs.valueT.shape", f"must have a multiple of the {query_heads} query heads, none empty."
        )
    gated, delta = _gates(inputs, attrs.update_rule)
    require_shape(inputs, "keyT", inputs["queryT"].shape)
    require_shape(inputs, "valueT", (*lead, heads, value_size))
    require_shape(inputs, "decayT", (*lead, heads), (*lead, heads, key_size))
    require_shape(inputs, "betaT", (*lead, heads))
    decays = math.prod(inputs["decayT"].shape[len(lead) + 1 :]) if gated else 0
    gate = {"qwen": "softplus", "kda": "sigmoid"}.get(attrs.gate_activation, attrs.gate_activation)
    for port in ("aLogT", "dtBiasT") if gate != "none" and gated else ():
        check_presence(inputs, port, True, f"gate_activation is {attrs.gate_activation}")
    if gate == "sigmoid" and not -math.inf < attrs.gate_lower_bound < 0:
        raise kc.Invalid("attrs.gate_lower_bound", "must be negative and finite.")
    require_shape(inputs, "aLogT", (heads,))
    require_shape(inputs, "dtBiasT", (heads,), *([(heads, decays), (heads * decays,)] if decays else []))

    tokens, offsets, sequences = math.prod(lead), None, lead[0]
    if "cuSeqlensT" in inputs:
        offsets = check_offsets(inputs["cuSeqlensT"], tokens, 0)
        sequences = len(offsets) - 1
    elif not batched:
        check_presence(inputs, "initialStateT", True, "nothing else gives the number of sequences")
        sequences = check_rank(inputs["initialStateT"], "sequences, heads, value size, key size")[0]
        if tokens % sequences if sequences else tokens:
            raise kc.Invalid(
                "inputs.initialStateT.shape", f"must begin with a divisor of the {tokens} tokens."
            )
    return Recurrence(
        sequences=sequences,
        tokens=tokens,
        offsets=offsets,
        query_heads=query_heads,
        key_heads=query_heads,
        heads=heads,
        key_size=key_size,
        value_size=value_size,
        scale=attrs.scale,
        decays=decays,
        betas=heads * delta,
        past="initialStateT",
        present="finalStateT",
        by_values=True,
        normalises=attrs.qk_l2_norm,
        gate=gate if gated else "none",
        gate_floor=float(np.float32(attrs.gate_lower_bound)),
        sigmoid_beta=attrs.beta_activation == "sigmoid",
    )


def _head_examples(size: int, extras: Sequence[Mapping[str, int]]) -> Iterator[kc.Example]:
    """The probe's keys are not normalised, so the delta rule gets either short keys or few tokens."""

    def example(
        rule: Rule, extents: kc.Shape, heads: tuple[int, int], each: int = 1, **more: int
    ) -> kc.Example:
        (batch, length, key_size, value_size), (queries, keys) = extents, heads
        values, window = more.get("v_num_heads", keys), more.get("state_window", 0)
        widths = {"queryT": queries * key_size, "keyT": keys * key_size, "valueT": values * value_size}
        widths |= {"decayT": values * each} if "gated" in rule else {}
        widths |= {"betaT": values if each == 1 else 1} if "delta" in rule else {}
        inputs: dict[str, kc.Shape] = {port: (batch, length, width) for port, width in widths.items()}
        if rule != "linear":
            inputs["pastStateT"] = (*[window] * bool(window), batch, values, key_size, value_size)
        return kc.Example(inputs, {"q_num_heads": queries, "kv_num_heads": keys, "update_rule": rule, **more})

    yield example("gated_delta", (2, 2, 16, size), (2, 2))
    yield example("gated_delta", (1, size, 2, 3), (2, 1), each=2)
    yield example("gated", (1, 3, size, 5), (4, 2), each=size)
    yield example("delta", (size, 1, 8, 4), (1, 1))
    yield example("linear", (2, size, 6, 4), (1, 1))
    for more in extras:
        yield example("gated_delta", (2, size, 2, 4), (2, 2), **more)


def _delta_net_examples(size: int) -> Iterator[kc.Example]:
    def inputs(lead: kc.Shape, key_size: int, value_size: int, each: kc.Shape = ()) -> dict[str, Any]:
        vectors = dict.fromkeys(("queryT", "keyT"), (*lead, 2, key_size))
        return vectors | {"valueT": (*lead, 4, value_size), "decayT": (*lead, 4, *each), "betaT": (*lead, 4)}

    fused = {"qk_l2_norm": 1, "beta_activation": "sigmoid", "gate_activation": "softplus"}
    gates = {"aLogT": (4,), "dtBiasT": (4,), "initialStateT": (3, 4, 3, 8)}
    yield kc.Example(
        inputs((size,), 8, 3) | gates | {"cuSeqlensT": np.array([0, size // 3, size // 2, size])}, fused
    )
    yield kc.Example(inputs((2, 2), 4, size) | {"initialStateT": (2, 4, size, 4)})
    gates = {"aLogT": (4,), "dtBiasT": (4, size), "initialStateT": (2, 4, 2, size)}
    yield kc.Example(
        inputs((6,), size, 2, (size,)) | gates, fused | {"gate_activation": "sigmoid", "scale": 0.5}
    )
    plain = {port: shape for port, shape in inputs((size,), 4, 2).items() if port not in ("decayT", "betaT")}
    yield kc.Example(plain | {"cuSeqlensT": np.array([0, size])}, {"update_rule": "linear"})


def _op(
    describe: Callable[[Inputs, Any], Recurrence], forms: Sequence[attention_kernels.Form], **fields: Any
) -> kc.Op:
    def shapes(inputs: Inputs, attrs: Any) -> dict[str, kc.Shape]:
        r, (*lead, width) = describe(inputs, attrs), inputs["valueT"].shape
        require_shape(inputs, r.past, r.state_shape)
        return {"outputT": (*lead, width * r.group), r.present: r.state_shape}

    def results(inputs: kc.Arrays, call: kc.Call[Any], *, errors: bool) -> dict[str, kc.Array]:
        r = describe(call.inputs, call.attrs)
        with np.errstate(all="ignore"):
            output, state = recurrence.run(r, inputs, errors=errors)
        return {"outputT": output.reshape(call["outputT"].shape), r.present: state}

    def tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
        errors = results(inputs, call, errors=True)
        return {
            port: kc.Tolerance(ulps=1, absolute=np.nan_to_num(errors[port], posinf=0))
            for port in call.outputs
        }

    return kc.Op(
        shapes=shapes,
        reference=lambda inputs, attrs, call: results(inputs, call, errors=False),
        tolerance=tolerance,
        draw=lambda call, rng: recurrence.draw(describe(call.inputs, call.attrs), call.inputs, rng),
        flops=lambda call: describe(call.inputs, call.attrs).flops,
        variants=[variant_of(form, describe) for form in forms],
        tunables=attention_kernels.TUNABLES,
        signature="valueT",
        **fields,
    )


def _state_dtype(inputs: Inputs, attrs: Any) -> dict[str, str]:
    return {"presentStateT": inputs.get("pastStateT", inputs["queryT"]).dtype}


_VECTORS = (
    kc.Port("queryT"),
    kc.Port("keyT", like="queryT", domain=(-1, 1)),
    kc.Port("valueT", like="queryT"),
)
_DECAY, _BETA = (-math.inf, 0), (0, 1)
_OUTPUT = kc.Port("outputT", like="queryT")
_PORTS: dict[str, Any] = {
    "inputs": (
        *_VECTORS,
        kc.Port("pastStateT", optional=True),
        kc.Port("decayT", like="queryT", optional=True, domain=_DECAY),
        kc.Port("betaT", like="queryT", optional=True, domain=_BETA),
    ),
    "outputs": (_OUTPUT, kc.Port("presentStateT")),
    "dtypes": _state_dtype,
}
OPS = (
    _op(
        _standard,
        [attention_kernels.recurrent],
        name="ai.onnx.LinearAttention",
        attrs=StandardAttrs,
        examples=lambda size: _head_examples(size, [{"v_num_heads": 4}]),
        **_PORTS,
    ),
    _op(
        _windowed,
        [attention_kernels.recurrent],
        name="com.microsoft.LinearAttention",
        attrs=WindowAttrs,
        examples=lambda size: _head_examples(size, [{"state_window": 3}]),
        **_PORTS,
    ),
    _op(
        _delta_net,
        [attention_kernels.recurrent, attention_kernels.gates_first],
        name="com.microsoft.GatedDeltaNet",
        attrs=DeltaNetAttrs,
        examples=_delta_net_examples,
        inputs=(
            *_VECTORS,
            kc.Port("cuSeqlensT", ("int32",), optional=True, host=True),
            kc.Port("decayT", optional=True, domain=_DECAY),
            kc.Port("betaT", optional=True, domain=_BETA),
            kc.Port("initialStateT", ("float32",), optional=True),
            kc.Port("aLogT", ("float32",), optional=True, domain=(-16, 16)),
            kc.Port("dtBiasT", ("float32",), optional=True),
        ),
        outputs=(_OUTPUT, kc.Port("finalStateT", ("float32",), optional=True)),
    ),
)
