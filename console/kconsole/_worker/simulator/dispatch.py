"""Runs one dispatch."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from kconsole._model.plan import Extent3, Step
from kconsole._wgsl import WgslError, parse
from kconsole._worker.device.profile import BASELINE_LIMITS
from kconsole._worker.simulator.builtin_values import entry_argument
from kconsole._worker.simulator.context import Census
from kconsole._worker.simulator.errors import InvalidShaderError, Lacking, UnsupportedError
from kconsole._worker.simulator.events import Batch, Dispatch, Indices, Site
from kconsole._worker.simulator.functions import Functions
from kconsole._worker.simulator.globals import Buffers as Buffers
from kconsole._worker.simulator.globals import Globals
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.observer import Observer

MAX_STEPS = 1_000_000
BATCH_INVOCATIONS = 16_384
"""Enough to hide the cost of a call into NumPy, and few enough for the operands to stay in the cache."""
BATCH_BYTES = 64 << 20
"""The most that the variables of a batch take, unless one workgroup needs more."""
MAX_WORKGROUP_BYTES = 1 << 30


def grid_of(step: Step, buffers: Buffers) -> Extent3:
    """A step's workgroups. An indirect dispatch has them in a buffer, and does nothing past the limit."""
    if not isinstance(step.grid, str):
        return step.grid
    x, y, z = buffers[step.grid][:12].view(np.uint32).tolist()
    return (x, y, z) if max(x, y, z) <= BASELINE_LIMITS["maxComputeWorkgroupsPerDimension"] else (0, 1, 1)


def simulate(
    step: Step,
    buffers: Buffers,
    *,
    lanes: int = 32,
    observers: Sequence[Observer] = (),
    workgroups: Sequence[int] | None = None,
    max_steps: int = MAX_STEPS,
) -> None:
    """Runs a step on `buffers`, which it changes in place.

    `lanes` is the subgroup size, a power of two from 4 to 128. `workgroups` are those to run, in that order,
    each as `x + grid[0] * (y + grid[1] * z)`; by default all run. `max_steps` limits the statements that one
    batch runs. Raises `UnsupportedError` and `StepLimitError`.
    """
    grid = grid_of(step, buffers)
    chosen = np.arange(math.prod(grid)) if workgroups is None else np.array(workgroups, np.int64)
    machine = Machine(step, lanes, observers, max_steps)
    try:
        with np.errstate(all="ignore"):
            _run(machine, buffers, observers, grid, chosen)
    except WgslError as error:
        kind = UnsupportedError if isinstance(error, Lacking) or _is_extended(step) else InvalidShaderError
        raise kind(error.message, step, Site(error.line or 1, ())) from None
    except RecursionError:
        message = "its calls, blocks and expressions are nested too deep for the simulator"
        raise UnsupportedError(
            message, step, Site(parse(step.wgsl).head(step.entry_point).line, ())
        ) from None


def _is_extended(step: Step) -> bool:
    """Whether the shader asks for an extension, under which what looks like a fault may be valid."""
    with contextlib.suppress(WgslError):
        directives = [each for each in parse(step.wgsl).directives if each.kind != "diagnostic"]
        return any(name not in ("f16", "subgroups") for each in directives for name in each.names)
    return False


def _workgroups_at_once(globals_: Globals, census: Census, size: int) -> int:
    """In lockstep, a workgroup that waits for an earlier one would wait for ever. Those run one at a time."""
    own = census.values_bytes + sum(memory.variable.nbytes for memory, _ in globals_.private)
    nbytes = size * own + globals_.entry_point.workgroup_bytes
    if nbytes > MAX_WORKGROUP_BYTES:
        message = f"a workgroup's variables take {nbytes:,} bytes, past the limit of {MAX_WORKGROUP_BYTES:,}"
        raise Lacking(message, globals_.entry_point.line)
    return 1 if census.polls else max(1, min(BATCH_INVOCATIONS // size, BATCH_BYTES // max(nbytes, 1)))


def _trial(machine: Machine, buffers: Buffers) -> Callable[[int], None] | None:
    """What runs a workgroup as if it came first, unobserved and on copies, if those are cheap to keep."""
    written = {slot.buffer: buffers[slot.buffer] for slot in machine.step.slots if slot.writable}
    if sum(data.nbytes for data in written.values()) > BATCH_BYTES:
        return None
    before = {name: data.copy() for name, data in written.items()}

    def try_alone(workgroup: int) -> None:
        copies = {**buffers, **{name: data.copy() for name, data in before.items()}}
        simulate(
            machine.step, copies, lanes=machine.lanes, workgroups=[workgroup], max_steps=machine.steps.most
        )

    return try_alone


def _run(
    machine: Machine, buffers: Buffers, observers: Sequence[Observer], grid: Extent3, workgroups: Indices
) -> None:
    step, module = machine.step, parse(machine.step.wgsl)
    globals_ = Globals(machine, module, buffers)
    functions = Functions(machine, globals_)
    main, census = functions.named(step.entry_point), functions.census
    pairs = zip(main.node.parameters, main.parameters, strict=True)
    arguments = [entry_argument(machine, globals_, grid, node, parameter.type) for node, parameter in pairs]
    size = math.prod(globals_.entry_point.workgroup_size)
    at_once = _workgroups_at_once(globals_, census, size)
    if not census.polls and (observers or min(at_once, len(workgroups)) > 1):
        machine.steps.try_alone = _trial(machine, buffers)
    variables = {name: memory.variable for name, memory in globals_.shared.items()}
    dispatch = Dispatch(
        step, module, grid, workgroups, machine.lanes, variables, frozenset(census.statements)
    )
    for observer in observers:
        observer.begin_dispatch(dispatch)
    for start in range(0, len(workgroups), at_once):
        machine.begin(batch := Batch(workgroups[start : start + at_once], size))
        globals_.begin_batch()
        for observer in observers:
            observer.begin_batch(batch)
        main.run([argument() for argument in arguments], machine.everyone)
        for observer in observers:
            observer.end_batch()
    for observer in observers:
        observer.end_dispatch()
