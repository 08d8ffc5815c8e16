"""The devices of a session: a pool for each that `--adapter`, `--on` and `--cluster` ask for."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from kconsole._base.errors import Notice
from kconsole._model.adapter import Adapter
from kconsole._model.manifest import Manifest
from kconsole._model.options import Placement, Target
from kconsole._run.adapters import left_out, survey
from kconsole._run.cluster import connect
from kconsole._run.device_lock import ThreadLock
from kconsole._run.engine import Engine
from kconsole._run.local_pool import LocalPool
from kconsole._run.pool import Pool


class Devices:
    def __init__(
        self, engine: Engine, target: Target, placement: Placement, manifest: Callable[[], Manifest]
    ) -> None:
        """Nothing is opened yet. One job on one local device is `engine` itself."""
        self.notices: list[Notice] = []
        """Which devices were left out, and why."""
        self._engine, self._target, self._placement, self._manifest = engine, target, placement, manifest
        self._closing = contextlib.ExitStack()
        self._pools: dict[str, Pool] = {}
        self._known: Engine | LocalPool | None = None
        if not placement.names_devices(target):
            several = (placement.jobs or 1) > 1
            self._known = self._pools[""] = self._local([(target, None)])[0] if several else engine

    @property
    def width(self) -> int:
        """How many tasks to keep under way on all of them."""
        return sum(pool.width for pool in self._pools.values())

    def start(self) -> None:
        """Start the workers ahead of their first tasks, where the device is known."""
        if self._known:
            self._known.start()

    def pools(self) -> Mapping[str, Pool]:
        """By name. The first call looks for the devices. Raises `NoAdapter`."""
        if not self._pools:
            address = self._target.cluster
            found = self._on_machine() if address is None else self._on_cluster(address)
            self._pools = dict(zip(names_of([pool.adapter() for pool in found]), found, strict=True))
        return self._pools

    def _on_machine(self) -> Sequence[Pool]:
        found = survey(self._placement.on, self._target)
        for text, error in found.refused:
            if text in self._placement.on:
                raise error
            self.notices.append(left_out(text, error))
        if not found.opened:
            raise found.refused[0][1]
        return self._local(found.opened)

    def _local(self, devices: Sequence[tuple[Target, Adapter | None]]) -> list[LocalPool]:
        lock_of, jobs = defaultdict[int, ThreadLock](ThreadLock).__getitem__, self._placement.jobs or 1
        pools = [
            LocalPool(self._engine, target, jobs, lock_of, adapter=adapter, one_lock=len(devices) > 1)
            for target, adapter in devices
        ]
        return [self._closing.enter_context(contextlib.closing(pool)) for pool in pools]

    def _on_cluster(self, address: str) -> Sequence[Pool]:
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(contextlib.closing(connect(address)))
            from kconsole._run.cluster.pool import cluster_pools

            pools = cluster_pools(connection, self._target, self._placement, self._engine, self._manifest)
            self._closing.enter_context(stack.pop_all())
        self.notices += connection.notices
        return pools

    def stop(self) -> None:
        for pool in self._pools.values():
            pool.stop()

    def close(self) -> None:
        self.stop()
        self._closing.close()


def names_of(adapters: Sequence[Adapter]) -> list[str]:
    """Words that can stand in a file's name. The driver is among them only where it tells two apart."""

    def words(*texts: str) -> list[str]:
        return [word for word in re.findall("[a-z0-9]+", " ".join(texts).casefold()) if word != "on"]

    short = [words(re.sub(r"\(.*?\)", "", each.name), each.backend) for each in adapters]
    names: list[str] = []
    for adapter, own in zip(adapters, short, strict=True):
        namesakes = [other for other, its in zip(adapters, short, strict=True) if its == own]
        driver = words(adapter.driver) if any(other.driver != adapter.driver for other in namesakes) else []
        name = "-".join([*own, *driver, *[str(adapter.index)] * bool(adapter.index)])
        while name in names:
            name += f"-{len(names) + 1}"
        names.append(name)
    return names
