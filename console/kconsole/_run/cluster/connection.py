"""The client's end. It talks to the scheduler alone, and listens on nothing."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import logging
import operator
import pickle
import pkgutil
import threading
import uuid
import warnings
from collections.abc import Callable, Collection, Coroutine
from dataclasses import replace
from typing import Any, TypeVar

import dask.config
from dask.task_spec import Task
from distributed import Client, KilledWorker
from distributed.comm import get_address_host_port

from kconsole._base.errors import InputError, KconsoleError, NoAdapter, Notice, Stopped, WorkerLost
from kconsole._run.cluster.machine import Machine, inspect
from kconsole._run.cluster.version import version

T = TypeVar("T")

_CONNECT_SECONDS = 5.0
_SILENCE_SECONDS = 15.0
"""After so long without an answer, the scheduler or a machine that is asked for its version is given up."""
_INSPECT_SECONDS = 150.0
_CLOSE_SECONDS = 3.0
_POLL_SECONDS = 0.2


class Connection:
    """Dask's client lives on a thread of its own, where each wait for it can be cut short."""

    def __init__(self, address: str) -> None:
        """Raises `NoAdapter` where the scheduler does not answer. TLS is set in Dask's configuration."""
        self.address: str = address.strip() or dask.config.get("scheduler-address", None) or ""
        try:
            get_address_host_port(self.address)  # Without one, Dask would start a cluster.
        except (ValueError, NotImplementedError):
            wanted = "a scheduler's address, as in tcp://127.0.0.1:8786"
            raise InputError(f"--cluster needs {wanted}, and got {address!r}.") from None
        # Dask would print over the console, and its faults come as exceptions too.
        for logger in ("distributed", "distributed.client"):
            logging.getLogger(logger).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module=r"distributed\b")
        self.notices: list[Notice] = []
        """Which machines were left out, and why."""
        self._alive: Collection[str] = ()
        self._silent = False
        self._client: Any = None
        self._closing = asyncio.Event()
        opened: concurrent.futures.Future[asyncio.AbstractEventLoop] = concurrent.futures.Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(opened)), daemon=True)
        self._thread.start()
        self._loop = opened.result()

    async def _serve(self, opened: concurrent.futures.Future[asyncio.AbstractEventLoop]) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(lambda *_: None)
        try:
            self._client = Client(
                self.address,
                timeout=_CONNECT_SECONDS,
                asynchronous=True,
                set_as_default=False,
                direct_to_workers=False,
            )
            # Dask's own timeout does not cover a peer that accepts and then says nothing.
            await asyncio.wait_for(self._client, _CONNECT_SECONDS + 1)
        except Exception as error:
            remedy = "Check that `dask scheduler` runs there, and that both sides use TLS or neither."
            silent = f"the scheduler at {self.address} does not answer: {_cause(error)}"
            opened.set_exception(NoAdapter(silent, remedy))
        else:
            opened.set_result(loop)
            watching = asyncio.create_task(self._watch())
            await self._closing.wait()
            watching.cancel()
            with contextlib.suppress(Exception):  # The scheduler may be gone.
                await asyncio.wait_for(self._client.close(), 0.1 if self._silent else _CLOSE_SECONDS)
        if self._client:
            self._client.status = "closed"  # Else its finaliser would try again, on a loop that has ended.

    async def _watch(self) -> None:
        """Dask lets a task wait for ever for a machine, or for its scheduler."""
        while True:
            await asyncio.sleep(0.5)
            with contextlib.suppress(NoAdapter):
                self._alive = await self._of_scheduler("ncores")

    async def _of_scheduler(self, question: str, **arguments: Any) -> Any:
        try:
            answer = await asyncio.wait_for(
                getattr(self._client.scheduler, question)(**arguments), _SILENCE_SECONDS
            )
        except Exception:
            self._silent = True
            raise self._lost_scheduler() from None
        self._silent = False
        return answer

    def _lost_scheduler(self) -> NoAdapter:
        return NoAdapter(f"the scheduler at {self.address} has stopped answering.")

    def _wait(self, work: Coroutine[Any, Any, T], check: Callable[[], None] = lambda: None) -> T:
        """It is cancelled where `check` raises meanwhile, or at Ctrl-C."""
        if self._closing.is_set():
            work.close()
            raise Stopped
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not concurrent.futures.wait([future], _POLL_SECONDS).done:
                check()
            return future.result()
        except concurrent.futures.CancelledError:
            raise Stopped from None
        finally:
            with contextlib.suppress(RuntimeError):  # The loop has ended.
                future.cancel()

    def ask_each(self, call: Callable[[], T]) -> dict[Machine, T]:
        """What `call` returns on each machine that has this kconsole. Raises `NoAdapter` if there is none."""
        answers = self._wait(self._ask_each(pickle.dumps(call, protocol=5), version()))
        faults = [answer for answer in answers if isinstance(answer, str)]
        found = [answer for answer in answers if not isinstance(answer, str)]
        if not found:
            remedy = "\n".join(faults) or f"A machine joins with: dask worker {self.address}"
            raise NoAdapter(f"the cluster at {self.address} has no usable machine.", remedy)
        self.notices += (Notice("warning", fault) for fault in faults)
        return dict(sorted(found, key=lambda answer: answer[0].name))

    async def _ask_each(self, call: bytes, ours: str) -> list[tuple[Machine, Any] | str]:
        self._alive = workers = (await self._of_scheduler("identity", n_workers=-1))["workers"]
        machines = (
            Machine(at, str(its["host" if its["name"] == at else "name"]), its["nthreads"], its["host"])
            for at, its in workers.items()
        )
        return await asyncio.gather(*(self._ask(machine, call, ours) for machine in machines))

    async def _ask(self, machine: Machine, call: bytes, ours: str) -> tuple[Machine, Any] | str:
        """Or else why the machine is left out."""

        async def run(seconds: float, function: Callable[..., Any], *arguments: bytes) -> Any:
            answers = self._client.run(function, *arguments, workers=[machine.address])
            return (await asyncio.wait_for(answers, seconds))[machine.address]

        remedy = "Install the same there, with its `cluster` extra, and start its dask worker again."
        try:
            if (theirs := await run(_SILENCE_SECONDS, version)) != ours:
                return f"{machine} is left out: it has kconsole {theirs}, and this is {ours}. {remedy}"
            host, answer = pickle.loads(await run(_INSPECT_SECONDS, inspect, call))
        except Exception as error:
            if ModuleNotFoundError.__name__ in repr(error):  # Dask keeps only the text of some exceptions.
                return f"{machine} is left out: it has no kconsole, or one older than this {ours}. {remedy}"
            return f"{machine} is left out: {_cause(error)}"
        if isinstance(answer, KconsoleError):
            return f"{machine} is left out: {answer}"
        return replace(machine, host=f"{host} at {machine.host}"), answer

    def call(
        self,
        machines: Collection[Machine],
        stopped: Callable[[], bool],
        function: Callable[..., T],
        *arguments: object,
    ) -> T:
        """As a Dask task on any of the machines. Raises `NoAdapter` or `WorkerLost`."""

        def check() -> None:
            if stopped():
                raise Stopped
            if self._silent:
                raise self._lost_scheduler()
            if not any(machine.address in self._alive for machine in machines):
                lost = ", ".join(map(str, machines))
                remedy = "Once it has joined again, start anew, or press a in the console."
                raise WorkerLost(
                    f"the cluster has lost {lost}, and has no other machine with this device", remedy
                )

        check()
        result: T = self._wait(self._call(machines, function, arguments), check)
        return result

    async def _call(
        self, machines: Collection[Machine], function: Callable[..., Any], arguments: tuple[object, ...]
    ) -> Any:
        # The scheduler unpickles each task, and need not have kconsole, so the function goes by its name.
        named = Task(None, pkgutil.resolve_name, f"{function.__module__}:{function.__name__}")
        key, workers = f"kconsole-{uuid.uuid4().hex}", [machine.address for machine in machines]
        try:
            future = self._client.submit(operator.call, named, *arguments, key=key, workers=workers)
            try:
                return await future
            finally:
                future.release()  # Dask cancels a task that nobody wants.
        except KilledWorker as error:
            last = next((m for m in machines if m.address == error.last_worker.address), "one")
            raise WorkerLost(f"the cluster lost each machine that took this case, and last {last}") from None
        except Exception as error:
            await self._of_scheduler("ncores")
            raise WorkerLost(f"the cluster failed: {_cause(error)}") from None

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(_CLOSE_SECONDS + 1)


def _cause(error: BaseException) -> str:
    """Dask wraps a refused connection or a bad certificate in a timeout."""
    while isinstance(error.__cause__, Exception) and str(error.__cause__):
        error = error.__cause__
    return " ".join(str(error).split()) or (
        "no answer in time" if isinstance(error, OSError) else repr(error)
    )
