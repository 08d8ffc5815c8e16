"""On a real device, whose clock is made to misreport."""

from dataclasses import replace

import pytest

from kconsole._model.options import Target
from kconsole._model.results import noise
from kconsole._worker.device.adapters import open_backend
from kconsole._worker.timing.clock import Clock
from kconsole._worker.timing.timer import Timer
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


def test_a_lowered_clock_is_loaded_until_it_is_back(backend, monkeypatch):
    monkeypatch.setattr(backend, "adapter", replace(backend.adapter, type="DiscreteGPU"))
    clock, spins = Clock(backend), []
    monkeypatch.setattr(clock, "_spin_us", lambda *_: spins.pop(0) if spins else 100.0)
    clock.lift()
    spins += [101, 7]
    clock.lift()
    assert spins == [7]
    spins[:] = [300, 300, 200, 200, 130, 101, 7]
    clock.lift()
    assert spins == [7]


def test_noise_ignores_an_outlier():
    assert noise([9, 10, 11, 10, 1000]) == pytest.approx(0.14826)
