"""A report as one HTML page, which loads nothing and runs no script."""

from __future__ import annotations

from collections.abc import Sequence

import jinja2

from kconsole._features.compare.comparison import Comparison
from kconsole._report.compare import plots
from kconsole._report.compare.tables import describe, runs_of


def page(comparisons: Sequence[Comparison]) -> str:
    runs = runs_of(comparisons)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kconsole._report.compare", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    changes = map(plots.old_against_new, comparisons, list(runs)[1:])
    return environment.get_template("page.html.jinja").render(
        report=describe(comparisons),
        names=list(runs),
        changes=[plot for plot in changes if plot],
        shares=plots.share_of_ceiling(runs),
        sizes=plots.speed_against_size(runs),
    )
