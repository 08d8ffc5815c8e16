"""Case: its file, tensors, attributes and notes."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any

from rich.filesize import decimal
from rich.text import Text

from kconsole._app.paint.text import facts
from kconsole._app.paint.verdicts import value_text
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store


def case_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    case = row.case
    pairs = [("Id", case.id), ("File", str(case.file or "none: the probe made this case"))]
    pairs.append(("Preset", case.preset + (", a headline case" if case.primary else "")))
    for side, ports in (("inputs", case.inputs), ("outputs", case.outputs)):
        described = []
        for name, port in ports.items():
            tensor, written = port.tensor, case.raw.get(side, {}).get(name, {})
            keys = _pairs({key: value for key, value in written.items() if key not in ("dtype", "shape")})
            storage = decimal(tensor.nbytes) + ", packed" * tensor.packed
            storage += f", in the buffer of {tensor.shares}" if tensor.shares else ""
            described.append(f"{name}: {tensor.dtype}{list(tensor.shape)}, {storage}  {keys}")
        pairs.append((side.capitalize(), "\n".join(described)))
    pairs.append(("Attributes", _pairs(case.attrs) or "none"))
    settings = (
        f"{name}={value_text(setting.value)} ({setting.source}) {store.automatic(row, name)}"
        for name, setting in store.settings(row).items()
    )
    pairs.append(("Tunables", "\n".join(settings)))
    pairs.append(
        ("Tolerance", _pairs({k: case.raw[k] for k in ("tolerance", "relTolerance") if k in case.raw}))
    )
    pairs.append(("Requires", " ".join([*case.features, _pairs(case.limits)]).strip()))
    pairs.append(("Skipped", case.skip or ""))
    pairs += [(key.capitalize()[:12], text[:4000]) for key, text in case.provenance.items()]
    pairs.append(("Nodes", "\n".join(case.nodes)))
    return facts(pairs, width)


def _pairs(values: Mapping[str, Any]) -> str:
    """Pinned values can fill megabytes, so long ones are cut."""
    return "  ".join(f"{name}={reprlib.repr(value)}" for name, value in values.items())
