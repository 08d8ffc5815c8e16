"""Sets the results of several devices side by side."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from kconsole._model.results import Result


@dataclass(frozen=True)
class MatrixRow:
    id: str
    variant: str | None
    """None stands for each device's own choice, which may differ."""
    cells: tuple[Result | None, ...]
    """By device. None where it did not get to the case, or does not have the variant."""

    @property
    def disagrees(self) -> bool:
        """Whether the verdicts differ. A skip is none."""
        return len({cell.status for cell in self.cells if cell and cell.status != "skip"}) > 1


def rows_of_case(devices: Sequence[Sequence[Result]]) -> Iterator[MatrixRow]:
    """From each device's results of one case: a row, or one for each variant where several ran."""
    every = any(sum(not result.against for result in results) > 1 for results in devices)
    keyed = [{r.variant if every or r.against else None: r for r in results} for results in devices]
    variants = dict.fromkeys(variant for results in keyed for variant in results)
    # A result without a variant is the whole case's.
    whole = [next((r for r in results if r.variant is None), None) for results in devices]
    for variant in (variant for variant in variants if variant or not every):
        cells = tuple(results.get(variant, other) for results, other in zip(keyed, whole, strict=True))
        yield MatrixRow(next(cell.id for cell in cells if cell), variant, cells)


def matrix_of(ids: Iterable[str], devices: Sequence[Iterable[Result]]) -> list[MatrixRow]:
    """The rows on which the devices disagree, and then the rest, each in the order of `ids`."""
    by_case: defaultdict[str, list[list[Result]]] = defaultdict(lambda: [[] for _ in devices])
    for place, results in enumerate(devices):
        for result in results:
            by_case[result.id][place].append(result)
    rows = [row for id in ids if id in by_case for row in rows_of_case(by_case[id])]
    return sorted(rows, key=lambda row: not row.disagrees)
