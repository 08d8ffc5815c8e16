"""All that is known of a failure, in words."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator

from rich.text import Text

from kconsole._base.text import printable
from kconsole._model.results import Result
from kconsole._report import model
from kconsole._report.tables import plain

STYLES = {"pass": "green", "fail": "bold red", "error": "bold magenta", "skip": "yellow"}
INDENT = " " * 6


def failures_of(results: Iterable[Result]) -> list[Result]:
    return [result for result in results if result.status in ("fail", "error")]


def failure_title(result: Result, device: str = "") -> str:
    place = " of ".join(filter(None, (device, result.machine)))
    return plain(
        result.id + (f" ({result.variant})" if result.variant else "") + f" on {place}" * bool(place)
    )


def failure_text(result: Result, *, most_nodes: int) -> str:
    return printable("\n".join(filter(None, (*_details(result, most_nodes), _reproduce(result)))))


def failure_lines(result: Result, device: str = "") -> Iterator[Text]:
    """For a terminal. The first is the verdict and the title."""
    yield Text.assemble((f"{result.status.upper():5} ", STYLES[result.status]), failure_title(result, device))
    for text in filter(None, _details(result, 5)):
        yield Text(textwrap.indent(printable(text), INDENT))
    if result.reproduce:
        yield Text(textwrap.indent(printable(_reproduce(result)), INDENT), "bold")


def _details(result: Result, most_nodes: int) -> tuple[str, ...]:
    nodes = f"nodes: {model.names(result.nodes, most_nodes)}" if result.nodes else ""
    return nodes, result.reason or "", *map(str, result.findings)


def _reproduce(result: Result) -> str:
    return f"reproduce: {result.reproduce}" if result.reproduce else ""
