"""Cases that are too large to simulate whole."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._load.cases.parse import parse_case
from kconsole._worker.sanitizer.sampling import sample
from support.case_files import raw_case
from support.hidden_faults import SANITIZE, run

LARGE = 65_535 * 64
"""With its input, it is past the limit, and its workgroups fill one row of a grid."""


@given(st.tuples(st.integers(1, 3000), st.integers(1, 9), st.integers(1, 3)), st.floats(1e-6, 1))
def test_a_sample_has_the_ends_of_the_grid_and_about_its_share(grid, share):
    total, chosen = math.prod(grid), sample(grid, share)
    if chosen is None:
        assert total <= max(6, math.ceil(total * share))
        return
    assert chosen == sorted(set(chosen)) == sample(grid, share)
    assert {0, 1, grid[0] - 1, total - grid[0], total - 2, total - 1} <= set(chosen) <= set(range(total))
    assert len(chosen) <= total * share + 16


def test_a_partial_run_reaches_the_last_workgroup_and_says_what_it_weakens(planted):
    result = run(planted, "limits_last_workgroup_strays", LARGE)
    [finding], [warning] = result.findings, result.warnings
    assert f"workgroup {LARGE // 64 - 1} reads tile[64]" in finding.message
    assert warning.startswith("Sanitised in part: ") and "of 65,535 workgroups" in warning
    assert "races" in warning and "lanes" not in warning
    assert "`lanes`" in run(planted, "lanes_ok_at_every_size", LARGE, lanes=(4,)).warnings[0]


@pytest.mark.parametrize("variant", ["indices_in_scratch", "grid_in_scratch"])
def test_the_device_completes_what_a_later_pass_reads(planted, variant):
    result = run(planted, variant, LARGE)
    assert (result.status, result.findings) == ("pass", ())
    assert "of 131,070 workgroups" in result.warnings[0]


def test_without_a_device_it_is_a_skip_that_leaves_the_later_passes_out(simulator):
    result = run(simulator, "indices_in_scratch", LARGE)
    assert (result.status, result.findings) == ("skip", ())
    assert "too large" in result.reason and "the later passes (gather)" in result.warnings[0]
    assert run(simulator, "limits_last_workgroup_strays", LARGE).status == "fail"


def test_a_built_in_of_several_passes_is_clean_in_part(engine):
    raw = raw_case(shape=(3, LARGE // 2))
    case = parse_case(raw, engine.registry.op("Softmax"), stem="test")
    [result] = engine.results([case], replace(SANITIZE, variant="split", lanes=(32,)))
    assert (result.status, result.findings) == ("pass", ())
    assert any(warning.startswith("Sanitised in part") for warning in result.warnings)
