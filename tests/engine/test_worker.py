"""Whatever befalls the worker costs one case."""

import os
import signal
import threading
import time
from dataclasses import replace

import psutil
import pytest

from kconsole._base.errors import TimedOut
from kconsole._model.events import Finished, Planned, RunEnded, RunStarted, Sampled
from kconsole._model.options import RunOptions
from kconsole._run.worker import Worker
from kconsole._worker.requests import Import
from support.doubling import CHECK, case, line_of, samples, survivors
from support.engines import EngineWithOps


def around(engine, fault):
    return [case(engine, "before"), case(engine, "victim", fault), case(engine, "after")]


@pytest.mark.parametrize(("fault", "reason"), [("segfault", "SIGSEGV"), ("abort", "SIGABRT")])
def test_a_crash_costs_one_case(unruly, fault, reason):
    results = unruly.results(around(unruly, fault), CHECK)
    assert [result.status for result in results] == ["pass", "error", "pass"]
    assert reason in results[1].reason


def test_a_hung_kernel_times_out_and_its_worker_is_gone(unruly):
    before, victim, after = around(unruly, "hang")
    assert unruly.results([before], CHECK)[0].status == "pass"
    hung = psutil.Process(unruly.worker_pid)
    (result,) = unruly.results([victim], replace(CHECK, timeout=1))
    assert (result.status, "timed out after 1 s" in result.reason) == ("error", True)
    assert not survivors([hung])
    assert unruly.results([after], CHECK)[0].status == "pass"


def test_a_worker_killed_while_it_times_costs_one_case(unruly):
    timed = RunOptions(sampling=samples(5))
    statuses, killed = [], False
    for event in unruly.run(around(unruly, "none"), timed):
        if isinstance(event, Sampled) and event.id.endswith("victim") and not killed:
            os.kill(unruly.worker_pid, signal.SIGKILL)
            killed = True
        if isinstance(event, Finished):
            statuses.append((event.result.status, event.result.reason))
    assert statuses == [("pass", None), ("error", "the worker crashed (signal SIGKILL)"), ("pass", None)]


def test_a_worker_that_died_between_cases_costs_none(unruly):
    unruly.results([case(unruly, "first")], CHECK)
    worker = psutil.Process(unruly.worker_pid)
    worker.kill()
    assert not survivors([worker])
    assert unruly.results([case(unruly, "second")], CHECK)[0].status == "pass"


def test_stop_ends_a_hung_kernel_and_blames_no_case(unruly):
    events = []
    for event in unruly.run(around(unruly, "hang"), CHECK):
        events.append(event)
        if isinstance(event, Planned) and event.id.endswith("victim"):
            threading.Timer(0.5, unruly.stop).start()
    assert [e.result.name for e in events if isinstance(e, Finished)] == ["before"]
    assert events[-1] == RunEnded(stopped=True)
    assert unruly.results([case(unruly, "again")], CHECK)[0].status == "pass"


@pytest.mark.parametrize("fault", ["typo", "mistyped"])
def test_a_compile_error_names_the_template_line_and_keeps_the_worker(unruly, fault):
    unruly.results([case(unruly, "warm")], CHECK)
    worker = unruly.worker_pid
    results = unruly.results(around(unruly, fault), CHECK)
    assert [result.status for result in results] == ["pass", "error", "pass"]
    assert results[1].reason.startswith(line_of(fault))
    assert unruly.worker_pid == worker


def test_events_come_in_order_and_the_samples_are_the_result(unruly):
    events = list(unruly.run([case(unruly, "timed")], RunOptions(sampling=samples(3))))
    assert [type(event) for event in events] == [RunStarted, Planned, *[Sampled] * 3, Finished, RunEnded]
    result = events[-2].result
    assert result.timing.samples_us == tuple(event.time_us for event in events[2:5])
    assert result.bytes == 1002 * 4 * 2
    assert result.of_copy == result.copy.median_us / result.time_us
    assert result.timing.copies > 1


def test_a_hot_cache_uses_one_set_of_buffers_and_a_wrong_result_gets_no_speed(unruly):
    options = RunOptions(sampling=samples(1), cache="hot")
    right, wrong = unruly.results([case(unruly, "right"), case(unruly, "wrong", "wrong")], options)
    assert (right.timing.copies, right.copy.copies) == (1, 1)
    assert (wrong.status, wrong.timing, wrong.gbps) == ("fail", None, None)


def test_a_yielding_worker_has_a_lower_priority_and_is_still_stopped(unruly):
    with EngineWithOps(unruly.plugins, yielding=True) as engine:
        assert engine.results([case(engine, "a")], CHECK)[0].status == "pass"
        worker = psutil.Process(engine.worker_pid)
        assert worker.nice() == min(psutil.Process().nice() + 10, 19)
    assert not survivors([worker])


@pytest.mark.parametrize("values", [1, 100_000], ids=["a request that the pipe holds", "one that fills it"])
def test_a_suspended_worker_gets_no_more_than_the_timeout(unruly, values):
    unruly.results([case(unruly, "warm")], CHECK)
    worker = psutil.Process(unruly.worker_pid)
    worker.suspend()
    with pytest.raises(TimedOut, match="after 1 s"):
        unruly._device.ask(Import("x" * values), 1)
    assert not survivors([worker])
    assert unruly.results([case(unruly, "again")], CHECK)[0].status == "pass"


def test_a_worker_that_was_reaped_long_ago_is_not_signalled(monkeypatch):
    worker = Worker()
    os.kill(worker.pid, signal.SIGKILL)
    assert not survivors([psutil.Process(worker.pid)])
    while worker.alive:
        time.sleep(0.01)
    monkeypatch.setattr(os, "killpg", lambda *_: pytest.fail("its number may be another's by now"))
    worker.close()
