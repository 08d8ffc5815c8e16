"""Traces and the model's costs. Each is asked again when the shader changes while its tab is shown."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from kconsole._app.state.rows import Row
from kconsole._app.state.simulations import Simulation
from kconsole._app.state.store import JobKind, Store
from kconsole._base.errors import KconsoleError
from kconsole._run.engine import Engine
from kconsole._run.pool import answer

if TYPE_CHECKING:
    from kconsole._app.work.runs import Runs
    from kconsole._worker.requests import Request

T = TypeVar("T")


def due(store: Store) -> Simulation[Any] | None:
    """What the detail would show, where that has not been asked for the present plan."""
    preview = store.preview
    if not (preview and preview.digest and preview.row is store.listing.selected):
        return None
    simulation = {"Trace": preview.row.trace, "Costs": preview.row.costs}.get(store.tab)
    outdated = simulation and not simulation.pending and simulation.digest != preview.digest
    return simulation if outdated and simulation and (simulation.urgent or store.queue.idle) else None


def next_job(store: Store) -> tuple[JobKind, Row] | None:
    """The job for what is due, which is from then on pending."""
    simulation, preview = due(store), store.preview
    if not (simulation and preview and preview.choice and preview.choice.plan):
        return None
    simulation.ask(preview.choice.plan, preview.digest)
    return "tracing" if simulation is preview.row.trace else "modelling", preview.row


def abandon(kind: JobKind, row: Row) -> None:
    """The job is over or dropped. Without a reply, it is not asked again until the shader changes."""
    simulation = {"tracing": row.trace, "modelling": row.costs}.get(kind)
    if simulation and simulation.pending:
        simulation.answer(None, "Stopped.")


async def trace(runs: Runs, row: Row) -> None:
    from kconsole._features.trace import TraceElement

    if (wanted := row.trace) and wanted.plan:
        element, inputs = wanted.suspect or (None, "case")
        await _simulate(runs, row, wanted, TraceElement(row.case, wanted.plan, element, inputs))


async def model(runs: Runs, row: Row) -> None:
    from kconsole._features.trace import ModelCosts

    if (wanted := row.costs) and wanted.plan:
        await _simulate(runs, row, wanted, ModelCosts(row.case, wanted.plan))


async def _simulate(runs: Runs, row: Row, simulation: Simulation[T], request: Request[T]) -> None:
    """On the device's worker, which a stop ends."""
    session, timeout = runs.context.session, runs.context.store.given.timeout
    served = partial(Engine.ask_device, request=request, timeout=timeout)
    reply, fault = None, ""
    try:
        async for answered in runs.follow(lambda: [answer(session.pool(row.device), served, row.case)]):
            reply = answered
    except KconsoleError as error:
        fault = str(error)
    if not runs.stopped:
        simulation.answer(reply, fault)
