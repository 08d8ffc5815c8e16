"""The probe must find each planted bug, name it rightly, and pass the same kernel without the bug."""

import functools
from fnmatch import fnmatch

import pytest

from kconsole._features.probe.generate import probe_cases
from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import RunOptions, Selection
from support.planted_bugs import BUGS, NEVER, PAST
from support.planting import planted

CERTAIN = {NEVER, PAST, "an input was changed"}
"""These follow from the bug alone, so they must not be named where they do not apply."""


@pytest.fixture(scope="module")
def probe(engine, registry):
    return functools.cache(lambda name: probe_cases(registry.op(name), engine.selector))


def results(engine, variant, cases):
    """Lazily, so that the first failure ends the search."""
    for case in cases:
        yield from ((case, r) for r in engine.results([case], RunOptions(variant=variant, sampling=None)))


def bundled(registry, op):
    cases = load_catalog(Selection(presets=("all",), ops=(op.name,)), registry).cases
    return [case for case in cases if case.file.name == "test.json"]


def elements(case):
    return max(port.tensor.size for port in (*case.inputs.values(), *case.outputs.values()))


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.name)
def test_a_planted_bug_is_found(bug, registry, probe, engine, tmp_path):
    op = registry.op(bug.op)
    pool = bundled(registry, op) if bug.bundled else probe(bug.op)
    cases = [case for case in pool if fnmatch(case.name, bug.among) and elements(case) >= bug.least]
    with planted(bug, engine, tmp_path):
        failures = (pair for pair in results(engine, "altered", cases) if pair[1].status in ("fail", "error"))
        case, result = next(failures, (None, None))
    assert result, f"all {len(cases)} cases passed"
    assert result.status == "fail", result.reason
    print(case.name, result.reason)
    assert set(result.patterns) >= set(bug.patterns), result.reason
    assert set(result.patterns) & CERTAIN == set(bug.patterns) & CERTAIN, result.reason

    ((_, sound),) = results(engine, bug.variant, [case])
    assert sound.status == "pass", sound.reason
