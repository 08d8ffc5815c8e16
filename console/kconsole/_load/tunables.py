"""The types and legal values of tunables, and the order in which their layers resolve."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from kconsole._api.op import Op, Tunable
from kconsole._base.errors import InputError
from kconsole._base.text import hint, show
from kconsole._model.case import Case
from kconsole._model.events import Setting
from kconsole._model.manifest import OpInfo
from kconsole._model.options import Overrides

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def parse_value(tunable: Tunable, value: Any) -> Any:
    """A legal value of the tunable's type, from a value or from text."""
    typed = _typed(type(tunable.default), value)
    if typed is None or typed not in tunable.legal:
        shown = show(value if typed is None else typed)
        raise InputError(f"{tunable.name} must be {describe_legal(tunable)}, not {shown}.")
    return typed


def describe_legal(tunable: Tunable) -> str:
    """The legal values in words, to follow `must be`."""
    legal = tunable.legal
    if isinstance(legal, range) and len(legal) > 4:
        steps = f" in steps of {legal.step}" if legal.step != 1 else ""
        return f"a whole number from {legal[0]} to {legal[-1]}{steps}"
    return f"one of {', '.join(map(show, legal))}"


def tunables_of(op: Op | OpInfo) -> dict[str, Tunable]:
    return {tunable.name: tunable for tunable in op.tunables}


def lacking(op: Op | OpInfo, name: str) -> str:
    """The message for a tunable that an op does not have."""
    return f"{op.name} has no tunable {show(name)}.{hint(name, tunables_of(op), 'tunables')}"


def given_layer(values: Mapping[str, str], ops: Iterable[Op | OpInfo]) -> Overrides:
    """The layer of `--set`. Each value must be legal for all of `ops` that have the tunable, and one must."""
    declared = [(op, tunable) for op in ops for tunable in op.tunables]
    for name, value in values.items():
        owners = [(op, tunable) for op, tunable in declared if tunable.name == name]
        if not owners:
            known = hint(name, sorted({tunable.name for _, tunable in declared}), "tunables")
            raise InputError(f"--set: no selected op has a tunable {show(name)}.{known}")
        for op, tunable in owners:
            try:
                parse_value(tunable, value)
            except InputError as error:
                raise InputError(f"--set: for {op.name}, {error}") from None
    return Overrides(source="--set", everywhere=values)


def values_of(settings: Mapping[str, Setting]) -> dict[str, Any]:
    return {name: setting.value for name, setting in settings.items()}


def resolve(
    op: Op | OpInfo, case: Case, layers: Sequence[Overrides], tuned: Mapping[str, Any] = {}
) -> dict[str, Setting]:
    """Each tunable of the op: its default, then the saved tuning, then the case, then each layer."""
    settings = {}
    for name, tunable in tunables_of(op).items():
        setting = Setting(tunable.default, "default")
        if name in tuned:
            with suppress(InputError):  # The op has changed since it was tuned.
                setting = Setting(parse_value(tunable, tuned[name]), "tuning")
        if name in case.tunables:
            setting = Setting(case.tunables[name], "case")
        for layer in layers:
            for values in (layer.everywhere, layer.ops.get(op.name, {}), layer.cases.get(case.id, {})):
                if name in values:
                    setting = Setting(values[name], layer.source)
        try:
            settings[name] = Setting(parse_value(tunable, setting.value), setting.source)
        except InputError as error:
            raise InputError(f"{setting.source}: for {op.name}, {error}") from None
    return settings


def _typed(kind: type, value: Any) -> Any:
    """The value as a `kind`, or None."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is kind:
        return value
    if kind is bool and isinstance(value, int | str) and not (isinstance(value, int) and value >> 1):
        return _BOOLEANS.get(str(value).strip().lower())
    if kind is int and isinstance(value, str):
        with suppress(ValueError):
            return int(value)
    return None
