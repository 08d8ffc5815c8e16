"""Cuts x and y into windows that fit the binding limit."""

from __future__ import annotations

from dataclasses import dataclass

import kconsole as kc
from kconsole_ops._rows.job import Job
from kconsole_ops._rows.layout import Layout

ALIGNMENT = 128
"""Elements of either float that make a multiple of 256 bytes."""
SPARE_BYTES = 1024
"""For the guard behind a window, and for rounding its start down."""


@dataclass(frozen=True)
class Window:
    """The work of one pass: the same chunks of each of its rows."""

    rows: range
    chunks: range
    elements: range


def windows_of(job: Job, layout: Layout, device: kc.Device, chunks: int, chunk_values: int) -> list[Window]:
    """Whole rows where one fits, else runs of the chunks of each row."""
    itemsize = 2 if job.x.dtype == job.y.dtype == "float16" else 4
    room = (device.limits["maxStorageBufferBindingSize"] - SPARE_BYTES) // itemsize
    slab = job.length * job.inner
    chunk = chunk_values * layout.stride * layout.width

    def window(slabs: range, some: range) -> Window:
        start = slabs.start * slab + some.start * chunk
        stop = (slabs.stop - 1) * slab + min(some.stop * chunk, slab)
        rows = range(slabs.start * layout.stride, slabs.stop * layout.stride)
        return Window(rows, some, range(start // ALIGNMENT * ALIGNMENT, stop))

    if job.x.size <= room or chunk > room:
        return [window(range(job.outer), range(chunks))]
    if slab <= room:
        return [window(slabs, range(chunks)) for slabs in _cut(job.outer, room // slab)]
    return [window(one, some) for one in _cut(job.outer, 1) for some in _cut(chunks, room // chunk)]


def _cut(count: int, step: int) -> list[range]:
    return [range(start, min(start + step, count)) for start in range(0, count, step)]
