"""The identical devices of a cluster, as one pool."""

from __future__ import annotations

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from kconsole._base.errors import InputError, NoAdapter
from kconsole._model.adapter import Adapter
from kconsole._model.manifest import Manifest
from kconsole._model.options import Placement, Target
from kconsole._run.adapters import left_out, survey
from kconsole._run.cluster.connection import Connection
from kconsole._run.cluster.files import data_of, sources_of
from kconsole._run.cluster.machine import Opening, Setup, TaskReply, perform
from kconsole._run.cluster.mirror import pack, unpack_reply
from kconsole._run.engine import Engine
from kconsole._run.pool import Task
from kconsole._worker.dump import copy_dumps

T = TypeVar("T")

_TASKS_A_THREAD = 2
"""One waits while another runs, which hides the way to the machine and back."""


def cluster_pools(
    connection: Connection,
    target: Target,
    placement: Placement,
    engine: Engine,
    manifest: Callable[[], Manifest],
) -> list[ClusterPool]:
    """One for each kind of device. Raises `NoAdapter` where no machine has one that was named."""
    surveys = connection.ask_each(partial(survey, placement.on, replace(target, cluster=None)))
    kinds: list[tuple[Adapter, list[Opening]]] = []
    for machine, found in surveys.items():
        for its_target, adapter in found.opened:
            if not any(adapter.is_same_gpu(known) for known, _ in kinds):
                kinds.append((adapter, []))
            openings = next(openings for known, openings in kinds if adapter.is_same_gpu(known))
            openings.append(Opening(machine, its_target, adapter.gpus, one_lock=len(found.opened) > 1))

    refusals = [(text, machine, error) for machine, found in surveys.items() for text, error in found.refused]
    for text in dict.fromkeys(text for text, _, _ in refusals):
        faults = [f"{machine}: {error}" for other, machine, error in refusals if other == text]
        if len(faults) == len(surveys) and (text in placement.on or not kinds):
            raise NoAdapter(f"no machine of the cluster can open {text}.", "\n".join(faults))
    connection.notices += (left_out(f"{text} on {machine}", error) for text, machine, error in refusals)
    return [
        ClusterPool(
            connection,
            replace(target, adapter=adapter.text, cluster=connection.address),
            Setup(uuid.uuid4().hex, adapter, tuple(openings), engine.timeout),
            placement.jobs,
            engine,
            manifest,
        )
        for adapter, openings in kinds
    ]


class ClusterPool:
    def __init__(
        self,
        connection: Connection,
        target: Target,
        setup: Setup,
        jobs: int | None,
        engine: Engine,
        manifest: Callable[[], Manifest],
    ) -> None:
        """`setup` has yet to get the plugins and kernel files of `engine`, which `manifest` describes."""
        self._machines = [opening.machine for opening in setup.openings]
        gpus = {each.machine.host: min(each.gpus, each.machine.threads) for each in setup.openings}
        self.target, self.stops = target, 0
        self.width = jobs or _TASKS_A_THREAD * sum(machine.threads for machine in self._machines)
        self.gpus, self.hosts = min(sum(gpus.values()), self.width), frozenset(gpus)
        self._connection, self._setup = connection, setup
        self._engine, self._manifest = engine, manifest
        self._lock = threading.Lock()
        self._packed: tuple[object, bytes] = None, b""

    def adapter(self) -> Adapter:
        return self._setup.adapter

    def perform(self, task: Task[T]) -> Iterator[T]:
        stops, parts = self.stops, (self._packed_setup(), pack(task, data_of(task.case) if task.case else {}))
        packed = self._connection.call(self._machines, lambda: self.stops != stops, perform, *parts)
        reply: TaskReply = unpack_reply(packed)
        self._engine.note_templates(reply.templates)
        try:
            if task.dump:
                copy_dumps(task.dump, reply.files)
        except InputError as error:  # As on one machine, that costs no verdict.
            reply.items.append(error.notice)
        yield from reply.items
        if reply.error:
            raise reply.error

    def _packed_setup(self) -> bytes:
        """It goes with each task. As a dependency it would draw them all to the machine that has it."""
        with self._lock:
            versions, manifest = state = self._engine.sources, self._manifest()
            if state != self._packed[0]:
                plugins = tuple(Path(os.path.realpath(path)) for path in versions.plugins)
                setup = replace(self._setup, plugins=plugins, kernels=versions.kernels)
                self._packed = state, pack(setup, sources_of(manifest))
            return self._packed[1]

    def stop(self) -> None:
        self.stops += 1

    def close(self) -> None:
        self.stop()
