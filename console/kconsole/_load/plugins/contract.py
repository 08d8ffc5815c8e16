"""What a plugin's declarations must be, checked when it loads so that no run trips over them."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import numbers
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kconsole._api.op import Family, Op, Port, Tunable
from kconsole._api.tensor import BYTE_DTYPES, STORED_DTYPES
from kconsole._base.text import suggest
from kconsole._load.plugins.blame import unwrap
from kconsole._load.plugins.variants import variant_name

_OP_NAME = re.compile(r"[\w-]+(\.[\w-]+)*")
_RESERVED_VARIANTS = ("all", "empty")
_SIGNATURES = {
    "reference": ("inputs", "attrs"),
    "shapes": ("inputs", "attrs"),
    "dtypes": ("inputs", "attrs"),
    "tolerance": ("call", "inputs"),
    "draw": ("call", "rng"),
    "examples": ("size",),
    "batch_axes": ("call",),
    "bytes": ("call",),
    "flops": ("call",),
}


class ContractError(Exception):
    """A declaration that breaks the contract. `culprit` is the function at fault, if there is one."""

    def __init__(self, message: str, culprit: Any = None) -> None:
        super().__init__(message)
        self.culprit = culprit


def check_family(family: object) -> Family:
    if not isinstance(family, Family):
        raise ContractError(f"kconsole_family() returned {_kind(family)}, not a kconsole.Family")
    for op in _list_of(family.ops, Op, "Family.ops"):
        _check_op(op)
    _unique((op.name for op in family.ops), "Family.ops", "op")
    _list_of(family.cases, os.PathLike, "Family.cases")
    if not isinstance(family.variants, Mapping) or not all(isinstance(key, str) for key in family.variants):
        raise ContractError(
            f"Family.variants is {_kind(family.variants)}, not a dict of op name to list of variants"
        )
    for name, variants in family.variants.items():
        check_variants(variants, name)
    if not isinstance(family.tunables, Mapping):
        raise ContractError(f"Family.tunables is {_kind(family.tunables)}, not a dict of op name to list")
    for name, tunables in family.tunables.items():
        if name not in family.variants:
            raise ContractError(f"Family.tunables names {name!r}, for which Family.variants has no variant")
        _check_tunables(tunables, name, f"Family.tunables[{name!r}]")
    return family


def check_variants(variants: Any, op: str, taken: Iterable[str] = ()) -> None:
    names = list(taken)
    for variant in _list_of(variants, object, f"the variants of {op}"):
        _check_function(variant, ("problem",), f"a variant of {op}")
        try:
            name = variant_name(variant)
        except AttributeError:
            raise ContractError(f"a variant of {op} has no __name__", variant) from None
        if name in _RESERVED_VARIANTS or name == "<lambda>":
            raise ContractError(f"a variant of {op} cannot be named {name!r}", variant)
        if name in names:
            raise ContractError(f"{op} already has a variant named {name!r}", variant)
        names.append(name)


def _check_op(op: Op) -> None:
    if not isinstance(op.name, str) or not _OP_NAME.fullmatch(op.name):
        raise ContractError(f"the op name {op.name!r} must be words joined by dots, as in 'com.example.MyOp'")
    inputs = _list_of(op.inputs, Port, f"{op.name}.inputs")
    outputs = _list_of(op.outputs, Port, f"{op.name}.outputs")
    for ports in (inputs, outputs):
        _unique((port.name for port in ports), op.name, "port")
        for port in ports:
            _check_port(port, op)
    _check_sharing(op)
    if not (inspect.isclass(op.attrs) and dataclasses.is_dataclass(op.attrs)):
        raise ContractError(f"{op.name}.attrs is {_kind(op.attrs)}, not a class made with @dataclass")
    for part, parameters in _SIGNATURES.items():
        if part == "reference" or getattr(op, part) is not None:
            whole_call = part in ("reference", "shapes")
            _check_function(getattr(op, part), parameters, f"{op.name}.{part}", or_call=whole_call)
    names = [port.name for port in (*inputs, *outputs)]
    if isinstance(op.signature, str) and op.signature not in names:
        raise ContractError(
            f"{op.name}.signature names no port: {op.signature!r}.{suggest(op.signature, names)}"
        )
    if not isinstance(op.signature, str | None):
        _check_function(op.signature, ("call",), f"{op.name}.signature")
    _check_tunables(op.tunables, op.name, f"{op.name}.tunables")
    check_variants(op.variants, op.name)
    if not (outputs and op.variants):
        raise ContractError(f"{op.name} has no {'variant' if outputs else 'output'}")


def _check_port(port: Port, op: Op) -> None:
    if not (isinstance(port.name, str) and port.name):
        raise ContractError(f"{op.name} has a port named {port.name!r}")
    what = f"port {port.name} of {op.name}"
    for dtype in _list_of(port.dtypes, str, f"the dtypes of {what}"):
        if dtype not in STORED_DTYPES:
            raise ContractError(f"{what} has the unknown dtype {dtype!r}.{suggest(dtype, STORED_DTYPES)}")
    if port.like is not None and port.like not in [other.name for other in op.inputs if other is not port]:
        raise ContractError(f"{what} is like {port.like!r}, which is not another input")
    likes, model = {other.name: other.like for other in op.inputs}, port.like
    for _ in likes:
        model = likes.get(model or "")
    if model is not None:
        raise ContractError(f"{what} is like {port.like!r}, in a circle: one of them must have `dtypes`")
    if port.domain is not None:
        ends = _list_of(port.domain, numbers.Real, f"the domain of {what}")
        if len(ends) != 2 or not ends[0] <= ends[1]:
            raise ContractError(f"the domain of {what} must be (least, most), not {port.domain!r}")
    if port.packed and not port.like and not set(port.dtypes) & set(BYTE_DTYPES):
        raise ContractError(f"{what} is `packed`, but has none of the dtypes {', '.join(BYTE_DTYPES)}")


def _check_sharing(op: Op) -> None:
    inputs = {port.name: port for port in op.inputs}
    if sharer := next((port for port in op.inputs if port.shares is not None), None):
        raise ContractError(f"input {sharer.name} of {op.name} has `shares`, which belongs on the output")
    taken: dict[str, str] = {}
    for port in (port for port in op.outputs if port.shares is not None or port.name in inputs):
        name = port.name if port.shares is None else port.shares
        what = f"output {port.name} of {op.name} `shares` {name!r}"
        if name not in list(inputs):
            raise ContractError(f"{what}, which is not an input.{suggest(str(name), inputs)}")
        if port.name in inputs and name != port.name:
            raise ContractError(f"{what}, but has the name of another input")
        if taken.setdefault(name, port.name) != port.name:
            raise ContractError(f"{what}, and so does {taken[name]}")
        if inputs[name].host:
            raise ContractError(f"{what}, which is a `host` input")
        if inputs[name].packed != port.packed:
            raise ContractError(f"{what}, so both must be `packed`, or neither")


def _check_tunables(tunables: Any, op: str, what: str) -> None:
    for tunable in _list_of(tunables, Tunable, what):
        _check_tunable(tunable, op)
    _unique((tunable.name for tunable in tunables), op, "tunable")


def _check_tunable(tunable: Tunable, op: str) -> None:
    what, kind = f"tunable {tunable.name} of {op}", type(tunable.default)
    if kind not in (int, bool, str):
        raise ContractError(f"{what} has a default of type {kind.__name__}, not int, bool or str")
    for part, values in (("legal", tunable.legal), ("search", tunable.search)):
        if not (isinstance(values, range) and kind is int):
            _list_of(values, kind, f"the {part} values of {what}")
    tried = tunable.search[:: max(len(tunable.search) // 1000, 1)]
    for value in (tunable.default, *tried):
        if value not in tunable.legal:
            raise ContractError(f"{what} lists {value!r}, which is not among its legal values")


def takes_call(function: Any) -> bool:
    """Whether a reference or a shape rule requires the whole call, beside the inputs and attributes."""
    try:
        return _takes_call(function)
    except TypeError:  # A callable object need not be hashable.
        return _takes_call.__wrapped__(function)


@functools.lru_cache(maxsize=1024)
def _takes_call(function: Any) -> bool:
    return bool(_mismatch(function, "inputs", "attrs")) and not _mismatch(
        function, "inputs", "attrs", call="call"
    )


def _mismatch(function: Any, *arguments: str, **keywords: str) -> str | None:
    """Why a function cannot be called so."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
    except TypeError as error:
        return str(error)
    except ValueError:
        pass  # A built-in that has no signature.
    return None


def _check_function(function: Any, parameters: Sequence[str], what: str, *, or_call: bool = False) -> None:
    wanted = f"a function of ({', '.join(parameters)})" + (f" or ({', '.join(parameters)}, call)" * or_call)
    if not callable(function) or type(function).__name__ == "ufunc":
        raise ContractError(f"{what} is {_kind(function)}, not {wanted}")
    if (mismatch := _mismatch(function, *parameters)) and not (or_call and takes_call(function)):
        raise ContractError(f"{what} must be {wanted}: {mismatch}", unwrap(function))


def _list_of(value: Any, kind: type, what: str) -> Sequence[Any]:
    if not isinstance(value, Sequence) or isinstance(value, str):
        raise ContractError(f"{what} must be a list, not {_kind(value)}")
    for item in value:
        if not isinstance(item, kind):
            raise ContractError(f"{what} must hold {kind.__name__.removesuffix('Like')}s, not {_kind(item)}")
    return value


def _unique(names: Iterable[str], owner: str, noun: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ContractError(f"{owner} repeats the {noun} name {name!r}")


def _kind(value: object) -> str:
    if value is None:
        return "None"
    name = type(value).__name__
    return f"{'an' if name[0] in 'AEIOaeio' else 'a'} {name}"
