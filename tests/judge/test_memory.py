"""A case that does not fit is skipped with its need named, and timing keeps to its budgets."""

import re
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError, OutOfMemory
from kconsole._cli.main import invoke
from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions, Target
from kconsole._model.plan import Buffer, Plan
from kconsole._model.results import blank_result
from kconsole._worker import measurement, memory
from kconsole._worker.check.checker import Checker
from kconsole._worker.device.adapters import open_backend
from kconsole._worker.timing import rotation
from kconsole._worker.timing.clock import Clock


def case_of(op, shape, dtype="float16"):
    return parse_case({"name": "a", "inputs": {"x": {"dtype": dtype, "shape": shape}}}, op, stem="test")


@pytest.fixture(scope="module")
def clock():
    return Clock(open_backend(Target()))


@pytest.fixture
def measure(clock, engine):
    def run(op, shape):
        case = case_of(op, shape)
        planned = engine.plan(case, RunOptions())
        plan = next(choice.plan for choice in planned.choices if choice.variant == planned.chosen[0])
        return measurement.measure(clock, Checker(op, case), plan, blank_result(case), None, "cold", print)

    return run


def test_a_case_that_does_not_fit_is_skipped_before_its_data_are_made(measure, registry, monkeypatch):
    monkeypatch.setenv(memory.SETTING, "1")
    drawn = []
    op = replace(registry.op("Softmax"), draw=lambda call, rng: drawn.append(call["x"].shape) or {})
    result = measure(op, [65536, 4096])
    assert (result.status, drawn) == ("skip", [(1024, 4096)])
    assert re.fullmatch(r"needs about [\d.]+ GB of memory, and KCONSOLE_MEMORY_GB allows 1 GB", result.reason)


def test_tune_skips_such_a_case_without_a_search(monkeypatch, capsys):
    monkeypatch.setenv(memory.SETTING, "0.01")
    invoke(["tune", "--op", "Neg", "--shape", "x=2500000", "--tuning", "none"])
    printed = capsys.readouterr().out
    assert (printed.count("needs about"), "1 skipped" in printed) == (1, True)


def test_a_device_that_runs_out_raises_a_memory_error(clock):
    if sys.platform != "linux" or not clock.backend.adapter.software:
        pytest.skip("only a software adapter on Linux can be held to a limit")
    import resource

    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (1 << 28), limits[1]))
    try:
        with pytest.raises(MemoryError):
            clock.backend.load(plan_of(1 << 30))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_a_case_of_several_pieces_passes(measure, registry):
    assert measure(registry.op("Softmax"), [1025, 4096]).status == "pass"


def test_pieces_need_far_less_than_the_whole(registry):
    op = registry.op("Softmax")
    case = case_of(op, [262143, 4096])
    assert (
        memory.dataset_bytes(op, case) < 6e9 < 28e9 < memory.dataset_bytes(replace(op, batch_axes=None), case)
    )


def test_an_allocation_that_fails_is_a_skip_and_not_the_plugins_fault(measure, registry):
    op = replace(registry.op("Softmax"), reference=lambda inputs, attrs: {"y": np.empty(1 << 58)})
    result = measure(op, [3, 5])
    assert (result.status, "the host ran out" in result.reason) == ("skip", True)


def test_timing_in_turns_names_its_need(clock, registry, monkeypatch):
    monkeypatch.setenv(memory.SETTING, "0.5")
    op = registry.op("Softmax")
    plans = [plan_of(300_000_000)] * 2
    monkeypatch.setattr(clock.backend, "adapter", replace(clock.backend.adapter, type="IntegratedGPU"))
    with pytest.raises(OutOfMemory, match=r"needs about 0\.6 GB"):
        measurement.time_in_turns(clock, Checker(op, case_of(op, [3, 5])), plans, 1, "cold")


def test_a_container_limits_what_is_free(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 300\nfile 600\n")
    (tmp_path / "memory.max").write_text("1000\n")
    assert memory.free_bytes() == 700
    (tmp_path / "memory.max").write_text("max\n")
    assert 1e6 < memory.free_bytes() < np.inf


@pytest.mark.parametrize("setting", ["8GB", "0", "-1", "nan"])
def test_a_bad_setting_is_named(monkeypatch, setting):
    monkeypatch.setenv(memory.SETTING, setting)
    with pytest.raises(InputError, match=memory.SETTING):
        memory.free_bytes()


def plan_of(nbytes):
    return Plan((Buffer(kc.Tensor("y", "uint32", (nbytes // 4,)), "output", nbytes),), ())


@given(st.integers(4, 1 << 31), st.sampled_from([("DiscreteGPU", 1 << 30), ("IntegratedGPU", 1 << 29)]))
def test_the_candidates_of_a_search_keep_to_the_budget(engine, nbytes, kind):
    adapter, plans = replace(engine.adapter(), type=kind[0]), [plan_of(nbytes)] * 6
    count = rotation.affordable(plans, adapter, "cold")
    held = count * nbytes * rotation.set_count(plans[0], adapter, "cold", count)
    assert held <= kind[1] or count == 2
    assert count == 6 or nbytes > 10_000_000


def test_timers_in_turns_hold_the_sets_that_were_counted(clock, engine, registry):
    op = registry.op("Neg")
    case = case_of(op, [1 << 20], "float32")
    plans = [engine.plan(case, RunOptions()).choices[0].plan] * 4
    adapter, timings = (
        clock.backend.adapter,
        measurement.time_in_turns(clock, Checker(op, case), plans, 1, "cold"),
    )
    assert sum(timing.copies for timing in timings) * plans[0].nbytes == rotation.held_bytes(
        plans, adapter, "cold"
    )
    assert timings[0].copies < rotation.set_count(plans[0], adapter, "cold")
