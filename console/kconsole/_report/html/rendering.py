"""Fills a page's template. A page is one file, which loads nothing and runs no script."""

from __future__ import annotations

from typing import Any

import jinja2

from kconsole._report.tables import verdict_of


def render(template: str, **names: Any) -> str:
    """`template` is a path within `_report`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kconsole._report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["verdict"] = verdict_of
    return environment.get_template(template).render(names)
