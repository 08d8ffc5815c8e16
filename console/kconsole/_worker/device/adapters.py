"""Finds the adapter that the user asked for."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import DAWN, Adapter
from kconsole._model.options import Target
from kconsole._worker.device import native
from kconsole._worker.device.browser import BrowserBackend
from kconsole._worker.device.dawn_library import SETTING, Dawn
from kconsole._worker.device.interface import Backend
from kconsole._worker.device.wgpu_library import Wgpu

_REMEDIES = {
    "darwin": "kconsole needs Metal: run it on macOS 11 or later, outside a virtual machine without a GPU.",
    "win32": "Install your GPU's current driver, for Direct3D 12 or Vulkan.",
    "linux": (
        "Install your GPU's Vulkan driver, or Mesa's software one:\n"
        "  Debian, Ubuntu: sudo apt-get install mesa-vulkan-drivers libvulkan1\n"
        "  Fedora: sudo dnf install mesa-vulkan-drivers vulkan-loader\n"
        "  Arch: sudo pacman -S vulkan-swrast vulkan-icd-loader"
    ),
}
_DAWN_REMEDY = (
    "Install your GPU's current driver. Dawn refuses Mesa 22's llvmpipe, and runs on Mesa 26's: install\n"
    f"conda-forge's mesa-lavapipe, and set {SETTING} to its file in share/vulkan/icd.d."
)
_TYPES = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")


def _rank(adapter: Adapter) -> tuple[bool, bool, int]:
    """Hardware first; OpenGL, which lacks most features, last of its kind."""
    kind = _TYPES.index(adapter.type) if adapter.type in _TYPES else _TYPES.index("Unknown")
    return adapter.software, adapter.backend == "OpenGL", kind


def _with(found: native.Unopened, **fields: Any) -> native.Unopened:
    return replace(found, adapter=replace(found.adapter, **fields))


def _available(dawn: bool, profile: str | None) -> list[native.Unopened]:
    found = native.enumerate_adapters(Dawn() if dawn else Wgpu(), profile)
    if found:
        found.sort(key=lambda each: _rank(each.adapter))
        labels = [each.adapter.label for each in found]
        return [_with(each, index=labels[:n].count(labels[n])) for n, each in enumerate(found)]
    if dawn:
        raise NoAdapter("Dawn found no adapter.", _DAWN_REMEDY)
    remedy = _REMEDIES.get(sys.platform, _REMEDIES["linux"])
    raise NoAdapter(
        "no WebGPU adapter was found.", f"{remedy}\n`--adapter simulator` checks kernels without one."
    )


def describe_all(dawn: bool) -> list[Adapter]:
    """Those of wgpu or of Dawn, the default first."""
    return [each.adapter for each in _available(dawn, None)]


def _is_dawn(text: str) -> bool:
    return DAWN.casefold() in text.split()


def _matches(available: Sequence[native.Unopened], text: str) -> list[native.Unopened]:
    """A whole label matches no longer one. The words that go with `dawn` may stand in any order."""
    parts = text.split() if _is_dawn(text) else [text]
    found = [each for each in available if all(part in each.adapter.label.casefold() for part in parts)]
    return [each for each in found if each.adapter.label.casefold() == text] or found


def open_backend(target: Target) -> Backend:
    wanted = (target.adapter or "").casefold()
    numbered = re.fullmatch(r"(.*):([0-9]{1,6})", wanted)
    text, place = (numbered[1], int(numbered[2])) if numbered else (wanted, 0)
    if text in ("chromium", "chrome") and not place:
        return BrowserBackend(target.profile)
    if text == "simulator" and not place:
        from kconsole._worker.device.simulated import SimulatedBackend

        return SimulatedBackend(target.profile)
    available = _available(_is_dawn(text), target.profile)
    if found := _matches(available, wanted):
        identical = [each for each in found if each.adapter == found[0].adapter]
        return native.NativeBackend(_with(identical[target.job % len(identical)], gpus=len(identical)))
    if found := _matches(available, text)[place:]:
        return native.NativeBackend(found[0])
    labels = "".join(f"\n  {each.adapter.text}" for each in available)
    raise NoAdapter(f"no adapter matches {target.adapter!r}.", f"These were found:{labels}")
