"""Finds the adapter that the user asked for."""

from __future__ import annotations

import sys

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


def _available(dawn: bool, profile: str | None) -> list[native.Unopened]:
    found = native.enumerate_adapters(Dawn() if dawn else Wgpu(), profile)
    if found:
        return sorted(found, key=lambda each: _rank(each.adapter))
    if dawn:
        raise NoAdapter("Dawn found no adapter.", _DAWN_REMEDY)
    remedy = _REMEDIES.get(sys.platform, _REMEDIES["linux"])
    raise NoAdapter(
        "no WebGPU adapter was found.", f"{remedy}\n`--adapter simulator` checks kernels without one."
    )


def describe_all(dawn: bool) -> list[Adapter]:
    """Those of wgpu or of Dawn, the default first."""
    return [each.adapter for each in _available(dawn, None)]


def open_backend(target: Target) -> Backend:
    wanted = (target.adapter or "").casefold()
    if wanted in ("chromium", "chrome"):
        return BrowserBackend(target.profile)
    if wanted == "simulator":
        from kconsole._worker.device.simulated import SimulatedBackend

        return SimulatedBackend(target.profile)
    dawn = DAWN.casefold() in wanted.split()
    available = _available(dawn, target.profile)
    for each in available:
        if all(part in each.adapter.label.casefold() for part in (wanted.split() if dawn else [wanted])):
            return native.NativeBackend(each)
    labels = "".join(f"\n  {each.adapter.label}" for each in available)
    raise NoAdapter(f"no adapter matches {target.adapter!r}.", f"These were found:{labels}")
