"""One set of inputs, and what each output must hold for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from kconsole._api.op import Op, Tolerance
from kconsole._api.tensor import FLOATS, Array, Arrays, Tensor
from kconsole._base.errors import PluginError
from kconsole._load.cases.calls import broken, call_of
from kconsole._load.cases.data import drawn_inputs, make_inputs, pinned, round_to
from kconsole._model.case import Case, CaseTensor
from kconsole._worker.check import layout, poison
from kconsole._worker.check.rule import Rule, default_rule, is_stated, stated_rule, widened


@dataclass(frozen=True, eq=False)
class Expected:
    """What one output must hold."""

    tensor: Tensor
    want: Array
    """In the tensor's dtype and shape; possibly a broadcast view."""
    rule: Rule
    ambiguous: bool
    """Whether the usual poison would be a right answer for some element."""


@dataclass(frozen=True, eq=False)
class Dataset:
    label: Literal["case", "drawn"]
    inputs: Arrays
    outputs: Mapping[str, Expected]


def case_dataset(op: Op, case: Case) -> Dataset:
    """The case's own inputs. Raises `PluginError` where the op's functions fail."""
    return _dataset(op, case, make_inputs(case, op), "case")


def drawn_dataset(op: Op, case: Case) -> Dataset | None:
    """The same call on the op's own inputs, under its default tolerance. None if the case is that."""
    ports = [port for port in (*case.inputs.values(), *case.outputs.values()) if port.tensor.values is None]
    if all(port.source is None and not is_stated(port) for port in ports):
        return None
    outputs = {name: CaseTensor(port.tensor) for name, port in case.outputs.items()}
    return _dataset(op, replace(case, outputs=outputs), drawn_inputs(case, op), "drawn")


def with_stated_tolerances(dataset: Dataset, case: Case) -> Dataset:
    outputs = {
        name: replace(e, rule=widened(e.rule, case.outputs[name])) for name, e in dataset.outputs.items()
    }
    return replace(dataset, outputs=outputs)


def _dataset(op: Op, case: Case, inputs: Arrays, label: Literal["case", "drawn"]) -> Dataset:
    pins = {name: pinned(case, name) for name in case.outputs}
    unpinned = [case.outputs[name].tensor for name, pin in pins.items() if pin is None]
    unstated = [p.tensor for p in case.outputs.values() if p.tensor.dtype in FLOATS and not is_stated(p)]
    wide = {name: _widen(array) for name, array in inputs.items()} if unpinned or unstated else {}
    computed = _reference(op, case, wide, unpinned)
    tolerances = _tolerances(op, case, wide, unstated)

    outputs = {}
    for name, port in case.outputs.items():
        pin = pins[name]
        want = computed[name] if pin is None else pin
        nan = pin is None or port.allow_nan
        rule = (
            stated_rule(port, nan)
            if is_stated(port)
            else default_rule(port.tensor, tolerances.get(name), nan)
        )
        distinct = layout.compact(want).astype(layout.stored_dtype(port.tensor.dtype), copy=False)
        outputs[name] = Expected(port.tensor, want, rule, bool(poison.would_pass(distinct).any()))
    return Dataset(label, inputs, outputs)


def _widen(array: Array) -> Array:
    """As the op's functions get it: float64, int64 or bool, and read-only."""
    dtype = {"f": np.float64, "b": np.bool_}.get(array.dtype.kind, np.int64)
    with np.errstate(invalid="ignore"):
        return np.broadcast_to(layout.compact(array).astype(dtype), array.shape)


def _reference(op: Op, case: Case, wide: Arrays, tensors: list[Tensor]) -> dict[str, Array]:
    wants = {t.name: np.empty(t.shape, t.dtype) for t in tensors if not t.size}
    if len(wants) == len(tensors):
        return wants
    results = _call(op, "reference", op.reference, dict(wide), call_of(case, op).attrs)
    for tensor in tensors:
        if not tensor.size:
            continue
        if tensor.name not in results:
            raise _fault(op, "reference", op.reference, f"returned no {tensor.name!r}, only {list(results)}")
        result = _numbers(results[tensor.name])
        if result is None:
            raise _fault(
                op, "reference", op.reference, f"returned {tensor.name!r} as no array of real numbers"
            )
        if result.shape != tensor.shape:
            problem = f"returned {tensor.name!r} with shape {list(result.shape)}, not {list(tensor.shape)}"
            raise _fault(op, "reference", op.reference, problem)
        distinct = _infinities_to_ends(layout.compact(result), tensor.dtype)
        rounded = np.asarray(round_to(distinct, tensor.dtype), order="C")
        wants[tensor.name] = np.broadcast_to(rounded, tensor.shape)
    return wants


def _infinities_to_ends(result: Array, dtype: str) -> Array:
    """A reference is not told the dtype, so it says "the least integer" with minus infinity."""
    if dtype in FLOATS or result.dtype.kind != "f":
        return result
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(np.nan_to_num(result.astype(np.float64), nan=np.nan, posinf=most, neginf=least))


def _tolerances(op: Op, case: Case, wide: Arrays, tensors: list[Tensor]) -> dict[str, Tolerance]:
    if op.tolerance is None or not any(tensor.size for tensor in tensors):
        return {}
    results = _call(op, "tolerance", op.tolerance, call_of(case, op), dict(wide))
    ports = [port.name for port in op.outputs]
    if unknown := [name for name in results if name not in ports]:
        raise _fault(op, "tolerance", op.tolerance, f"names {unknown[0]!r}, but the outputs are {ports}")
    given = [tensor for tensor in tensors if tensor.size and tensor.name in results]
    for tensor in given:
        if problem := _tolerance_problem(results[tensor.name], tensor):
            raise _fault(op, "tolerance", op.tolerance, f"returned for {tensor.name!r} {problem}")
    return {tensor.name: results[tensor.name] for tensor in given}


def _tolerance_problem(tolerance: object, tensor: Tensor) -> str | None:
    if not isinstance(tolerance, Tolerance):
        return f"a {type(tolerance).__name__}, not a kconsole.Tolerance"
    for field in ("ulps", "relative"):
        value = _numbers(getattr(tolerance, field))
        if value is None or value.ndim or not 0 <= value < np.inf:
            return f"a Tolerance whose `{field}` is not one finite number, 0 or more"
    absolute = _numbers(tolerance.absolute)
    if absolute is None or (layout.compact(absolute) < 0).any():
        return "a Tolerance whose `absolute` is negative, or not made of numbers"
    try:
        np.broadcast_to(absolute, tensor.shape)
    except ValueError:
        return (
            f"an `absolute` of shape {list(absolute.shape)}, which does not broadcast to {list(tensor.shape)}"
        )
    return None


def _numbers(value: object) -> Array | None:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "fiub" else None


def _call(op: Op, role: str, function: Callable[..., object], *arguments: object) -> Mapping[str, Any]:
    try:
        with np.errstate(all="ignore"):
            results = function(*arguments)
    except (Exception, SystemExit) as error:
        raise broken(op, role, function, error) from error
    if not isinstance(results, Mapping):
        raise _fault(op, role, function, f"returned a {type(results).__name__}, not a dict by output name")
    return results


def _fault(op: Op, role: str, function: Callable[..., object], problem: str) -> PluginError:
    return broken(op, role, function, TypeError(f"it {problem}"))
