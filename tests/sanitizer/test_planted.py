"""Each planted fault is found at its line, once, and nothing else is."""

import re
from dataclasses import replace

import pytest

from kconsole._model.options import LANES, Sampling
from support.doubling import CHECK
from support.hidden_faults import FOLDER, case, run
from support.hidden_faults.plugin import PLANTS

NAMES = [name for name in PLANTS if not name.startswith("limits_")]


def marked(engine, variant):
    """The kind, file and line of each comment in the variant's shader."""
    planned = engine.plan(case(engine), replace(CHECK, variant=variant))
    [step] = next(choice for choice in planned.choices if choice.variant == variant).plan.steps
    lines = zip(step.wgsl.splitlines(), step.origins, strict=True)
    return [(mark[1], *origin) for line, origin in lines if (mark := re.search(r"  // (\S+)$", line))]


@pytest.mark.parametrize("variant", NAMES)
def test_the_sanitizer_says_what_the_comments_do(planted, variant):
    result, marks = run(planted, variant), marked(planted, variant)
    faults = [mark for mark in marks if mark[0] != "warning"]
    assert bool(marks) != ("_ok_" in variant)
    assert [(f.kind, f.file, f.line) for f in result.findings] == faults
    assert [warning.partition(": ")[0] for warning in result.warnings] == [
        f"{file}:{line}" for kind, file, line in marks if kind == "warning"
    ]
    assert (result.status, result.lanes) == ("fail" if faults else "pass", LANES)


MESSAGES = {
    "race_write_after_read": "invocation 0 of workgroup 0 writes tile[0], which invocation 63 read at "
    "line 9. A workgroupBarrier() is missing between the two.",
    "race_workgroup_barrier_for_storage": "invocation 1 wrote at line 37. A storageBarrier()",
    "race_barrier_between_workgroups": "invocation 0 of workgroup 1 reads spare[0], which invocation 0 of "
    "workgroup 0 wrote at line 41. No barrier orders two workgroups",
    "race_whole_struct_and_its_member": "invocation 2 of workgroup 0 reads pairs[1].rest[2]",
    "race_components_of_one_vector": "A write to one component counts for the whole vector.",
    "out_of_bounds_discarded_read_of_the_guard": "invocation 38 of workgroup 1 reads element 102 of x",
    "out_of_bounds_read_past_the_binding": "reads element 5,000 of x, which has 102",
    "out_of_bounds_read_below_zero": "Has it wrapped below zero?",
    "out_of_bounds_read_past_a_window": "element 64 of x, of which the pass binds 64 from element 0",
    "uninitialised_vector_written_in_part": "reads ragged[3], which nothing has written",
    "divergence_after_an_early_return": "only 38 of the 64 invocations of workgroup 1 reach",
    "lanes_needs_thirty_two_or_fewer": "right with subgroups of 4, 8, 16 and 32, and wrong with "
    "subgroups of 64 and 128",
    "lanes_array_sized_for_eight": "writes tile[64], but tile is array<f32, 64>. Only with subgroups of 4.",
}


@pytest.mark.parametrize("variant", MESSAGES)
def test_a_finding_names_the_invocations_and_the_element(simulator, variant):
    [finding] = run(simulator, variant).findings
    assert MESSAGES[variant] in finding.message


def test_a_finding_fails_what_the_device_passes_and_takes_its_speed(planted):
    sampling = Sampling(seconds=0.01, min_samples=3, in_detail=False)
    plain, sanitised = (run(planted, "race_next_iteration", lanes=n, sampling=sampling) for n in ((), (32,)))
    assert (plain.status, plain.findings, plain.lanes) == ("pass", (), ())
    assert plain.time_us
    assert (sanitised.status, sanitised.time_us) == ("fail", None)
    assert sanitised.reason == "The sanitizer has 1 finding: race."
    assert run(planted, "race_ok_with_barriers", sampling=sampling).time_us


def test_one_subgroup_size_is_held_against_the_device(planted):
    assert run(planted, "lanes_needs_a_full_subgroup", lanes=(64,)).status == "pass"
    [finding] = run(planted, "lanes_needs_a_full_subgroup", lanes=(128,)).findings
    assert finding.file == str(FOLDER / "lanes.wgsl.jinja")
    assert "right on the device, and wrong with subgroups of 128" in finding.message
