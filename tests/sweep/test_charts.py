"""The curves of a sweep, and what is marked on them."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kconsole._features.sweep.charts import chart_of, charts
from kconsole._report.sweep.words import heading, summary

FIVE = {"N": "2^10..2^14"}


def test_a_chart_has_a_curve_for_each_variant_and_says_what_it_shows(swept, measured):
    cases = swept(FIVE)
    results = measured(cases, held=[10, 20, 40, 10, 10], streamed=[5, 10, 20, 30, 0])
    (chart,) = charts(cases, results)
    assert heading(chart) == "Copy nN: N from 1,024 to 2^14"
    assert [[p.speed for p in curve.points] for curve in chart.curves] == [
        pytest.approx([10, 20, 40, 10, 10]),
        pytest.approx([5, 10, 20, 30]),
    ]
    assert dict(chart.ceiling) == pytest.approx(dict.fromkeys(chart.xs, 100))
    (crossing,) = chart.overtakings
    assert (crossing.x, crossing.speed) == pytest.approx((4096 * 2**0.5, 25))
    assert chart.share(crossing.x) == pytest.approx(2.5 / 4)
    assert list(summary(chart)) == [
        "held peaks at 40.0 GB/s at N=4,096, 40% of the ceiling",
        "streamed peaks at 30.0 GB/s at N=8,192, 30% of the ceiling",
        "streamed overtakes held between N=4,096 and 8,192",
        "cliff: held loses 75% from N=4,096 to 8,192, 40.0 to 10.0 GB/s",
        "streamed fails at N=2^14",
    ]


@pytest.mark.parametrize(
    ("speeds", "noise", "expected"),
    [
        ({"a": [10, 10.3, 10, 10.3, 10], "b": [10.3, 10, 10.3, 10, 10.3]}, 0, []),
        ({"a": [12, 12, 12, 10, 10], "b": [10, 10, 10, 12, 12]}, 0.3, []),
        ({"a": [10, 10, 10, 10, 10], "b": [9.9, 10.1, 12, 14, 16]}, 0, []),
        ({"a": [10, 10, 10, 10, 10], "b": [5, 10.1, 9.9, 10.1, 16]}, 0, [("b", "a", 4096)]),
        ({"a": [10, 10, 10, 10, 10], "b": [5, 20, 20, 5, 5]}, 0, [("b", "a", 1024), ("a", "b", 4096)]),
        ({"a": [10, 10, None, None, None], "b": [None, None, 20, 20, 20]}, 0, []),
        ({"a": [30] * 5, "b": [5, 5, 20, 20, 20], "c": [10] * 5}, 0, []),
    ],
)
def test_only_a_clear_change_of_the_lead_is_an_overtaking(swept, measured, speeds, noise, expected):
    cases = swept(FIVE)
    (chart,) = charts(cases, measured(cases, noise=noise, **speeds))
    assert [(found.winner, found.loser, found.before) for found in chart.overtakings] == expected


@pytest.mark.parametrize(
    ("speeds", "expected"),
    [
        ({"a": [40, 30, 22, 16, 12]}, []),
        ({"a": [40, 40, 10, 10, 10], "ceiling": [80, 80, 20, 20, 20]}, []),
        ({"a": [40, 40, 40, 40, 40], "ceiling": [40, 40, 400, 400, 400]}, []),
        ({"a": [40, 40, 20, 20, 20], "noise": 0.6}, []),
        ({"a": [40, 40, 0, 10, 10]}, []),
        ({"a": [40, 40, None, None, None], "b": [None, None, 10, 10, 10]}, [("b", "a", 4096)]),
        ({"a": [40, 40, None, None, None], "b": [30, 30, 10, 10, 10]}, [("b", None, 4096)]),
    ],
)
def test_a_cliff_is_a_steep_fall_that_the_ceiling_does_not_share(swept, measured, speeds, expected):
    cases = swept(FIVE)
    (chart,) = charts(cases, measured(cases, **speeds))
    assert [(cliff.variant, cliff.replaces, cliff.foot.x) for cliff in chart.cliffs] == expected


def test_a_line_breaks_where_its_variant_has_no_speed(swept, measured):
    cases = swept({"N": [5, 4, 3, 2, 0]})
    (chart,) = charts(cases, measured(cases, a=[1, 1, 0, 1, 1]))
    assert [[p.x for p in part] for part in chart.curves[0].stretches(chart.xs)] == [[0, 2], [4, 5]]
    assert chart.share(2) == pytest.approx(0.4)


def test_the_other_variables_each_get_a_chart(swept):
    sweep = {"T": ["float32", "float16"], "N": [1, 2, 3], "M": [7, 8]}
    cases = swept(sweep, "$T-${M}x${2*N}", dtype="$T", shape=["$M", "$N"])
    found = charts(cases, [])
    assert [chart.title for chart in found] == [f"Copy float{b}-{m}x(2*N)" for b in (32, 16) for m in (7, 8)]
    assert {(chart.variable, chart.xs, chart.top) for chart in found} == {("N", (1, 2, 3), 0)}
    assert chart_of(cases[-1], cases, []) == found[-1]


def test_listed_points_make_a_chart_only_where_numbers_alone_change(swept):
    squares = swept([{"M": n, "N": n} for n in (2, 4, 8)], shape=["$M", "$N"])
    assert [chart.xs for chart in charts(squares, [])] == [(2, 4, 8)]
    named = swept([{"use": "small", "N": 2}, {"use": "large", "N": 4}], "$use")
    assert charts(named, []) == []
    assert chart_of(named[0], named, []) is None


def test_a_kernel_that_arithmetic_bounds_is_shown_in_flops(swept, measured):
    cases = swept({"N": [1, 2]})
    results = [replace(r, flops=4e3, arithmetic=r.timing) for r in measured(cases, a=[10, 20])]
    (chart,) = charts(cases, results)
    assert (chart.unit, dict(chart.ceiling)) == ("GFLOP/s", pytest.approx({1: 40, 2: 80}))


LINES = st.lists(st.sampled_from([None, 0, 1, 1.02, 2, 9]), min_size=5, max_size=5)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(LINES, LINES, LINES, st.randoms(use_true_random=False))
def test_any_part_of_a_run_has_its_marks_on_its_lines(swept, measured, a, b, c, random):
    cases = swept(FIVE)
    results = measured(cases, a=a, b=b, c=c)
    (chart,) = charts(cases, random.sample(results, random.randint(0, len(results))))
    lines = {curve.variant: {point.x: point.speed for point in curve.points} for curve in chart.curves}
    for found in chart.overtakings:
        winner, loser = lines[found.winner], lines[found.loser]
        assert winner[found.before] <= loser[found.before]
        assert winner[found.after] > loser[found.after]
        assert found.before <= found.x <= found.after
    assert all(cliff.drop > 1 / 3 for cliff in chart.cliffs)
    assert len(list(summary(chart))) >= len(lines)
