"""The share of the bundled test cases that reaches every template and variant, where a page would run it."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import Selection, Target
from kconsole.kit import _templates as kit
from kconsole_cases import CASES
from kconsole_wgsl import SHADERS
from support.doubling import CHECK
from support.engines import EngineWithOps
from support.matrices import matrix_uses


def cover(engine, matrices=False):
    """The smallest case for each use of a template by a variant, and all the templates that those use."""
    selection = Selection(paths=tuple(sorted(CASES.glob("*/*/test.json"))))
    cases = load_catalog(selection, engine.registry).cases
    if matrices:
        cases = [case for case in cases if matrix_uses(engine.selector, engine.registry.op(case.op), [case])]
    seen, picked = set(), []
    for case in sorted(
        cases, key=lambda c: sum(p.tensor.size for p in (*c.inputs.values(), *c.outputs.values()))
    ):
        planned = engine.plan(case, CHECK)
        assert planned.chosen or planned.skip.startswith("requires"), planned.skip
        for choice in (choice for choice in planned.choices if choice.plan):
            files = {origin.file for step in choice.plan.steps for origin in step.origins if origin}
            files |= {step.template for step in choice.plan.steps}
            if uses := {(case.file.parent.parent, choice.variant, file) for file in files} - seen:
                seen |= uses
                picked.append((case, choice.variant))
    templates = {Path(file) for _, _, file in seen}
    return picked, templates.union(*map(imported_by, templates))


def imported_by(template):
    """A macro that writes part of a line is the origin of none."""
    names = re.findall(r'{% (?:from|import) "(.+?)"', template.read_text())
    return {
        kit.template_file(name) if name.startswith(kit.SCHEME) else (template.parent / name).resolve()
        for name in names
    }


def faults(engine, picked):
    results = [r for case, name in picked for r in engine.results([case], replace(CHECK, variant=name))]
    assert len(results) == len(picked)
    return [
        (r.id, r.variant, r.reason, r.diagnostics) for r in results if r.status != "pass" or r.diagnostics
    ]


@pytest.mark.slow
def test_every_template_passes_in_chromium_without_a_warning(chromium, simulated):
    """Those for subgroup matrices, which Chromium lacks here, run on Dawn in tests/bundled."""
    picked, templates = cover(chromium)
    templates |= cover(simulated, matrices=True)[1]
    assert {*SHADERS.rglob("*.jinja"), *kit.FOLDER.rglob("*.jinja")} - templates == set()
    assert faults(chromium, picked) == []


@pytest.mark.slow
def test_the_share_passes_under_the_baseline_profile():
    with EngineWithOps((), Target(profile="baseline")) as engine:
        device = engine.adapter().device
        assert (device.features, device.limits["maxComputeInvocationsPerWorkgroup"]) == (frozenset(), 256)
        assert faults(engine, cover(engine)[0]) == []


@pytest.mark.parametrize("variant", ["row_per_workgroup_plain", "chained_plain"])
def test_a_scan_keeps_its_barriers_uniform_where_tiles_hold_no_head(chromium, variant):
    """The share takes the smallest case of a template, which has no such tile."""
    selection = Selection(paths=(CASES / "scan/ai.onnx.CumSum/test.json",), pattern="tiles-without-a-head")
    (case,) = load_catalog(selection, chromium.registry).cases
    assert faults(chromium, [(case, variant)]) == []
