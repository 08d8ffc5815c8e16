"""Cases that the user makes in the console, by editing one that is there."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kconsole._app.state.rows import Row, row_of
from kconsole._app.work.context import Context
from kconsole._app.work.threads import in_thread
from kconsole._features.sweep.editing import AsGiven, LoadEdited
from kconsole._features.sweep.saving import save_cases
from kconsole._load.given import from_flags, to_flags
from kconsole._model.case import Case
from kconsole._model.given import GivenCase

_BEFORE_A_NAME = re.compile(r"[\s,;]+(?=[A-Za-z_]\w*\s*=)")


@dataclass(frozen=True)
class Field:
    label: str
    text: str
    example: str
    """It shows while the field is empty."""


@dataclass(frozen=True)
class CaseForm:
    """A shape for each of `ports`, then the dtypes, the attributes and the sweeps, as the flags take them."""

    case: Case
    given: GivenCase
    ports: tuple[str, ...]
    fields: tuple[Field, ...]

    def read(self, texts: Sequence[str]) -> GivenCase:
        """Raises `InputError`."""
        *shapes, dtypes, attrs, sweeps = (text.strip() for text in texts)
        flags = {
            "shape": [f"{port}={text}" for port, text in zip(self.ports, shapes, strict=True) if text],
            "dtype": re.findall(r"[^\s,;]+", re.sub(r"\s*=\s*", "=", dtypes)),
            "attr": filter(None, _BEFORE_A_NAME.split(attrs)),
            "sweep": filter(None, _BEFORE_A_NAME.split(sweeps)),
        }
        return replace(from_flags(flags) or GivenCase(), inputs=self.given.inputs)


async def form_of(context: Context, row: Row) -> CaseForm:
    case, op, engine = row.case, context.store.ops[row.case.op], context.session.engine
    given = given_of(context.launch.selection.given, row) or await in_thread(
        lambda: engine.ask(AsGiven(case))
    )
    words = to_flags(given)

    def typed(flag: str) -> list[str]:
        return [word for before, word in zip(words[::2], words[1::2], strict=True) if before == flag]

    shapes = {port: text or "[]" for port, _, text in (word.partition("=") for word in typed("--shape"))}
    known = {tensor.name: str(list(tensor.shape)) for tensor in case.tensors}
    ports = tuple(dict.fromkeys((*shapes, *(port.name for port in op.inputs if not port.host))))
    settable = [*op.attrs, *(port.name for port in op.inputs if port.host)]
    fields = (
        *(
            Field(port, shapes.get(port, ""), f"was {known[port]}" if port in known else "absent")
            for port in ports
        ),
        Field("dtype", " ".join(sorted(typed("--dtype"), key=lambda word: "=" in word)), "float32"),
        Field("attributes", " ".join(typed("--attr")), " ".join(f"{name}=…" for name in settable) or "none"),
        Field("sweep", " ".join(map(_as_range, typed("--sweep"))), "as in N=256,1024 or N=2^8..2^20"),
    )
    return CaseForm(case, given, ports, fields)


def given_of(launched: GivenCase | None, row: Row) -> GivenCase | None:
    """What a case without a file was made from, in the editor or on the command line."""
    return row.given or (None if row.case.file or row.case.is_probe else launched)


def _as_range(word: str) -> str:
    name, _, text = word.partition("=")
    values = [int(value) for value in text.split(",")]
    doubles = len(values) > 3 and values == [values[0] << n for n in range(len(values))]
    return f"{name}={values[0]}..{values[-1]}" if doubles else word


async def add_edited(context: Context, form: CaseForm, texts: Sequence[str]) -> list[Row]:
    """List the cases that the text gives, and select the first. Raises `InputError` where there is none.

    A sweep of an op to which the user has brought no variant runs all that it has.
    """
    store, engine, given = context.store, context.session.engine, form.read(texts)
    catalog = await in_thread(lambda: engine.ask(LoadEdited(form.case, given)))
    store.note(*(replace(notice, kind="warning") for notice in catalog.notices))
    rows = store.add_edited([row_of(case) for case in catalog.cases])
    for peer in (peer for row in rows for peer in row.everywhere):
        peer.given = given
        peer.every_variant |= bool(peer.case.sweep) and not store.following(peer).own
    context.frontend.changed()
    return rows


async def save(context: Context, rows: Sequence[Row], path: Path) -> None:
    await in_thread(lambda: save_cases(path, [row.case for row in rows]))
    context.frontend.say(f"Saved {len(rows):,} case{'s' * (len(rows) != 1)} to {path}.")
