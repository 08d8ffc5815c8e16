"""Every bundled test case, under every legal variant."""

from dataclasses import replace

import pytest

from kconsole._load.cases.catalog import load_catalog
from kconsole._model.collection import collection_op
from kconsole._model.options import Selection
from kconsole_cases import CASES
from support.doubling import CHECK
from support.matrices import matrix_uses


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(CASES.glob("*/*/test.json")), ids=lambda path: path.parent.name)
def test_it_passes_under_every_legal_variant(engine, path):
    catalog = load_catalog(Selection(paths=(path,)), engine.registry)
    results = engine.results(catalog.cases, replace(CHECK, variant="all"))
    assert not catalog.notices
    assert {result.id for result in results} == {case.id for case in catalog.cases}
    assert [(r.id, r.variant, r.reason) for r in results if r.status != "pass"] == []


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(CASES.glob("*/*/test.json")), ids=lambda path: path.parent.name)
def test_what_uses_subgroup_matrices_passes_on_dawn_without_a_warning(dawn, path):
    cases = load_catalog(Selection(paths=(path,)), dawn.registry).cases
    for case, variant, _ in matrix_uses(dawn.selector, dawn.registry.op(cases[0].op), cases):
        (result,) = dawn.results([case], replace(CHECK, variant=variant))
        assert (result.status, result.reason, result.diagnostics) == ("pass", None, ()), (case.id, variant)


def test_every_op_has_tests_and_a_model_benchmark_and_every_family_a_smoke_case(registry):
    catalog = load_catalog(Selection(paths=(CASES,)), registry)
    assert not (*registry.notices, *catalog.notices)
    ops = set(registry.ops)
    assert ops and all(collection_op(name) == name for name in ops)
    assert {case.op for case in catalog.cases if case.file.stem == "test"} == ops
    assert {case.op for case in catalog.cases if (case.file.stem, case.preset) == ("bench", "model")} == ops
    families = {case.file.parent.parent for case in catalog.cases}
    assert {case.file.parent.parent for case in catalog.cases if case.preset == "smoke"} == families
