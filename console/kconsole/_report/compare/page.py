"""A comparison as one HTML page."""

from __future__ import annotations

from collections.abc import Sequence

from kconsole._features.compare.comparison import Comparison
from kconsole._report.compare import plots
from kconsole._report.compare.tables import describe, runs_of
from kconsole._report.html.rendering import render


def page(comparisons: Sequence[Comparison]) -> str:
    runs = runs_of(comparisons)
    changes = map(plots.old_against_new, comparisons, list(runs)[1:])
    return render(
        "compare/page.html.jinja",
        report=describe(comparisons),
        names=list(runs),
        changes=[plot for plot in changes if plot],
        shares=plots.share_of_ceiling(runs),
        sizes=plots.speed_against_size(runs),
    )
