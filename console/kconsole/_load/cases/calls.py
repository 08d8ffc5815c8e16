"""From a case to a call of its op, through the op's own attribute class and shape rule."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

from kconsole._api.op import Op
from kconsole._api.problem import Call
from kconsole._api.tensor import Shape
from kconsole._base.errors import Invalid, PluginError
from kconsole._model.case import Case


def call_of(case: Case, op: Op) -> Call[Any]:
    try:
        attrs = op.attrs(**case.attrs)
    except Invalid:
        raise
    except (Exception, SystemExit) as error:
        raise broken(op, "attrs", op.attrs, error) from error
    inputs = {name: port.tensor for name, port in case.inputs.items()}
    return Call(inputs, {name: port.tensor for name, port in case.outputs.items()}, attrs)


def check_shapes(call: Call[Any], op: Op) -> None:
    """Raise `Invalid` unless the op defines this call, and gives its outputs these shapes."""
    if op.shapes is None:
        first = next(iter({**call.inputs, **call.outputs}.values()))
        for name, tensor in call.inputs.items():
            if tensor.shape != first.shape:
                fault = f"is {list(tensor.shape)}, but must be that of {first.name}, {list(first.shape)}."
                raise Invalid(f"inputs.{name}.shape", fault)
        shapes = dict.fromkeys(call.outputs, first.shape)
    else:
        try:
            shapes = _as_shapes(op.shapes(call.inputs, call.attrs), call)
        except Invalid:
            raise
        except (Exception, SystemExit) as error:
            raise broken(op, "shapes", op.shapes, error) from error
    for name, tensor in call.outputs.items():
        if tensor.shape != shapes[name]:
            fault = f"is {list(tensor.shape)}, but {op.name} gives {list(shapes[name])} for these inputs."
            raise Invalid(f"outputs.{name}.shape", fault)


def broken(op: Op, part: str, function: Any, error: BaseException) -> PluginError:
    """The error for a part of an op that raised, or returned the wrong thing."""
    from kconsole._load.plugins.blame import blame

    return PluginError(f"The `{part}` of {op.name} failed: {blame(error, function)}")


def _as_shapes(answer: Any, call: Call[Any]) -> dict[str, Shape]:
    if not isinstance(answer, Mapping):
        raise TypeError(f"it returned {type(answer).__name__}, not a dict of output name to shape")
    shapes = {}
    for name in call.outputs:
        try:
            shapes[name] = tuple(map(operator.index, answer[name]))
        except (KeyError, TypeError):
            raise TypeError(f"it returned {answer.get(name)!r} for {name!r}, not a tuple of ints") from None
    return shapes
