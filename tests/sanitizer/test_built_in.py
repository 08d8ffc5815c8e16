"""Every built-in variant is clean at every subgroup size, and right in the simulator as on the device."""

from dataclasses import replace

import pytest

from kconsole._features.probe.generate import probe_cases
from kconsole._features.probe.small_set import small_set
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.plugins.variants import variant_name
from kconsole._model.options import LANES, Selection
from kconsole._plan.planning import choose_one
from kconsole_cases import CASES
from support.hidden_faults import SANITIZE
from support.matrices import matrix_uses, smallest_of_each


def smallest_for(engine, op, variant, probes):
    tunables = {tunable.name: tunable.default for tunable in op.tunables}
    for case in sorted(probes, key=lambda case: sum(tensor.size for tensor in case.tensors)):
        choice = choose_one(engine.selector, op, case, variant, tunables | dict(case.tunables))
        if choice.variant == variant and choice.plan:
            return case
    raise AssertionError(f"no bundled test and no case of the probe reaches {variant}")


def assert_clean(result):
    said = [*map(str, result.findings), *(w for w in result.warnings if not w.startswith("Weak check"))]
    assert (result.status, result.reason, said) == ("pass", None, []), (result.id, result.variant)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(CASES.glob("*/*/test.json")), ids=lambda path: path.parent.name)
def test_each_variant_is_clean(engine, simulated, path):
    """On a small set of the bundled tests, and on the probe where those do not reach a variant."""
    bundled = load_catalog(Selection(paths=(path,)), engine.registry).cases
    op = engine.registry.op(bundled[0].op)
    results = engine.results(small_set(op, engine.selector, bundled), replace(SANITIZE, variant="all"))
    missing = {variant_name(variant) for variant in op.variants} - {result.variant for result in results}
    uses = matrix_uses(simulated.selector, op, bundled)
    for case, variant in smallest_of_each(uses):
        (result,) = simulated.results([case], replace(SANITIZE, variant=variant))
        assert_clean(result)
        missing.discard(variant)
    probes = probe_cases(op, engine.selector) if missing else []
    for variant in sorted(missing):
        case = smallest_for(engine, op, variant, probes)
        results += engine.results([case], replace(SANITIZE, variant=variant))
    for result in results:
        assert_clean(result)
        assert result.lanes == LANES
