"""Write docs/ops.md from the built-in plugins and the errors that benchmarks/accuracy.py has stored.

python benchmarks/op_table.py
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import kconsole as kc

FIGURES = Path(__file__).with_name("accuracy.json")
PAGE = Path(__file__).parent.parent / "docs" / "ops.md"

INTRODUCTION = """\
# Ops

The {count} built-in ops, which [the tests hold](ops/conformance.md) against ONNX and onnxruntime. A name
without a domain is in `ai.onnx`. `python benchmarks/op_table.py` writes this page from the plugins, and
`kconsole ops` lists those that are installed. A `?` marks an optional port. `f32` is float32, `i8` int8, `u8`
uint8, and so on. Variants stand in the order that the selector asks them.
"""
ERRORS = """\
## Worst errors of the unary ops

Each cell is float32 / float16: the distance in ULP from the unrounded float64 reference, so correct
rounding scores 0.5. float16 takes every value. float32 takes the neighbours of the op's special values, bit
patterns at even steps over the whole range, and as many again with magnitudes from 2^-7 to 2^7. An op with
attributes runs with its defaults and with other values. NaN, infinities and the sign of every zero match
the reference; a subnormal float32 may be [flushed](ops/unary.md#tolerances).

`python benchmarks/accuracy.py --save` measures an adapter, and stores its figures in
`benchmarks/accuracy.json`.
"""


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def short_name(op: kc.Op) -> str:
    return op.name.removeprefix("ai.onnx.")


def ports(listed: Iterable[kc.Port]) -> str:
    return ", ".join(port.name + "?" * port.optional for port in listed)


def dtypes(op: kc.Op) -> str:
    """One list where all ports agree, else a list for each group of ports that do."""
    groups: dict[str, list[str]] = {}
    for port in (*op.inputs, *op.outputs):
        if not port.like:
            taken = (dtype for dtype in (*kc.DTYPES, "int64") if dtype in port.dtypes)
            names = (d if d == "bool" else d[0] + d.lstrip("floatuin") for d in taken)
            groups.setdefault(" ".join(names), []).append(port.name)
    if len(groups) == 1:
        return next(iter(groups))
    return "; ".join(f"{', '.join(names)}: {listed}" for listed, names in groups.items())


def family_section(name: str, ops: Sequence[kc.Op]) -> str:
    rows = (
        [
            short_name(op),
            f"{ports(op.inputs)} → {ports(op.outputs)}",
            dtypes(op),
            ", ".join(f"`{variant.__name__}`" for variant in op.variants),
        ]
        for op in ops
    )
    heading = f"## [{name.replace('_', ' ')}](ops/{name.replace('_', '-')}.md)\n\n"
    return heading + table(["Op", "Ports", "Dtypes", "Variants"], rows)


def cell(ulps: Sequence[float] | None) -> str:
    return "{:.2f} / {:.2f}".format(*ulps) if ulps else "not measured"


def error_section(ops: Sequence[kc.Op], adapters: Mapping[str, Any]) -> str:
    names = {label: label.split(" (")[0].split(" via ")[0] for label in adapters}
    devices = (
        [names[label], label, entry["driver"], f"{2 * entry['points']:,}"]
        for label, entry in adapters.items()
    )
    rows = (
        [name, *(cell(entry["ulps"].get(name)) for entry in adapters.values())]
        for name in (short_name(op) for op in ops if "float32" in op.inputs[0].dtypes)
    )
    return "\n".join(
        [
            ERRORS,
            table(["Op", *names.values()], rows),
            table(["Column", "Adapter", "Driver", "float32 points"], devices),
        ]
    )


def page() -> str:
    entries = metadata.distribution("kconsole").entry_points.select(group="kconsole")
    families = {entry.name: entry.load().kconsole_family().ops for entry in sorted(entries)}
    return "\n".join(
        [
            INTRODUCTION.format(count=sum(map(len, families.values()))),
            *(family_section(name, ops) for name, ops in families.items()),
            error_section(families["unary"], json.loads(FIGURES.read_text())),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
