"""Stored results and users' commands name cases by id, so a released id must stay. New ones may be added."""

from pathlib import Path

from kconsole._load.cases.catalog import load_catalog
from kconsole._model.options import Selection
from kconsole_cases import CASES


def released_ids():
    """The list gives each `OP/FILE-STEM/` once, followed by the names of its cases."""
    prefix = ""
    for word in Path(__file__).with_name("released_ids.txt").read_text().split():
        if word.endswith("/"):
            prefix = word
        else:
            yield prefix + word


def test_every_released_id_is_still_a_bundled_case(registry):
    released = set(released_ids())
    assert len(released) == 1010
    assert released - {case.id for case in load_catalog(Selection(paths=(CASES,)), registry).cases} == set()


def test_the_lines_of_the_benchmark_files_are_short():
    widths = {file: max(map(len, file.read_text().splitlines())) for file in CASES.glob("*/*/bench.json")}
    assert widths and [file.parent.name for file, width in widths.items() if width > 130] == []
