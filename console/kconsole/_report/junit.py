"""Writes JUnit XML: a test for each result, and an erring one for each bad input or plugin."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kconsole._base.errors import Notice
from kconsole._base.files import write_atomic
from kconsole._base.text import printable
from kconsole._model.adapter import Adapter
from kconsole._model.results import Result
from kconsole._report.figures import rate, timed

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}


def _add(suite: Element, group: str, name: str, tag: str | None, text: str) -> Element:
    test = SubElement(suite, "testcase", classname=printable(group), name=printable(name))
    if tag:
        text = printable(text)
        SubElement(test, tag, message=text.partition("\n")[0]).text = text
    return test


def write_junit(
    path: Path, adapter: Adapter | None, results: Iterable[Result], notices: Iterable[Notice] = ()
) -> None:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="kconsole")
    if adapter:
        SubElement(
            SubElement(suite, "properties"), "property", name="adapter", value=printable(adapter.label)
        )
    for result in results:
        name = result.id.removeprefix(f"{result.op}/") + (f"[{result.variant}]" if result.variant else "")
        text = "\n".join(filter(None, (result.reason, *map(str, result.findings), result.reproduce)))
        test = _add(suite, result.op, name, _TAGS.get(result.status), text)
        speed = f"{timed(result)}, {rate(result)} on {adapter.label}" if adapter and result.timing else ""
        if said := "\n".join(filter(None, (speed, *result.warnings))):
            SubElement(test, "system-out").text = printable(said)
    broken = [notice for notice in notices if notice.kind in ("input", "plugin", "adapter")]
    for number, notice in enumerate(broken, 1):
        _add(suite, "kconsole", f"{notice.kind} {number}", "error", str(notice))
    for count, tag in {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    indent(root)
    write_atomic(path, tostring(root, encoding="unicode", xml_declaration=True) + "\n")
