"""The devices of a Dask cluster. Dask schedules and carries the tasks, and repeats a lost machine's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kconsole._base.errors import NoAdapter

if TYPE_CHECKING:
    from kconsole._run.cluster.connection import Connection


def connect(address: str) -> Connection:
    """Raises `NoAdapter`."""
    try:
        from kconsole._run.cluster.connection import Connection
    except ImportError as error:
        remedy = "Install kconsole with its `cluster` extra, as in: pip install '.[cluster]'"
        raise NoAdapter(f"--cluster needs Dask: {error}.", remedy) from error
    return Connection(address)
