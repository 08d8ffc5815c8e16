"""A run brings its small buffers back with it."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kconsole._model.options import Target
from kconsole._worker.device.adapters import open_backend
from support.doubling import CHECK, case

CHANGES = {
    "run": lambda program, n: program.run(),
    "time": lambda program, n: program.time(1),
    "new input": lambda program, n: program.fill("x", 0x3F800000 + n),
    "fill": lambda program, n: program.fill("y", n),
    "write": lambda program, n: program.write("y", 8, bytes([n] * 4)),
    "keep": lambda program, n: program.keep(["y"]),
    "restore": lambda program, n: program.restore(),
}


@pytest.fixture(scope="module")
def backend():
    return open_backend(Target())


@contextmanager
def loaded(backend, unruly, size):
    program = backend.load(unruly.plan(case(unruly, "a", size=size), CHECK).choices[0].plan)
    yield program
    program.release()


@pytest.mark.parametrize(("size", "submissions"), [(100, 1), (1 << 18, 3)])
def test_only_a_large_buffer_takes_submissions_of_its_own(backend, unruly, size, submissions):
    with (
        loaded(backend, unruly, size) as program,
        patch.object(backend, "finish", wraps=backend.finish) as spy,
    ):
        program.write("x", 4, b"\0\0\x80\x3f")
        program.run()
        assert (bytes(program.read("y", 0, 4)), bytes(program.read("y", 4, 4))) == (bytes(4), b"\0\0\0\x40")
        assert spy.call_count == submissions
        program.time(1)  # A kernel may go wrong only in a batch.
        spy.reset_mock()
        program.read("y", 0, 4)
        assert spy.call_count == 1


@settings(max_examples=25)
@given(st.lists(st.sampled_from(list(CHANGES)), max_size=8))
@example(["keep", "new input", "run", "restore", "run", "write", "run", "fill", "new input", "run"])
def test_a_read_gives_what_the_device_holds_after_any_change(backend, unruly, changes):
    with loaded(backend, unruly, 100) as program, loaded(backend, unruly, 100) as plain:
        plain._small = {}
        for number, change in enumerate(changes, 1):
            for each in (program, plain):
                CHANGES[change](each, number)
            assert bytes(program.read("y", 4, 400)) == bytes(plain.read("y", 4, 400))
