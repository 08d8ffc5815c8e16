"""What a sweep's chart shows, in the words that every front end uses."""

from __future__ import annotations

from collections.abc import Iterator

from kconsole._base.text import digits, printable
from kconsole._features.sweep.charts import Chart
from kconsole._features.sweep.curves import Cliff, Curve, Overtaking

MOST_LISTED = 4
"""Of each kind of remark in a summary, and of the values in one."""


def value_label(x: float) -> str:
    """A value of the variable. A large power of two is written as one."""
    if x != int(x):
        return f"{x:.4g}"
    whole = int(x)
    return f"2^{whole.bit_length() - 1}" if whole >= 2**14 and whole.bit_count() == 1 else f"{whole:,}"


def heading(chart: Chart) -> str:
    first, last = value_label(chart.xs[0]), value_label(chart.xs[-1])
    return printable(f"{chart.title}: {chart.variable} from {first} to {last}")


def peak_words(chart: Chart, curve: Curve) -> str:
    peak = max(curve.points, key=lambda point: point.speed)
    share = f", {peak.speed / peak.ceiling:.0%} of the ceiling" if peak.ceiling else ""
    at = f"{chart.variable}={value_label(peak.x)}"
    return printable(f"{curve.variant} peaks at {digits(peak.speed)} {chart.unit} at {at}{share}")


def overtaking_words(chart: Chart, found: Overtaking) -> str:
    between = f"{chart.variable}={value_label(found.before)} and {value_label(found.after)}"
    return printable(f"{found.winner} overtakes {found.loser} between {between}")


def cliff_words(chart: Chart, cliff: Cliff) -> str:
    who = f"{cliff.variant} replaces {cliff.replaces} and" if cliff.replaces else cliff.variant
    step = f"{chart.variable}={value_label(cliff.top.x)} to {value_label(cliff.foot.x)}"
    speeds = f"{digits(cliff.top.speed)} to {digits(cliff.foot.speed)} {chart.unit}"
    return printable(f"cliff: {who} loses {cliff.drop:.0%} from {step}, {speeds}")


def failure_words(chart: Chart) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for x, variant in chart.failures:
        places.setdefault(variant or "the case", []).append(value_label(x))
    for variant, values in places.items():
        more = f" and {len(values) - MOST_LISTED} more" * (len(values) > MOST_LISTED)
        yield printable(f"{variant} fails at {chart.variable}={'; '.join(values[:MOST_LISTED])}{more}")


def summary(chart: Chart) -> Iterator[str]:
    """Each variant's peak, the changes of the lead, the deepest cliffs and the failures."""
    yield from (peak_words(chart, curve) for curve in chart.curves)
    deepest = sorted(chart.cliffs, key=lambda cliff: -cliff.drop)
    for kind, remarks in (
        ("changes of the lead", [overtaking_words(chart, found) for found in chart.overtakings]),
        ("cliffs", [cliff_words(chart, cliff) for cliff in deepest]),
    ):
        yield from remarks[:MOST_LISTED]
        if len(remarks) > MOST_LISTED:
            yield f"{len(remarks)} {kind} in all"
    yield from failure_words(chart)
