"""The expressions of metrics, sweeps and kernel files.

Jinja parses them and this module walks the tree, so none is ever run as Python.
There are no loops, each node is visited once, and arithmetic takes only numbers of bounded size.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser

from kconsole._api.tensor import SCALAR_DTYPES, STORED_DTYPES, itemsize
from kconsole._base.errors import Invalid
from kconsole._base.text import hint, show

MAX_LENGTH = 1000
MAX_MAGNITUDE = 1e30
MAX_ITEMS = 64


class _Refused(Exception):
    """Why an expression has no value."""


class _Undefined(_Refused):
    """It names something that is not there. `default` and `is defined` catch it, so it is worded late."""

    def __str__(self) -> str:
        container, key = self.args
        if isinstance(container, Mapping) and isinstance(key, str):
            return f"uses {show(key)}, which is not defined.{hint(key, container, 'names there')}"
        return f"takes {show(key)} of {show(container)}, which has none."


def evaluate(source: str, names: Mapping[str, Any], where: str) -> Any:
    """The value of an expression. Raises `Invalid`."""
    if len(source) > MAX_LENGTH:
        raise Invalid(where, f"has {len(source)} characters, past the limit of {MAX_LENGTH}.")
    try:
        return _value(parse(source), names)
    except TemplateSyntaxError as error:
        fault = f"is not an expression: {error.message}."
    except RecursionError:
        fault = "is nested too deeply."
    except ZeroDivisionError:
        fault = "divides by zero."
    except OverflowError:
        fault = f"passes the limit of {MAX_MAGNITUDE:g}."
    except _Refused as error:
        fault = str(error)
    except (TypeError, ValueError, SyntaxError) as error:
        fault = f"has no value: {error}."
    raise Invalid(where, f"{show(source)} {fault}")


@functools.cache
def _environment() -> Environment:
    return Environment()


@functools.lru_cache(maxsize=4096)
def parse(source: str) -> nodes.Expr:
    """The tree of an expression that `evaluate` has accepted."""
    parser = Parser(_environment(), source, state="variable")
    tree = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected {show(parser.stream.current.value)}")
    return tree


def _value(node: nodes.Node, names: Mapping[str, Any]) -> Any:
    def of(child: nodes.Node | None) -> Any:
        return None if child is None else _value(child, names)

    match node:
        case nodes.Const():
            return node.value
        case nodes.Name():
            return _item(names, node.name)
        case nodes.Getattr():
            return _item(of(node.node), node.attr)
        case nodes.Getitem(arg=nodes.Slice() as part):
            return _list(of(node.node))[of(part.start) : of(part.stop) : of(part.step)]
        case nodes.Getitem():
            return _item(of(node.node), of(node.arg))
        case nodes.List() | nodes.Tuple():
            return tuple(map(of, node.items))
        case nodes.And():
            return of(node.left) and of(node.right)
        case nodes.Or():
            return of(node.left) or of(node.right)
        case nodes.Not():
            return not of(node.node)
        case nodes.UnaryExpr():
            return _number(of(node.node)) * (-1 if node.operator == "-" else 1)
        case nodes.BinExpr():
            return _number(_ARITHMETIC[node.operator](_number(of(node.left)), _number(of(node.right))))
        case nodes.CondExpr() if node.expr2 is not None:
            return of(node.expr1 if of(node.test) else node.expr2)
        case nodes.Compare():
            sides = [of(node.expr), *(of(operand.expr) for operand in node.ops)]
            return all(_compare(o.op, sides[i], sides[i + 1]) for i, o in enumerate(node.ops))
        case nodes.Call(node=nodes.Name() as function, kwargs=[], dyn_args=None, dyn_kwargs=None):
            return _call(function.name, _FUNCTIONS, "function", [of(argument) for argument in node.args])
        case nodes.Filter(name="default", args=[fallback], kwargs=[]):
            try:
                return of(node.node)
            except _Undefined:
                return of(fallback)
        case nodes.Filter(args=[], kwargs=[]):
            return _call(node.name, _FILTERS, "filter", [of(node.node)])
        case nodes.Test(name="defined"):
            try:
                of(node.node)
            except _Undefined:
                return False
            return True
    raise _Refused("uses more than arithmetic, comparisons, `a if c else b` and the known functions.")


def _compare(how: str, left: Any, right: Any) -> Any:
    if how in ("in", "notin"):
        return _contains(left, right) == (how == "in")
    return _COMPARISONS[how](_small(left), _small(right))


def _call(name: str, known: Mapping[str, Callable[..., Any]], noun: str, arguments: list[Any]) -> Any:
    if name not in known:
        raise _Refused(f"uses the unknown {noun} {show(name)}.{hint(name, known, noun + 's')}")
    try:
        return _number(known[name](*arguments))
    except TypeError:
        raise _Refused(f"gives {name} the wrong arguments: {show(arguments)}.") from None


def _item(container: Any, key: Any) -> Any:
    """Only the items of tables and lists are within reach, never the attributes of an object."""
    if isinstance(container, Mapping) and isinstance(key, str) and key in container:
        return container[key]
    if (
        isinstance(container, list | tuple)
        and isinstance(key, int)
        and -len(container) <= key < len(container)
    ):
        return container[key]
    raise _Undefined(container, key)


def _small(value: Any) -> Any:
    """A side of a comparison, which must take a bounded time. Lists compare as tuples, which shapes are."""
    parts = value if isinstance(value, list | tuple) else [value]
    if len(parts) > MAX_ITEMS or any(
        len(part) > MAX_LENGTH if isinstance(part, str) else isinstance(part, Collection) for part in parts
    ):
        raise _Refused(f"compares {show(value)}, which is no number, short text or list of {MAX_ITEMS} such.")
    return tuple(value) if isinstance(value, list) else value


def _contains(item: Any, container: Any) -> bool:
    if isinstance(container, list | tuple) and len(container) <= MAX_ITEMS:
        return _small(item) in map(_small, container)
    return _small(item) in (container if isinstance(container, Mapping) else _small(container))


def _number(value: Any) -> Any:
    if not isinstance(value, int | float):
        raise _Refused(f"computes with {show(value)}, which is not a number.")
    if not abs(value) <= MAX_MAGNITUDE:
        raise OverflowError
    return value


def _list(value: Any) -> list[Any]:
    if not isinstance(value, list | tuple) or len(value) > MAX_ITEMS:
        raise _Refused(f"needs a list of at most {MAX_ITEMS} numbers, such as a shape, not {show(value)}.")
    return [_number(item) for item in value]


def _power(base: Any, exponent: Any) -> Any:
    estimate = _number(math.pow(_number(base), _number(exponent)))
    return base**exponent if 0 <= exponent <= 128 else estimate


def _around(shape: Any, axis: Any) -> tuple[Any, Any, Any]:
    """The product of the extents before an axis, its own, and the product of those after it."""
    extents = _list(shape)
    if not -len(extents) <= operator.index(axis) < len(extents):
        raise _Refused(f"names axis {show(axis)} of {extents}, which has none.")
    axis %= len(extents)
    return math.prod(extents[:axis]), extents[axis], math.prod(extents[axis + 1 :])


def _dtype_bytes(name: Any) -> int:
    dtype = SCALAR_DTYPES.get(name, name)
    if dtype not in STORED_DTYPES:
        raise _Refused(f"asks for the bytes of {show(name)}.{hint(str(name), STORED_DTYPES, 'dtypes')}")
    return itemsize(dtype)


_ARITHMETIC: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": _power,
}
_COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "numel": lambda shape: math.prod(_list(shape)),
    "dim": lambda shape, axis: _around(shape, axis)[1],
    "outer": lambda shape, axis: _around(shape, axis)[0],
    "inner": lambda shape, axis: _around(shape, axis)[2],
    "rows": lambda shape, axis: math.prod(_around(shape, axis)[::2]),
    "dtypeBytes": _dtype_bytes,
    "ceilDiv": lambda a, b: -(-_number(a) // _number(b)),
    "ceil": lambda x: math.ceil(_number(x)),
    "floor": lambda x: math.floor(_number(x)),
    "min": lambda first, *rest: min(_list((first, *rest) if rest else first)),
    "max": lambda first, *rest: max(_list((first, *rest) if rest else first)),
    "pow": _power,
    "sqrt": lambda x: math.sqrt(_number(x)),
    "log2": lambda x: math.log2(_number(x)),
}
_FILTERS: Mapping[str, Callable[..., Any]] = {
    "length": len,
    "abs": lambda x: abs(_number(x)),
    "int": lambda x: int(_number(x)),
    "float": lambda x: float(_number(x)),
    "sum": lambda values: sum(_list(values)),
}
