"""Finds the adapter that the user asked for."""

from __future__ import annotations

import sys

from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target
from kconsole._worker.device import native
from kconsole._worker.device.browser import BrowserBackend
from kconsole._worker.device.interface import Backend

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
_TYPES = ("DiscreteGPU", "IntegratedGPU", "Unknown", "CPU")


def _rank(adapter: Adapter) -> tuple[bool, bool, int]:
    """Hardware first; OpenGL, which lacks most features, last of its kind."""
    kind = _TYPES.index(adapter.type) if adapter.type in _TYPES else _TYPES.index("Unknown")
    return adapter.software, adapter.backend == "OpenGL", kind


def _available(profile: str | None) -> list[native.Unopened]:
    if available := sorted(native.enumerate_adapters(profile), key=lambda each: _rank(each.adapter)):
        return available
    remedy = _REMEDIES.get(sys.platform, _REMEDIES["linux"])
    raise NoAdapter(
        "no WebGPU adapter was found.", f"{remedy}\n`--adapter simulator` checks kernels without one."
    )


def describe_all() -> list[Adapter]:
    """The default first."""
    return [each.adapter for each in _available(None)]


def open_backend(target: Target) -> Backend:
    wanted = (target.adapter or "").casefold()
    if wanted in ("chromium", "chrome"):
        return BrowserBackend(target.profile)
    if wanted == "simulator":
        from kconsole._worker.device.simulated import SimulatedBackend

        return SimulatedBackend(target.profile)
    available = _available(target.profile)
    for each in available:
        if wanted in each.adapter.label.casefold():
            return native.NativeBackend(each)
    labels = "".join(f"\n  {each.adapter.label}" for each in available)
    raise NoAdapter(f"no adapter matches {target.adapter!r}.", f"These were found:{labels}")
