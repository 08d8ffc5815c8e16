"""Results and shapes as every front end shows them."""

from __future__ import annotations

import re

from kconsole._base.text import digits, duration
from kconsole._model.case import Case
from kconsole._model.plan import Extent3, Step
from kconsole._model.results import PassTime, Result

_SHORT_DTYPES = {"float": "f", "uint": "u", "int": "i"}


def timed(result: Result) -> str:
    """The median with its noise."""
    timing = result.timing
    return f"{duration(timing.median_us)} ±{timing.noise:.1%}" if timing else ""


def rate(result: Result) -> str:
    """GFLOP/s where operations are counted, unless memory bounds the kernel; else GB/s."""
    if result.gflops and result.bound != "memory":
        return f"{digits(result.gflops)} GFLOP/s"
    return f"{digits(result.gbps)} GB/s" if result.gbps else ""


def relative_speed(result: Result) -> str:
    """For a variant of the user's own, its speed beside that of the selector's choice."""
    if not (ratio := result.speedup):
        return ""
    return f"{digits(ratio) if ratio >= 0.1 else f'{ratio:.2g}'}x the speed of {result.against}"


def ceiling_name(result: Result) -> str:
    return "FMA" if result.bound == "arithmetic" else "copy"


def pass_name(step: Step | PassTime) -> str:
    return step.label + " (once)" * step.prepare


def pass_times(result: Result) -> str:
    """The time of each pass, where there are several. Passes of one name, as in windows, are added up."""
    times: dict[str, float] = {}
    for each in result.passes if len(result.passes) > 1 else ():
        if each.time_us is not None:
            times[pass_name(each)] = times.get(pass_name(each), 0) + each.time_us
    return ", ".join(f"{name} {duration(time_us)}" for name, time_us in times.items()) * (len(times) > 1)


def extents(grid: Extent3 | str) -> str:
    """A grid or a workgroup, without the extents of 1 at its end."""
    if isinstance(grid, str):
        return f"indirect ({grid})"
    used = max(axis for axis, extent in enumerate(grid, 1) if extent > 1 or axis == 1)
    return " x ".join(f"{extent:,}" for extent in grid[:used])


def launch_details(step: Step) -> list[str]:
    """Its entry point and overrides, where it has its own."""
    entry = [f"{step.entry_point}()"] * (step.entry_point != "main")
    return [*entry, *(f"{key}={value:.10g}" for key, value in step.overrides)]


def signature(case: Case) -> str:
    """The dtype and shape that the op shows, else those of the largest port, as in `f32[256,4096]`."""
    tensor = case.signature or max(case.tensors, key=lambda t: t.size, default=None)
    if tensor is None:
        return ""
    dtype = re.sub("^(float|uint|int)", lambda found: _SHORT_DTYPES[found[0]], tensor.dtype)
    return f"{dtype}[{','.join(map(str, tensor.shape))}]"
