"""Reruns a float32 node as a float16 kernel would: on rounded inputs, with its outputs rounded once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from kconsole._api.op import Op, Port
from kconsole._api.tensor import Array
from kconsole._base.text import masked
from kconsole._load.cases.ports import leader
from kconsole._load.onnx.execution import Executed, node_name
from kconsole._load.onnx.node import domain_of, op_name
from kconsole._load.onnx.runtime import Refused, Runtime
from kconsole._load.onnx.schemas import Parameter, positions, schema_of
from kconsole._model.onnx_model import HalfLoss

MOST_LOSSES = 10


def in_half(
    step: Executed, op: Op | None, opsets: Mapping[str, int], runtime: Runtime
) -> tuple[dict[str, Any], HalfLoss] | None:
    """The node's values, with float16 at each port that takes it, or all over where the node has no op.

    It is None where no value changes its dtype. Raises `Unsupported`.
    """
    node = step.proto
    inputs, outputs = list(node.input), list(node.output)
    if op:
        schema = schema_of(op.name, opsets.get(domain_of(node.domain), 1))
        inputs = _taking_half(op, op.inputs, schema.inputs, inputs)
        outputs = _taking_half(op, op.outputs, schema.outputs, outputs)
    with np.errstate(all="ignore"):
        rounded = _rounded(step.inputs, inputs)
        widened = {name: array.astype(np.float32) for name, array in rounded.items()}
        try:
            rerun = runtime.run(node, {**step.inputs, **widened}) if rounded else step.outputs
        except Refused:
            return None
        results = _rounded(rerun, outputs)
        if not (rounded or results):
            return None
        values = {**step.inputs, **rounded, **rerun, **results}
        overflows = [_overflow("an input", step.inputs[name], values[name]) for name in rounded]
        overflows += [_overflow("its output", step.outputs[name], values[name]) for name in results]
        error = max(_error(array, values[name]) for name, array in step.outputs.items())
    overflow = next(filter(None, overflows), "")
    return values, HalfLoss(node_name(node), masked(op_name(node)), float(f"{error:.3g}"), overflow)


def _taking_half(
    op: Op, ports: Sequence[Port], parameters: Sequence[Parameter], names: list[str]
) -> list[str]:
    places = positions(ports, parameters)
    wanted = {places[port.name] for port in ports if "float16" in leader(op, port).dtypes}
    return [name for place, name in enumerate(names) if place in wanted]


def _rounded(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Array]:
    arrays = {name: values[name] for name in names if isinstance(values.get(name), np.ndarray)}
    return {name: array.astype(np.float16) for name, array in arrays.items() if array.dtype == np.float32}


def worst(losses: Iterable[HalfLoss]) -> tuple[HalfLoss, ...]:
    ranked = sorted(losses, key=lambda loss: -loss.error)
    finite = [loss for loss in ranked if loss.error and not loss.overflow]
    return (*(loss for loss in ranked if loss.overflow), *finite[:MOST_LOSSES])


def _overflow(what: str, before: Array, after: Array) -> str:
    if before.shape != after.shape or not (lost := np.isfinite(before) & ~np.isfinite(after)).any():
        return ""
    peak = float(np.abs(before[lost]).max())
    if peak > np.finfo(np.float16).max:
        return f"{what} reaches {peak:.3g}"
    return f"{what} becomes {'NaN' if np.isnan(after[lost]).any() else 'infinite'}"


def _error(before: Any, after: Any) -> float:
    """Over the elements that stay finite. 1 stands for a total loss."""
    if not isinstance(before, np.ndarray) or not before.size:
        return 0.0
    if before.shape != after.shape:
        return 1.0
    if before.dtype.kind != "f":
        return float(np.mean(before != after))
    finite = np.isfinite(before) & np.isfinite(after)
    exact = before[finite].astype(np.float64)
    change, norm = np.linalg.norm(after[finite] - exact), np.linalg.norm(exact)
    return float(change / norm) if norm else float(change > 0)
