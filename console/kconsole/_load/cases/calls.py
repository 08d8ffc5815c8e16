"""Calls the functions that an op declares, and names the one that fails."""

from __future__ import annotations

import contextlib
import enum
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kconsole._api.op import Op
from kconsole._api.problem import Call
from kconsole._api.tensor import Array, Arrays, Tensor
from kconsole._base.errors import Invalid
from kconsole._load.cases.attributes import read_attributes
from kconsole._load.plugins.blame import broken
from kconsole._load.plugins.contract import takes_call
from kconsole._load.plugins.guard import guarded
from kconsole._model.case import Case, Work


@contextlib.contextmanager
def calling(op: Op, part: str, *, refuses: bool = False) -> Iterator[Callable[..., Any]]:
    """Gives one of the op's functions. What goes wrong in the block is a `PluginError` that blames it.

    A function that `refuses` cases can raise `Invalid`.
    """
    function = getattr(op, part)
    with guarded(f"the `{part}` of {op.name}"):
        try:
            yield function
        except BaseException as error:
            if refuses and isinstance(error, Invalid):
                raise
            raise broken(op, part, function, error) from error


def apply(function: Callable[..., Any], inputs: Mapping[str, Any], call: Call[Any]) -> Any:
    """Call a reference or a shape rule, with the whole call if it asks for that."""
    return function(inputs, call.attrs, call=call) if takes_call(function) else function(inputs, call.attrs)


def by_name(answer: object, side: str) -> Mapping[str, Any]:
    if not isinstance(answer, Mapping):
        raise TypeError(f"it returned a {type(answer).__name__}, not a dict by {side} name")
    return answer


def make_attrs(op: Op, arguments: Mapping[str, Any]) -> Any:
    with calling(op, "attrs", refuses=True) as attrs:
        return attrs(**arguments)


def as_data(value: Any) -> Any:
    """An attribute's value without any type of the plugin's, so that it can leave the worker."""
    if isinstance(value, enum.Enum):
        return as_data(value.value)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(as_data, value))
    return value if type(value) in (int, float, bool, str, dict, type(None)) else repr(value)


def call_of(case: Case, op: Op) -> Call[Any]:
    attrs = make_attrs(op, read_attributes(case.raw, op, lambda field, message: None))
    inputs, outputs = (
        {name: port.tensor for name, port in side.items()} for side in (case.inputs, case.outputs)
    )
    return Call(inputs, outputs, attrs)


def declared_call(case: Case, op: Op) -> Call[Any]:
    """The call without the outputs whose extents were counted in the data, which so cannot depend on them."""
    call, written = call_of(case, op), case.raw.get("outputs") or {}
    counted = {name for name in case.data_dependent if written.get(name, {}).get("shape") is None}
    return replace(call, outputs={name: t for name, t in call.outputs.items() if name not in counted})


def run_reference(op: Op, case: Case, wide: Arrays, outputs: list[str]) -> dict[str, Array]:
    """What the reference gives for those outputs, unrounded."""
    call = declared_call(case, op)
    with calling(op, "reference") as reference, np.errstate(all="ignore"):
        results = by_name(apply(reference, dict(wide), call), "output")
        arrays = {}
        for name in outputs:
            if name not in results:
                raise TypeError(f"it returned no {name!r}, only {list(results)}")
            if (array := as_numbers(results[name])) is None:
                raise TypeError(f"it returned {name!r} as no array of real numbers")
            arrays[name] = array
        return arrays


def as_numbers(value: object) -> Array | None:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "fiub" else None


def require_exact(array: Array, tensor: Tensor) -> None:
    if tensor.dtype == "int64" and array.dtype.kind == "f" and array.size:
        raise TypeError(f"it returned the int64 {tensor.name!r} as {array.dtype}, which loses digits")


def stated_work(op: Op, call: Call[Any]) -> Work:
    def amount(part: str) -> float | None:
        if getattr(op, part) is None:
            return None
        with calling(op, part) as function:
            value = function(call)
            if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
                raise TypeError(f"it returned {value!r:.60}, not a finite number, 0 or more")
            return float(value)

    nbytes = amount("bytes")
    ports = float(sum(tensor.nbytes for tensor in (*call.inputs.values(), *call.outputs.values())))
    return Work(ports if nbytes is None else nbytes, amount("flops"))


def stated_signature(op: Op, call: Call[Any]) -> Tensor | None:
    if not callable(op.signature):
        return {**call.outputs, **call.inputs}.get(op.signature or "")
    with calling(op, "signature") as signature:
        if not isinstance(tensor := signature(call), Tensor):
            raise TypeError(f"it returned {tensor!r:.60}, not a kconsole.Tensor")
        return Tensor(str(tensor.name), str(tensor.dtype), tuple(map(int, tensor.shape)))
