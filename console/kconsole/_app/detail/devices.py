"""Devices: what each of them made of the selected case."""

from __future__ import annotations

from rich.text import Text

from kconsole._app.paint.text import Part, grid, hint, line, link, shorten
from kconsole._app.paint.verdicts import gist, status_word
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._report.figures import rate, timed


def device_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    rows: list[list[Part]] = []
    for place, peer in enumerate(row.peers):
        shown = peer is row
        name = link(
            f"app.show_device({place})",
            ("▌" if shown else " ", "key"),
            (f"{place + 1} {shorten(peer.device, width // 3)}", "strong" if shown else ""),
        )
        for result in peer.results.values():
            place_words = " ".join(filter(None, (result.machine, f"GPU {result.gpu}" * bool(result.gpu))))
            said = gist(result) if result.reason else line(timed(result), "  ", rate(result))
            rows.append(
                [
                    name,
                    status_word(result.status),
                    (result.variant or "", "info"),
                    (place_words, "muted"),
                    said,
                ]
            )
            name = line()
        if not peer.results:
            rows.append([name, ("· not run", "muted"), "", "", ""])
    return [*grid(rows, "<<<<<"), line(), hint("A", "show the next device in the other tabs")]
