"""Declares the scans' tunables."""

from __future__ import annotations

from kconsole_ops._shared.layouts import LAYOUT_TUNABLES
from kconsole_ops._shared.status import MAX_POLLS

TUNABLES = (*LAYOUT_TUNABLES, MAX_POLLS)
