"""A run as a table and as a chart."""

from __future__ import annotations

from pathlib import Path

import jinja2
from peers_record import Measured, Record, Run
from peers_targets import target_of

HEADINGS = ("Work", "kconsole", "Copy", "PyTorch", "ONNX Runtime", "Of copy", "Target", "Slower than")
SIDES = ("kconsole", "PyTorch", "ONNX Runtime WebGPU")
LEADING = ("quantised_matmul", "attention", "matmul", "convolution", "selection")
"""The chart has each target of these families, and the worst one of any other."""
FAMILIES = (
    *LEADING,
    "fill",
    "unary",
    "broadcast",
    "scan",
    "normalisation",
    "softmax",
    "reduction",
    "transpose",
)
DEFAULTS = {"axis": -1, "approximate": "none"}
SHOWN_ATTRIBUTES = ("axis", "axes", "perm", "reverse", "exclusive", "transA", "transB", "approximate", "fmod")


def label(record: Record, run: Run) -> str:
    """The work, and the case's name where another case has the same."""
    work = _work(record)
    alike = any(
        other is not record and other.op == record.op and _work(other) == work for other in run.records
    )
    return f"{work} ({record.id.rpartition('/')[2]})" if alike else work


def _work(record: Record) -> str:
    shapes = record.inputs[: 2 if record.family in ("broadcast", "matmul", "convolution") else 1] or [
        record.output
    ]
    words = [record.op, record.dtype.replace("float", "f"), " ".join(map(str, shapes))]
    if record.op == "MatMulNBits":
        block = record.attrs.get("block_size", 32)
        words.append(f"by {record.output[-1]}" + f" in blocks of {block}" * (block != 32))
    elif record.op == "GroupQueryAttention" and len(record.inputs) > 3:
        words.append(f"{record.inputs[3][2]} keys")
    elif record.op in ("Expand", "Tile", "Gather", "Resize"):
        words.append(f"to {record.output}")
    for name in SHOWN_ATTRIBUTES:
        value = record.attrs.get(name)
        if name == "axis" and value is not None and value % len(shapes[0]) != len(shapes[0]) - 1:
            words.append(f"axis {value}")
        elif name != "axis" and value and value != DEFAULTS.get(name):
            words.append(name if value == 1 else f"{name} {value if isinstance(value, str) else list(value)}")
    return " ".join(words) + ", untuned" * ("/untuned.bench/" in record.id) + ", Dawn" * record.dawn


def microseconds(time_us: float | None) -> str:
    return "-" if time_us is None else f"{time_us:,.1f}" if time_us < 1000 else f"{time_us:,.0f}"


def progress(record: Record) -> str:
    if record.time_us is None:
        return f"{record.id}: {record.status}: {record.reason}"
    sides = {"torch": record.torch, "onnxruntime": record.onnxruntime}
    peers = ", ".join(f"{name} {microseconds(m.time_us)} {m.note}".strip() for name, m in sides.items())
    return f"{record.id}: {microseconds(record.time_us)} us, copy {microseconds(record.copy_us)}, {peers}"


def _ordered(run: Run) -> list[Record]:
    return sorted(
        run.records,
        key=lambda r: (FAMILIES.index(r.family) if r.family in FAMILIES else len(FAMILIES), r.family),
    )


def _beaten_by(record: Record, peer: Measured) -> bool:
    return (record.speed(peer.time_us) or 1) < 1


def falls_short(run: Run) -> bool:
    targets = [target_of(record, run.records) for record in run.records]
    lost = any(record.status != "pass" or _beaten_by(record, record.onnxruntime) for record in run.records)
    return lost or any(target and not target.met for target in targets)


def _table(run: Run) -> tuple[list[tuple[str, ...]], list[str]]:
    """The rows, and the notes that they number."""
    notes: list[str] = []

    def figure(peer: Measured) -> str:
        note = "it raised an error" if peer.note.startswith("failed:") else peer.note
        if note and note not in notes:
            notes.append(note)
        return microseconds(peer.time_us) + (f" ({notes.index(note) + 1})" if note else "")

    rows = []
    for record in _ordered(run):
        verdict = ""
        if target := target_of(record, run.records):
            against = "" if target.against == "copy" else f" of {target.against}"
            reached = f", {target.reached:.3f}" if target.reached and (against or not target.met) else ""
            verdict = f"{target.least:.2f}{against}: {'met' if target.met else 'MISSED'}{reached}"
        peers = {"PyTorch": record.torch, "ONNX Runtime": record.onnxruntime}
        losses = [
            f"{name} by {1 / (record.speed(peer.time_us) or 1) - 1:.1%}"
            for name, peer in peers.items()
            if _beaten_by(record, peer)
        ]
        of_copy = record.speed(record.copy_us)
        ours = microseconds(record.time_us) if record.time_us else record.status
        times = ours, microseconds(record.copy_us), figure(record.torch), figure(record.onnxruntime)
        rows.append(
            (label(record, run), *times, f"{of_copy:.2f}" if of_copy else "-", verdict, ", ".join(losses))
        )
    return rows, [f"({number}) {note}" for number, note in enumerate(notes, 1)]


