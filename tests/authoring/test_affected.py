"""The built-in families share a package and templates, so a save could rerun too much or too little."""

import inspect
from pathlib import Path

import pytest

from kconsole._features.watch import affected
from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import RunOptions, Selection
from kconsole_wgsl import SHADERS


@pytest.fixture(scope="module")
def cases(registry):
    return load_catalog(Selection(), registry).cases


@pytest.mark.slow
def test_a_template_affects_each_case_whose_wgsl_has_a_line_of_it(engine, cases):
    users = {}
    for case in cases:
        plans = (choice.plan for choice in engine.plan(case, RunOptions()).choices if choice.plan)
        for origin in {o for plan in plans for step in plan.steps for o in step.origins if o}:
            users.setdefault(Path(origin.file), set()).add(case.id)
    shaders = set(SHADERS.rglob("*.jinja"))
    assert len(users) > 10
    for file, ids in users.items():
        found = affected.by_shaders([file], shaders, cases, engine.selector, ())
        assert ids <= found, file
        assert len(found) < len(cases) or len(ids) > len(cases) / 2, file


def test_python_affects_its_own_family(registry):
    (scan,) = (plugin for plugin in registry.plugins if plugin.source.name == "kconsole:scan")
    file = Path(inspect.getfile(scan.hook))
    assert affected.by_python([file], [registry.manifest()]) == {"ai.onnx.CumSum", "ai.onnx.CumProd"}
    shared = scan.source.home / "__init__.py"
    assert affected.by_python([shared], [registry.manifest()]) == set(registry.ops)
