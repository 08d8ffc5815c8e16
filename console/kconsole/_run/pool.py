"""A pool is the workers of one kind of device: one engine, several jobs, or the machines of a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.options import Target

if TYPE_CHECKING:
    from kconsole._run.engine import Engine

T = TypeVar("T")


@dataclass(frozen=True)
class Task(Generic[T]):
    """Work for whichever engine of a pool is free. It is pickled where that is on another machine."""

    work: Callable[[Engine], Iterable[T]]
    case: Case | None = None
    """The case whose data it reads."""
    dump: Path | None = None
    """The folder in which it writes tensors. It may yield a notice where that fails."""
    alone: bool = False
    """Whether it has its GPU to itself throughout."""


class Pool(Protocol):
    target: Target
    stops: int
    """How often `stop` was called. Work that spans several tasks ends when this changes."""

    @property
    def width(self) -> int:
        """How many tasks to keep under way."""

    @property
    def gpus(self) -> int:
        """How many of those can be timed at once."""

    @property
    def hosts(self) -> frozenset[str]:
        """The computers that it uses. This one has an empty name."""

    def adapter(self) -> Adapter:
        """Opens the device if that has not been done. Raises `NoAdapter`."""

    def perform(self, task: Task[T]) -> Iterator[T]:
        """Yields and raises what the task does. Raises `WorkerLost` at a stop, or if no machine is left."""

    def stop(self) -> None:
        """End the tasks in progress, even in a hung kernel. Safe from any thread."""

    def close(self) -> None: ...


def answer(pool: Pool, call: Callable[[Engine], T], case: Case | None = None) -> T:
    """What `call` returns on an engine of the pool."""
    [value] = pool.perform(Task(partial(_once, call), case))
    return value


def _once(call: Callable[[Engine], T], engine: Engine) -> list[T]:
    return [call(engine)]