def _setting(run: Run) -> str:
    return f"{run.device}, driver {run.driver}, PyTorch {run.torch}, ONNX Runtime {run.onnxruntime}"


def _summary(run: Run) -> list[str]:
    targets = [target for record in run.records if (target := target_of(record, run.records))]
    lines = [f"Targets met: {sum(target.met for target in targets)} of {len(targets)}."]
    for name, peers in (
        ("PyTorch", [(r, r.torch) for r in run.records]),
        ("ONNX Runtime", [(r, r.onnxruntime) for r in run.records]),
    ):
        timed = [(record, peer) for record, peer in peers if record.time_us and peer.time_us]
        lines.append(f"Slower than {name}: {sum(_beaten_by(*pair) for pair in timed)} of {len(timed)}.")
    if copies := [record for record in run.records if record.copy_us and record.torch_copy.time_us]:
        most = max(copies, key=lambda record: record.bytes or 0)
        lines.append(
            f"Moving {(most.bytes or 0) / 2**20:,.0f} MiB, the copy takes {microseconds(most.copy_us)} us"
            f" and PyTorch's `copy_`, in a CUDA graph, {microseconds(most.torch_copy.time_us)} us."
        )
    lines.append(f"{run.stamp_us:.1f} us was taken off each dispatch that ONNX Runtime's profiler timed.")
    return lines


def text(run: Run) -> str:
    rows, notes = _table(run)
    widths = [max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True)]
    lines = [
        "  ".join(
            f"{cell:{align}{width}}" for cell, align, width in zip(row, "<>>>>><<", widths, strict=True)
        )
        for row in (HEADINGS, *rows)
    ]
    return "\n".join(
        [f"Microseconds a run. {_setting(run)}", *map(str.rstrip, lines), *notes, *_summary(run)]
    )


def markdown(run: Run) -> str:
    rows, notes = _table(run)
    rule = ("---", *["--:"] * 5, "---", "---")
    table = "\n".join(f"| {' | '.join(row)} |" for row in (HEADINGS, rule, *rows))
    parts = [
        f"Microseconds a run. {_setting(run)}.",
        table,
        "; ".join(notes),
        "\n".join(f"- {line}" for line in _summary(run)),
    ]
    parts[:0] = (
        "# Every measured case",
        "`benchmarks/peers.py` writes this page. [Speed](speed.md) gives the method.",
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def chart(run: Run) -> str:
    """Each row is, of the cases that most peers ran, the one where kconsole does worst by its target."""
    kinds: dict[str, list[tuple[int, float, Record]]] = {}
    for record in _ordered(run):
        target = target_of(record, run.records)
        if target and target.reached and target.against != "aligned size":
            kind = target.kind if record.family in LEADING else record.family
            kinds.setdefault(kind, []).append((-_comparable(record), target.reached / target.least, record))
    shown = [min(cases, key=lambda case: case[:2])[2] for cases in kinds.values()]
    rows = []
    for record in shown or [record for record in _ordered(run) if record.time_us]:
        sides = Measured(record.time_us), record.torch, record.onnxruntime
        fastest = min(side.time_us for side in sides if side.time_us)
        rows.append((label(record, run), [_bar(side, fastest) for side in sides]))
    template = jinja2.Template(
        Path(__file__).with_name("peers.svg.jinja").read_text(), autoescape=True, trim_blocks=True
    )
    return template.render(rows=rows, sides=SIDES, setting=_setting(run)) + "\n"


def _comparable(record: Record) -> int:
    return sum(bool(peer.time_us) and not peer.note for peer in (record.torch, record.onnxruntime))


def _bar(side: Measured, fastest_us: float) -> tuple[float, str]:
    """Its length, and the words behind it."""
    if not side.time_us:
        return 0, side.note.partition(":")[0]
    note = f" ({side.note})" if side.note else ""
    return fastest_us / side.time_us, f"{microseconds(side.time_us)} \u00b5s{note}"
