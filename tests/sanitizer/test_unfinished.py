"""What the simulator cannot run to its end is never a pass."""

from dataclasses import replace
from functools import partial

import pytest

from kconsole._model.results import blank_result
from kconsole._worker.check.checker import Checker
from kconsole._worker.device.simulated import SimulatedBackend
from kconsole._worker.sanitizer import execution
from kconsole._worker.sanitizer.sampling import MOST_ELEMENTS
from kconsole._worker.sanitizer.verdict import sanitize
from support.hidden_faults import FOLDER, SANITIZE, SIZE, case, run

LIMITS = FOLDER / "limits.wgsl.jinja"


@pytest.fixture
def amend(simulator, monkeypatch):
    """Sanitises a variant to which a device has given that status, under a low step limit."""
    monkeypatch.setattr(execution, "simulate", partial(execution.simulate, max_steps=500))

    def amend(variant, status, size=SIZE):
        made = case(simulator, size)
        planned = simulator.plan(made, replace(SANITIZE, variant=variant))
        plan = next(choice.plan for choice in planned.choices if choice.variant == variant)
        checker = Checker(simulator.registry.op(made.op), made)
        return sanitize(
            SimulatedBackend(None), checker, plan, replace(blank_result(made), status=status), (8,)
        )[0]

    return amend


def test_what_is_not_supported_is_a_skip_that_names_the_line(simulator, amend):
    for result in (amend("limits_unsupported", "pass"), run(simulator, "limits_unsupported")):
        assert (result.status, result.lanes) == ("skip", ())
        assert result.reason.startswith(f"not simulated: {LIMITS}:6: ")


def test_an_invalid_shader_is_an_error_where_no_compiler_has_seen_it(simulator):
    result = run(simulator, "limits_invalid")
    assert (result.status, result.cause) == ("error", "compile")
    assert result.reason.startswith(f"{LIMITS}:8: ")


def test_a_failure_stays_one(amend):
    result = amend("limits_unsupported", "fail")
    assert result.status == "fail"
    assert result.warnings[0].startswith(f"not sanitised: {LIMITS}:6: ")


def test_the_step_limit_is_an_error_unless_the_case_is_large(amend):
    small, large = amend("limits_endless", "pass"), amend("limits_endless", "pass", MOST_ELEMENTS)
    assert (small.status, small.cause, large.status) == ("error", "timeout", "skip")
    assert small.reason.startswith(f"{LIMITS}:4: ")


def test_the_timeout_ends_it_and_the_next_case_runs(simulator):
    run(simulator, "race_ok_with_atomics")
    result = run(simulator, "limits_endless", timeout=1)
    assert (result.status, result.cause) == ("error", "timeout")
    assert run(simulator, "race_ok_with_atomics").status == "pass"
