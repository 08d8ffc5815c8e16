"""On a real device, whose clock is made to misreport."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole._model.options import Target
from kconsole._model.results import Timing, noise
from kconsole._plan.planner import build_plan
from kconsole._worker.device.adapters import open_backend
from kconsole._worker.timing.ceiling import CHAINS, DEPTH, multiply_adds
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.timer import Timer, apportion
from support.doubling import CHECK, case, samples


@pytest.fixture(scope="module")
def backend():
    return open_backend(Target())


@pytest.fixture
def loaded(backend, unruly):
    plan = unruly.plan(case(unruly, "a", size=1 << 16), CHECK).choices[0].plan
    program = backend.load(plan)
    program.run()
    yield program, plan
    program.release()


def test_ticks_are_scaled_by_the_period(backend, loaded, monkeypatch):
    program, _ = loaded
    assert program.time(4).stamped_us
    monkeypatch.setattr(backend, "tick_ns", backend.tick_ns * 1e9)
    span = program.time(4)
    assert span.device_us > span.wall_us
    assert span.stamped_us is None


@pytest.mark.parametrize("period", [0, -1, 1e9])
def test_nonsense_timestamps_give_way_to_the_wall_clock(backend, loaded, monkeypatch, period):
    monkeypatch.setattr(backend, "tick_ns", period)
    timing = Timer(Clock(backend), *loaded, "hot").measure(samples(3))
    assert timing.clock == "wall"
    assert len(timing.samples_us) == 3
    assert min(timing.samples_us) > 0


def test_one_bad_timestamp_costs_only_its_sample(backend, loaded, monkeypatch):
    program, plan = loaded
    timer, time, bad = Timer(Clock(backend), program, plan, "hot"), program.time, [0.0, -5.0]
    monkeypatch.setattr(
        program, "time", lambda *a: replace(time(*a), device_us=bad.pop()) if bad else time(*a)
    )
    timing = timer.measure(samples(3))
    assert (timing.clock, bad) == ("timestamp", [])
    assert min(timing.samples_us) > 0


def test_timestamps_are_resolved_after_their_commands_complete(backend, loaded, monkeypatch):
    """Metal gives old values to a command buffer that resolves its own timestamps."""
    create = backend.device.create_command_encoder

    def like_metal():
        encoder = create()
        begin = encoder.begin_compute_pass

        def begin_and_resolve_nothing(**options):
            encoder.resolve_query_set = lambda *_: None
            return begin(**options)

        encoder.begin_compute_pass = begin_and_resolve_nothing
        return encoder

    monkeypatch.setattr(backend.device, "create_command_encoder", like_metal)
    spans = [loaded[0].time(runs).stamped_us for runs in (1, 2, 3)]
    assert all(spans)
    assert len(set(spans)) == 3


def test_stale_timestamps_give_way_to_the_wall_clock(backend, loaded, monkeypatch):
    program, plan = loaded
    assert len(program.time_steps(2)) == 2
    monkeypatch.setattr(type(backend.device.create_command_encoder()), "resolve_query_set", lambda *_: None)
    assert (program.time(1).device_us, program.time_steps(2)) == (None, [])
    assert Timer(Clock(backend), program, plan, "hot").measure(samples(3)).clock == "wall"


def test_a_lowered_clock_is_loaded_until_it_is_back(backend, monkeypatch):
    monkeypatch.setattr(backend, "adapter", replace(backend.adapter, type="DiscreteGPU"))
    clock, spins = Clock(backend), []
    monkeypatch.setattr(clock, "_spin_us", lambda *_: spins.pop(0) if spins else 100.0)
    clock.warm_up()
    spins += [101, 7]
    clock.warm_up()
    assert spins == [7]
    spins[:] = [300, 300, 200, 200, 130, 101, 7]
    clock.warm_up()
    assert spins == [7]


def test_noise_ignores_an_outlier():
    assert noise([9, 10, 11, 10, 1000]) == pytest.approx(0.14826)


def test_the_cost_of_timestamps_is_taken_off_each_step():
    assert apportion(50, [9, 49]) == [5, 45]
    assert apportion(50, [1, 99]) == [0.5, 49.5]


@given(st.floats(1e-3, 1e6), st.lists(st.floats(1e-3, 1e6), min_size=2, max_size=9))
def test_the_steps_add_up_to_the_run(total, stamped):
    times = apportion(total, stamped)
    assert (sum(times), min(times) > 0) == (pytest.approx(total), True)


def test_the_arithmetic_ceiling_does_the_operations_that_it_stands_for(backend):
    flops = 3e6
    step = replace(multiply_adds(flops, threshold=-np.inf), workgroups=1)
    counted = multiply_adds(flops).workgroups * step.workgroup_size * step.iterations * CHAINS * 4 * DEPTH * 2
    assert counted == pytest.approx(flops, rel=0.03)

    program = backend.load(build_plan([step], kc.Call({}, {}, None), backend.adapter))
    program.run()
    got = np.frombuffer(program.read("y", 0, 4 * step.workgroup_size), np.float32)
    program.release()
    term = step.uniforms["term"] + np.arange(step.workgroup_size)[:, None]
    sums = np.arange(CHAINS * 4) / 4 + term
    for _ in range(step.iterations * DEPTH):
        sums = sums * step.uniforms["factor"] + term
    assert got == pytest.approx(sums.sum(axis=1), rel=1e-5)


def test_a_kernel_is_held_against_the_ceiling_that_takes_longer():
    def timed(us):
        return Timing(median_us=us, noise=0, samples_us=(us,), batch=1, copies=1, clock="timestamp")

    result = kc.Result(id="", op="", name="", preset="", status="pass", timing=timed(100), copy=timed(20))
    assert (result.bound, result.of_ceiling) == ("memory", 0.2)
    assert (replace(result, arithmetic=timed(5)).bound, replace(result, arithmetic=timed(70)).of_ceiling) == (
        "memory",
        0.7,
    )
