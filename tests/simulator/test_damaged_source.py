from hypothesis import given, settings
from hypothesis import strategies as st

from support.mutations import TOURS, mutated, read


def test_the_undamaged_tour_runs():
    assert read(TOURS[0]) is None


@settings(max_examples=100)
@given(st.integers(0, 2**32).map(mutated) | st.text())
def test_damaged_source_runs_or_gets_a_short_message(source):
    assert len(read(source) or "") < 1000
