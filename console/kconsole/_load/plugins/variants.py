"""What a variant function says of itself."""

from __future__ import annotations

import inspect

from kconsole._api.passes import Variant
from kconsole._load.plugins.blame import unwrap


def variant_name(variant: Variant) -> str:
    return str(getattr(variant, "__name__", None) or unwrap(variant).__name__)


def variant_summary(variant: Variant) -> str:
    """The first paragraph of its docstring, on one line."""
    return " ".join((inspect.getdoc(unwrap(variant)) or "").partition("\n\n")[0].split())
