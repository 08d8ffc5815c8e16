import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from kconsole._features.tune.space import Frontier, axes_of
from kconsole._load.tunables import resolve
from kconsole._model.options import Overrides


@given(st.lists(st.integers(1, 11), max_size=3), st.integers(1, 3), st.integers())
def test_every_point_comes_once_whatever_the_costs(lengths, variants, seed):
    rng = random.Random(seed)
    axes = {f"T{i}": range(length) for i, length in enumerate(lengths)}
    frontier = Frontier("abc"[:variants], axes, {name: rng.randrange(12) for name in axes})
    seen = []
    while not frontier.exhausted:
        point, _ = frontier.take()
        seen.append((point.variant, *frontier.tunables(point).values()))
        frontier.rate(point, rng.uniform(1, 9))
    assert sorted(seen) == list(itertools.product("abc"[:variants], *axes.values()))
    assert [point[0] for point in seen[:variants]] == list("abc"[:variants])


def test_a_large_space_is_searched_where_it_is_fast():
    best = {"A": 5, "B": 2, "C": 700_000}
    frontier = Frontier(
        ["slow", "fast"], {"A": range(8), "B": range(8), "C": range(10**6)}, dict.fromkeys(best, 0)
    )
    tried = []
    for _ in range(300):
        point, _ = frontier.take()
        distance = sum(abs(value / best[name] - 1) for name, value in frontier.tunables(point).items())
        cost = (1 + distance) * (3 if point.variant == "slow" else 1)
        tried.append((cost, point.variant))
        frontier.rate(point, cost)
    assert min(tried)[0] < 1.01
    assert [variant for _, variant in tried].count("slow") == 1


def test_a_tunable_that_is_set_stays_put(racers, case_of):
    op = racers.registry.op("Tunable")

    def axes(case, *layers):
        return axes_of(op, case, resolve(op, case, layers))[0]

    assert axes(case_of("Tunable")) == {"DETOUR": (0, 8000), "UNUSED": (1, 2, 3)}
    assert axes(case_of("Tunable", tunables={"UNUSED": 2})) == {"DETOUR": (0, 8000), "UNUSED": (2,)}
    assert axes(case_of("Tunable"), Overrides(source="--set", everywhere={"DETOUR": "5"}))["DETOUR"] == (5,)
    assert axes(case_of("Tunable", tunableSpace={"UNUSED": [3, 3]})) == {"DETOUR": (8000,), "UNUSED": (3,)}
    assert axes(case_of("Tunable", tunableSpace={"OTHER": [1]})) == axes(case_of("Tunable"))
