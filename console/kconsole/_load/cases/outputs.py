"""Works out the dtypes and shapes of a call's outputs, and holds those that the case gives against them."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

from kconsole._api.op import Op, Port
from kconsole._api.problem import Call
from kconsole._api.tensor import BYTE_DTYPES, STORED_DTYPES, Shape, Tensor
from kconsole._base.arrays import widen
from kconsole._base.errors import Invalid
from kconsole._load.cases.calls import apply, by_name, calling, run_reference
from kconsole._load.cases.data import make_inputs
from kconsole._model.case import Case

FOREIGN_DTYPES = (
    *("float64", "double", "bfloat16", "uint64", "uint16", "int4", "uint4", "int2", "uint2"),
    *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0", "float4e2m1"),
    *("complex64", "complex128", "string"),
)
"""ONNX has them, and no kernel can."""

Extents: TypeAlias = tuple[int | None, ...]
"""A shape in which None stands for an extent that depends on the data."""


@dataclass(frozen=True)
class Declared:
    """What a case says of an output."""

    dtype: str | None = None
    shape: Shape | None = None


class _GivenOutputs(dict[str, Tensor]):
    """`call.outputs` for a shape rule. Asking for a shape that the case leaves out is the case's fault."""

    def __init__(self, listed: Collection[str]) -> None:
        self._listed = listed

    def __missing__(self, name: str) -> NoReturn:
        raise _left_out(name, "shape") if name in self._listed else KeyError(name)


def _left_out(name: str, key: str) -> Invalid:
    return Invalid(f"outputs.{name}.{key}", "is missing, and the op cannot work it out.")


def port_tensor(port: Port, dtype: str, shape: Shape, inputs: Mapping[str, Tensor] = {}) -> Tensor:
    """The tensor with its port's storage. An output needs `inputs`, as it may share the buffer of one."""
    tensor = Tensor(port.name, dtype, shape, packed=bool(port.packed) and dtype in BYTE_DTYPES)
    shared = inputs.get(port.shares or port.name)
    if shared and (shared.dtype, shared.shape) == (dtype, shape):
        return replace(tensor, shares=shared.name)
    if shared and shared.name == port.name:
        fault = f"is written in place, so it must be {shared.dtype}{list(shared.shape)}, as the input is."
        raise Invalid(f"outputs.{port.name}", fault)
    return tensor


def output_dtypes(
    op: Op, inputs: Mapping[str, Tensor], attrs: Any, declared: Mapping[str, Declared]
) -> dict[str, str]:
    ruled: Mapping[str, str] = {}
    if op.dtypes:
        with calling(op, "dtypes", refuses=True) as rule:
            ruled = by_name(rule(inputs, attrs), "output")
            for name, dtype in ruled.items():
                port = next((port for port in op.outputs if port.name == name), None)
                if port is None or dtype not in (*STORED_DTYPES, *FOREIGN_DTYPES):
                    raise TypeError(f"it returned {dtype!r} for {name!r}, not a dtype for an output")
                if port.like in inputs and dtype != inputs[str(port.like)].dtype:
                    raise TypeError(f"it returned {dtype} for {name!r}, which is `like` {port.like}")
    dtypes = {}
    for port in (port for port in op.outputs if port.name in declared):
        given, stated = declared[port.name].dtype, ruled.get(port.name)
        if given and stated and given != stated:
            raise Invalid(f"outputs.{port.name}.dtype", f"is {given}, but {op.name} gives {stated} here.")
        model = inputs.get(port.like or port.name) or _stand_in(op, port, inputs)
        only = port.dtypes[0] if len(port.dtypes) == 1 and not port.like else None
        if not (known := given or stated or (model and model.dtype) or only):
            raise _left_out(port.name, "dtype")
        dtypes[port.name] = str(known)
    return dtypes


def _stand_in(op: Op, port: Port, inputs: Mapping[str, Tensor]) -> Tensor | None:
    """For a port that is `like` an input which the case leaves out, the first input of a dtype that fits."""
    dtypes = next((other.dtypes for other in op.inputs if other.name == port.like), ())
    return next((tensor for tensor in inputs.values() if tensor.dtype in dtypes), None)


def output_extents(
    op: Op, inputs: Mapping[str, Tensor], attrs: Any, declared: Mapping[str, Declared]
) -> dict[str, Extents]:
    """By the op's rule. Each of `declared` has its dtype. Raises `Invalid` where a given shape is another."""
    given = _GivenOutputs(declared)
    for port in op.outputs:
        if (output := declared.get(port.name)) and output.shape is not None:
            given[port.name] = port_tensor(port, str(output.dtype), output.shape, inputs)
    call = Call(inputs, given, attrs)
    ruled = _by_rule(op, call, declared) if op.shapes else dict.fromkeys(declared, _one_shape(call, declared))
    for name, tensor in given.items():
        if not _fits(tensor.shape, ruled[name]):
            fault = f"is {list(tensor.shape)}, but {op.name} gives {_show(ruled[name])} for these inputs."
            raise Invalid(f"outputs.{name}.shape", fault)
    for name in (name for name, extents in ruled.items() if any(n and n < 0 for n in extents)):
        raise Invalid(
            "inputs", f"would give {name} the shape {_show(ruled[name])}, by the rule of {op.name}."
        )
    return ruled


def counted_shapes(op: Op, case: Case, extents: Mapping[str, Extents]) -> dict[str, Shape]:
    """The shapes of outputs that depend on the data, found by running the reference on the case's inputs."""
    wide = {name: widen(array) for name, array in make_inputs(case, op).items()}
    shapes = {name: array.shape for name, array in run_reference(op, case, wide, list(extents)).items()}
    with calling(op, "reference"):
        for name, shape in shapes.items():
            if not _fits(shape, extents[name]):
                raise TypeError(f"it returned {name!r} with shape {list(shape)}, not {_show(extents[name])}")
    return shapes


def _one_shape(call: Call[Any], declared: Mapping[str, Declared]) -> Extents:
    first = next(iter((*call.inputs.values(), *call.outputs.values())), None)
    if first is None:
        raise _left_out(next(iter(declared)), "shape")
    for name, tensor in call.inputs.items():
        if tensor.shape != first.shape:
            fault = f"is {list(tensor.shape)}, but must be that of {first.name}, {list(first.shape)}."
            raise Invalid(f"inputs.{name}.shape", fault)
    return first.shape


def _by_rule(op: Op, call: Call[Any], declared: Mapping[str, Declared]) -> dict[str, Extents]:
    with calling(op, "shapes", refuses=True) as rule:
        answer = by_name(apply(rule, call.inputs, call), "output")
        extents = {}
        for name in declared:
            if name not in answer and name not in call.outputs:
                if strange := answer.keys() - {port.name for port in op.outputs}:
                    raise TypeError(f"it returned {strange.pop()!r}, which is not an output, and no {name!r}")
                raise _left_out(name, "shape")
            try:
                extents[name] = tuple(n if n is None else operator.index(n) for n in answer[name])
            except (KeyError, TypeError):
                raise TypeError(
                    f"it returned {answer.get(name)!r} for {name!r}, not a tuple of ints"
                ) from None
        return extents


def _fits(shape: Shape, extents: Extents) -> bool:
    return len(shape) == len(extents) and all(m in (None, n) for n, m in zip(shape, extents, strict=True))


def _show(extents: Extents) -> str:
    return str(list(extents)).replace("None", "?")
