"""Turns a given case into the cases of each op, by way of the form that a file would hold."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kconsole._api.op import Op
from kconsole._base.errors import InputError, Invalid, KconsoleError, Notice
from kconsole._base.text import show
from kconsole._load.cases.given_form import GivenForm, given_form
from kconsole._load.cases.parse import Shared, read_case
from kconsole._load.cases.sweeps import SweepQuota, expand
from kconsole._load.plugins.guard import turn_to
from kconsole._model.case import Case, SweepPoint
from kconsole._model.given import GivenCase

STEM = "given"
"""It stands in an id where a file's stem would."""

_FLAGS = {"shape": "--shape", "dtype": "--dtype", "data": "--input"}


def given_cases(given: GivenCase, ops: Sequence[Op]) -> tuple[list[Case], list[Notice]]:
    """The good cases, and a notice for each kind of fault. Raises `InputError` where none is good."""
    cases, faults = list[Case](), list[Notice]()
    for op in ops:
        prefix = f"{op.name}: " * (len(ops) > 1)
        try:
            good, bad = _cases_of(given, op)
            cases += good
            faults += (Notice("input", prefix + fault) for fault in bad)
        except Invalid as fault:
            faults.append(Notice("input", prefix + _worded(fault, op)))
        except KconsoleError as error:
            faults.append(error.notice)
    if not cases and all(fault.kind == "input" for fault in faults):
        raise InputError("\n".join(map(str, faults)))
    return cases, faults


def _cases_of(given: GivenCase, op: Op) -> tuple[list[Case], list[str]]:
    turn_to(f"{op.name}/{STEM}")
    form = given_form(given, op)
    cases, places = [], dict[str, list[tuple[SweepPoint | None, Invalid]]]()
    for point, raw in _points(form, op):
        turn_to(f"{op.name}/{STEM}/{raw['name']}")
        try:
            cases.append(read_case(raw, op, STEM, None, Shared(), lambda field, message: None, point))
        except Invalid as fault:
            places.setdefault(fault.field, []).append((point, fault))
    faults = []
    for (point, first), *others in places.values():
        at = ", ".join(f"{name}={value}" for name, value in point.values.items()) if point else ""
        everywhere = not cases and len(places) == 1 and all(f.message == first.message for _, f in others)
        place = f"at {at}{f' and {len(others)} more' * bool(others)}: " if at and not everywhere else ""
        faults.append(place + _worded(first, op, form.inferred))
    return cases, faults


def _points(form: GivenForm, op: Op) -> Iterator[tuple[SweepPoint | None, Mapping[str, Any]]]:
    if not form.axes:
        yield None, form.case
        return
    name = form.case["name"]
    rest = {key: value for key, value in form.case.items() if key != "name"}
    # The name comes last, so that bad arithmetic is blamed on the option that it was typed in.
    for values, raw in expand({**rest, "name": name, "sweep": form.axes}, SweepQuota()):
        yield SweepPoint(f"{op.name}/{STEM}/{name}", name, values, form.case), raw


def _worded(fault: Invalid, op: Op, inferred: Mapping[str, str] = {}) -> str:
    """The fault with the option in the place of a file's field."""
    head, _, rest = fault.field.partition(".")
    name, _, key = rest.partition(".")
    key, message = re.split(r"[.\[]", key)[0], fault.message
    if head in ("inputs", "outputs") and name:
        host = any(port.host and port.name == name for port in op.inputs) and key != "dtype"
        if key == "shape" and name in inferred:
            message = f"{message.removesuffix('.')}. It was taken to be {inferred[name]}: give it."
        return f"{'--attr' if host and key != 'data' else _FLAGS.get(key, '--shape')} {name}: {message}"
    if head == "name":
        return f"--sweep: {message}" if "two points" in message else f"the case's name {message}"
    flag = {"attrs": "--attr", "sweep": "--sweep", "inputs": "--shape", "outputs": "--shape"}.get(head)
    return f"{f'{flag} {rest}'.strip() if flag else fault.field or show(op.name)}: {message}"
