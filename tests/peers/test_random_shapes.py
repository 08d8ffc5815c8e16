"""The cases and the verdict of benchmarks/random_shapes.py."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._load.cases.parse import parse_case


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_every_seed_gives_valid_cases_of_the_stated_size(script, registry, seed):
    shapes = script("random_shapes")
    for name in shapes.CALLS:
        drawn = list(shapes.draw_cases(name, seed, 2, 16))
        assert (
            drawn == list(shapes.draw_cases(name, seed, 2, 16)) != list(shapes.draw_cases(name, 1001, 2, 16))
        )
        for raw in drawn:
            assert not parse_case(raw, registry.op(name), stem="random").skip
            assert 4e6 < math.prod(next(iter(raw["inputs"].values()))["shape"]) < 22e6


@pytest.mark.parametrize(
    ("shares", "met"),
    [
        ([0.5, *[0.9] * 10], True),
        ([0.49, *[0.9] * 10], False),
        ([0.59, 0.59, *[0.9] * 9], False),
        ([*[0.89] * 6, *[1.0] * 5], False),
    ],
)
def test_each_of_the_three_targets_must_be_met(script, shares, met):
    assert script("random_shapes").meets_targets(shares) == met
