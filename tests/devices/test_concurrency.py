import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import Stopped
from kconsole._run.cluster.host_lock import HostLock
from kconsole._run.concurrency import concurrently, work_stealing
from kconsole._run.device_lock import DeviceLock, ThreadLock
from kconsole._run.running import _chunks
from support.devices import until


def dawdling(items):
    for item in items:
        time.sleep(item % 3 / 2000)
        yield item


@given(st.lists(st.lists(st.integers(0, 99), max_size=4), max_size=8), st.integers(0, 5))
def test_streams_come_in_their_order_at_any_width(streams, width):
    whole = [item for stream in streams for item in stream]
    assert list(concurrently(map(dawdling, streams), width, pytest.fail)) == whole
    assert sorted(concurrently(map(dawdling, streams), width, pytest.fail, ordered=False)) == sorted(whole)


def test_a_fault_comes_after_all_that_arrived_and_no_more_is_begun():
    second_began, first_failed, got = threading.Event(), threading.Event(), []

    def first():
        second_began.wait()
        yield "a"
        first_failed.set()
        raise KeyError

    def second():
        second_began.set()
        first_failed.wait()
        yield "b"
        raise ValueError

    with pytest.raises((KeyError, ValueError)):
        got.extend(concurrently([first(), second(), ["c"]], 2, pytest.fail))
    assert got == ["a", "b"]


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_a_waiting_writer_keeps_new_readers_out_and_a_stop_ends_their_wait(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    order, stop, shared = [], threading.Event(), ThreadLock()

    def lock(stopped):
        return DeviceLock(shared if kind == "threads" else HostLock(0), stopped)

    def take(name, mode, stopped=lambda: False):
        try:
            with lock(stopped).held(mode):
                order.append(name)
        except Stopped:
            order.append(f"{name} stopped")

    def started(*arguments):
        (thread := threading.Thread(target=take, args=arguments)).start()
        return thread

    def asking(count):
        """Whether it is stopped is asked again and again while it waits."""
        asked = []
        return lambda: asked.append(True), lambda: len(asked) > count

    with lock(lambda: False).held("shared"):
        started("reader", "shared").join()
        writer_asks, writer_waits = asking(2)
        writer = started("writer", "exclusive", writer_asks)
        until(writer_waits)
        late_asks, late_waits = asking(2)
        late, impatient = started("late", "shared", late_asks), started("impatient", "shared", stop.is_set)
        until(late_waits)
        stop.set()
        impatient.join()
    writer.join()
    late.join()
    assert order == ["reader", "impatient stopped", "writer", "late"]


def test_only_the_probe_of_one_op_makes_a_chunk():
    cases = [SimpleNamespace(op=op.lower(), is_probe=op.isupper()) for op in "aaAAABBb"]
    chunks = list(_chunks(cases))
    assert [case for chunk in chunks for case in chunk] == cases
    assert list(map(len, chunks)) == [1, 1, 3, 2, 1]


@given(
    st.lists(st.lists(st.lists(st.integers(0, 99), max_size=3), min_size=1, max_size=6), max_size=4),
    st.integers(0, 5),
)
def test_chunks_come_in_their_order_at_any_width(chunks, width):
    whole = [item for chunk in chunks for stream in chunk for item in stream]
    assert list(work_stealing([list(map(dawdling, chunk)) for chunk in chunks], width, pytest.fail)) == whole


def test_an_idle_thread_takes_the_later_half_of_what_a_busy_one_has_left():
    began, busy, others_ended = [], threading.Event(), threading.Event()

    def stream(place):
        if place == 0:
            busy.set()
            assert others_ended.wait(60)
        else:
            assert busy.wait(60)
            began.append(place)
        if len(began) == 6:
            others_ended.set()
        yield place

    chunks = [list(map(stream, range(6))), [stream(6)]]
    assert list(work_stealing(chunks, 2, pytest.fail)) == list(range(7))
    assert began == [6, 3, 4, 5, 2, 1]


def test_a_fault_loses_nothing_that_ended_behind_a_stream_that_was_never_begun():
    later_ended, got = threading.Event(), []

    def first():
        assert later_ended.wait(60)
        raise KeyError
        yield

    def later():
        yield "later"
        later_ended.set()
        raise KeyError

    with pytest.raises(KeyError):
        got.extend(work_stealing([[first(), ["never"]], [later()]], 2, pytest.fail))
    assert got == ["later"]
