"""One set of inputs, and what each output must hold for them."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from kconsole._api.op import Op, Tolerance
from kconsole._api.tensor import FLOATS, Array, Arrays, Tensor, stored_dtype
from kconsole._base.arrays import cast, compact, widen
from kconsole._base.errors import InputError
from kconsole._load.cases.calls import as_numbers, by_name, call_of, calling, require_exact, run_reference
from kconsole._load.cases.data import drawn_inputs, make_inputs, pinned
from kconsole._load.cases.pieces import pieces
from kconsole._model.case import Case, CaseTensor
from kconsole._worker.check import poison
from kconsole._worker.check.expected import Expected
from kconsole._worker.check.joining import Joiner
from kconsole._worker.check.rule import default_rule, is_stated, stated_rule, widened


@dataclass(frozen=True, eq=False)
class Dataset:
    label: Literal["case", "drawn"]
    inputs: Arrays
    outputs: Mapping[str, Expected]


def case_dataset(op: Op, case: Case) -> Dataset:
    """The case's own inputs.

    Raises `PluginError` where the op's functions fail, and `InputError` where the data give another shape.
    """
    return _dataset(op, case, make_inputs(case, op), "case")


def is_drawn(case: Case) -> bool:
    """Whether the case leaves all of its data and tolerances to the op."""
    ports = [port for port in (*case.inputs.values(), *case.outputs.values()) if port.tensor.values is None]
    return all(port.source is None and not port.structure and not is_stated(port) for port in ports)


def drawn_dataset(op: Op, case: Case, own: Arrays) -> Dataset | None:
    """The same call on the op's own inputs, under its default tolerance.

    Where those give an output another extent, one of the case's `own` is kept, as Compress's condition must
    be. It is None if no one input decides the extent.
    """
    bare = replace(case, outputs={name: CaseTensor(port.tensor) for name, port in case.outputs.items()})
    drawn = drawn_inputs(case, op)
    for kept in ({}, *({name: array} for name, array in own.items() if len(own) > 1)):
        with contextlib.suppress(InputError):
            return _dataset(op, bare, drawn | kept, "drawn")
    return None


def with_stated_tolerances(dataset: Dataset, case: Case) -> Dataset:
    outputs = {
        name: replace(e, rule=widened(e.rule, case.outputs[name])) for name, e in dataset.outputs.items()
    }
    return replace(dataset, outputs=outputs)


def _dataset(op: Op, case: Case, inputs: Arrays, label: Literal["case", "drawn"]) -> Dataset:
    pins = {name: pin for name in case.outputs if (pin := pinned(case, name)) is not None}
    parts = pieces(op, case)
    if len(parts) == 1:
        return Dataset(label, inputs, _expected(op, case, inputs, pins))
    tensors = [port.tensor for port in case.outputs.values()]
    joiners = {t.name: Joiner(t, inputs[t.shares] if t.shares else None) for t in tensors}
    for piece in parts:
        for name, expected in _expected(op, piece.case, piece.of(inputs), piece.of(pins)).items():
            with calling(op, "tolerance"):
                joiners[name].add(expected, piece.slices[name])
    return Dataset(label, inputs, {name: joiner.expected() for name, joiner in joiners.items()})


def _expected(op: Op, case: Case, inputs: Arrays, pins: Arrays) -> dict[str, Expected]:
    unpinned = [port.tensor for name, port in case.outputs.items() if name not in pins]
    unstated = [p.tensor for p in case.outputs.values() if p.tensor.dtype in FLOATS and not is_stated(p)]
    wide = {name: widen(array) for name, array in inputs.items()} if unpinned or unstated else {}
    computed = _reference(op, case, wide, unpinned)
    tolerances = _tolerances(op, case, wide, unstated)

    outputs = {}
    for name, port in case.outputs.items():
        tensor, pin = port.tensor, pins.get(name)
        exact = computed.pop(name) if pin is None else pin
        want = pin if pin is not None else _rounded(exact, tensor)
        nan = pin is None or port.allow_nan
        tolerance = tolerances.get(name, Tolerance(exact=True) if op.moves_data else None)
        rule = stated_rule(port, nan) if is_stated(port) else default_rule(tensor, tolerance, nan)
        before = inputs[tensor.shares] if tensor.shares else None
        if before is not None and tensor.size:
            kept = _same(exact, before) & _passed_through(op, case, inputs, tensor)
            rule = replace(rule, kept=np.asarray(kept))
        distinct = compact(want).astype(stored_dtype(tensor), copy=False)
        outputs[name] = Expected(tensor, want, rule, bool(poison.would_pass(distinct, tensor).any()), before)
    return outputs


def _same(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | ((a != a) & (b != b)))


def _passed_through(op: Op, case: Case, inputs: Arrays, output: Tensor) -> Array:
    """Where the op would leave other values of the input that it overwrites as they are, too.

    This tells an element that it never writes from one whose result happens to equal the old value.
    """
    shared = inputs[str(output.shares)]
    if shared.dtype.kind == "f":
        other = np.random.default_rng(0).uniform(0.5, 1, shared.shape).astype(shared.dtype)
    else:
        other = np.asarray(shared ^ True)
    wide = {name: widen(other if name == output.shares else array) for name, array in inputs.items()}
    result = run_reference(op, case, wide, [output.name])[output.name]
    return _same(result, other) if result.shape == other.shape else np.zeros(other.shape, bool)


def _reference(op: Op, case: Case, wide: Arrays, tensors: list[Tensor]) -> dict[str, Array]:
    """The outputs before they are rounded. The reference is not asked for those that must be empty."""
    needed = [tensor for tensor in tensors if tensor.size or tensor.name in case.data_dependent]
    results = run_reference(op, case, wide, [tensor.name for tensor in needed]) if needed else {}
    for tensor in needed:
        shape, wanted = list(results[tensor.name].shape), list(tensor.shape)
        if shape != wanted and tensor.name in case.data_dependent:
            raise InputError(f"outputs.{tensor.name}.shape: is {wanted}, but these inputs give {shape}.")
        with calling(op, "reference"):
            if shape != wanted:
                raise TypeError(f"it returned {tensor.name!r} with shape {shape}, not {wanted}")
            require_exact(results[tensor.name], tensor)
    return {t.name: np.empty(t.shape, t.dtype) for t in tensors if not t.size} | results


def _rounded(result: Array, tensor: Tensor) -> Array:
    distinct = _infinities_to_ends(compact(result), tensor.dtype)
    return np.broadcast_to(np.asarray(cast(distinct, tensor.dtype), order="C"), tensor.shape)


def _infinities_to_ends(result: Array, dtype: str) -> Array:
    """A reference can say "the least integer" with minus infinity, whatever the dtype."""
    if dtype in FLOATS or result.dtype.kind != "f":
        return result
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(np.nan_to_num(result.astype(np.float64), nan=np.nan, posinf=most, neginf=least))


def _tolerances(op: Op, case: Case, wide: Arrays, tensors: list[Tensor]) -> dict[str, Tolerance]:
    if op.tolerance is None or not any(tensor.size for tensor in tensors):
        return {}
    call, ports = call_of(case, op), [port.name for port in op.outputs]
    with calling(op, "tolerance") as tolerance, np.errstate(all="ignore"):
        results = by_name(tolerance(call, dict(wide)), "output")
        if unknown := [name for name in results if name not in ports]:
            raise TypeError(f"it names {unknown[0]!r}, but the outputs are {ports}")
        given = [tensor for tensor in tensors if tensor.size and tensor.name in results]
        for tensor in given:
            if problem := _tolerance_problem(results[tensor.name], tensor):
                raise TypeError(f"it returned for {tensor.name!r} {problem}")
    return {tensor.name: results[tensor.name] for tensor in given}


def _tolerance_problem(tolerance: object, tensor: Tensor) -> str | None:
    if not isinstance(tolerance, Tolerance):
        return f"a {type(tolerance).__name__}, not a kconsole.Tolerance"
    for field in ("ulps", "relative"):
        value = as_numbers(getattr(tolerance, field))
        if value is None or value.ndim or not 0 <= value < np.inf:
            return f"a Tolerance whose `{field}` is not one finite number, 0 or more"
    absolute = as_numbers(tolerance.absolute)
    if absolute is None or (compact(absolute) < 0).any():
        return "a Tolerance whose `absolute` is negative, or not made of numbers"
    try:
        np.broadcast_to(absolute, tensor.shape)
    except ValueError:
        return (
            f"an `absolute` of shape {list(absolute.shape)}, which does not broadcast to {list(tensor.shape)}"
        )
    return None
