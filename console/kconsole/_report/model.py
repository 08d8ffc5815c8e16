"""A model's profile as plain text in tables. The terminal, the console and HTML all show this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kconsole._base.text import duration
from kconsole._features.model.profile import Effect, Part, Profile
from kconsole._model.onnx_model import ModelSummary
from kconsole._report.tables import ReportColumn, ReportTable, plain

CAVEAT = "This is a sum of kernels, each timed alone, and not a run of the model."
FIGURES = ("a call", "count", "sum", "share", "of ceiling", "would save")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def names(nodes: Sequence[str], most: int) -> str:
    return plain(", ".join(nodes[:most])) + f" and {len(nodes) - most:,} more" * (len(nodes) > most)


def accounting(model: ModelSummary) -> str:
    """Where each node went."""
    rest = model.compute_nodes - model.served
    return plain(
        f"{model.name} has {counted(model.compute_nodes + model.folded + model.free, 'node')}: "
        f"{model.folded:,} of constants and shape arithmetic, {counted(model.free, 'free reshape')} "
        f"and {counted(model.compute_nodes, 'compute node')}"
        + f" ({rest:,} without a case)" * bool(rest)
        + "."
    )


def summary(profile: Profile) -> Iterator[str]:
    whole = profile.whole
    yield from map(accounting, profile.models)
    verb, nodes = "Measured" if whole.total_us else "Checked", sum(m.compute_nodes for m in profile.models)
    share = f" of the {nodes:,} that compute ({100 * whole.count // nodes}%)" if nodes > 0 else ""
    failed = f" Not counted: {counted(profile.failed, 'node')} with a failing case." * bool(profile.failed)
    yield f"{verb} {counted(whole.count, 'node')}{share}, in {counted(len(profile.cases), 'case')}.{failed}"
    if whole.total_us:
        saving = f" Reaching the ceilings would save {duration(whole.saving_us)}." * bool(whole.of_ceiling)
        yield f"Sum: {duration(whole.total_us)}.{saving} {CAVEAT}"
        yield from (plain(_effect(effect, whole.total_us)) for effect in profile.effects)


def _effect(effect: Effect, before: float) -> str:
    def change(after: float) -> str:
        return f"{duration(after)} ({after / before - 1:+z.1%})"

    wrong = f" It is wrong on {counted(effect.wrong, 'node')}, which keep their kernels." * bool(effect.wrong)
    if not effect.nodes:
        return f"{effect.variant} was timed on no node.{wrong}"
    text = f"With {effect.variant} on {counted(effect.nodes, 'node')}, the sum is {change(effect.total_us)}"
    mixed = effect.best_us < min(before, effect.total_us)
    return text + f"; with it only where it is faster, {change(effect.best_us)}" * mixed + "." + wrong


def figures(part: Part, whole_us: float) -> tuple[str, ...]:
    """One for each of `FIGURES`. An op's time for a call is the mean over its nodes."""
    total, share = part.total_us, part.of_ceiling
    ceiling = (f"{share:.0%}", duration(part.saving_us)) if share else ("", "")
    return (
        duration(total / part.count),
        f"{part.count:,}",
        duration(total),
        f"{total / whole_us:.1%}",
        *ceiling,
    )


def rankings(profile: Profile, *, most_nodes: int, most_cases: int | None = None) -> list[ReportTable]:
    """By op, and by case. There are none where nothing was timed."""
    if not (whole := profile.whole.total_us):
        return []
    columns = tuple(ReportColumn(header, "figure") for header in FIGURES)
    cases = profile.cases[:most_cases]
    cut = f", the first {len(cases)} of {len(profile.cases):,}" * (len(cases) < len(profile.cases))
    return [
        ReportTable(
            "By op",
            (ReportColumn("op", "name"), *columns),
            tuple((plain(part.name), *figures(part, whole)) for part in profile.ops),
        ),
        ReportTable(
            f"By case{cut}",
            (ReportColumn("case", "name"), *columns, ReportColumn("nodes", "text")),
            tuple((case_label(p), *figures(p, whole), names(p.results[0].nodes, most_nodes)) for p in cases),
        ),
    ]


def case_label(part: Part) -> str:
    return plain(f"{part.results[0].op.rpartition('.')[2]} {part.results[0].name}")


def findings(models: Sequence[ModelSummary], *, most_nodes: int) -> list[ReportTable]:
    """The nodes without a case, and those that float16 harms."""
    op = ReportColumn("op", "name")
    unserved = ReportTable(
        "Not measured",
        (op, ReportColumn("count", "figure"), ReportColumn("reason", "text"), ReportColumn("nodes", "text")),
        tuple(
            (plain(group.op), f"{len(group.nodes):,}", plain(group.reason), names(group.nodes, most_nodes))
            for model in models
            for group in model.unserved
        ),
    )
    losses = ReportTable(
        "In float16: the nodes that overflow, then those that lose most",
        (ReportColumn("node", "name"), op, ReportColumn("error", "figure"), ReportColumn("overflow", "text")),
        tuple(
            (
                plain(loss.node),
                plain(loss.op),
                "" if loss.overflow else f"{loss.error:.1e}",
                plain(loss.overflow),
            )
            for model in models
            for loss in model.losses
        ),
    )
    return [table for table in (unserved, losses) if table.rows]
