"""Compiles every distinct shader of some cases, under every legal variant, with Direct3D 12's FXC.

It runs on Windows, or under Wine through `scripts/wine fxc`. The arguments are case files or their folders.
Without any, it takes all the bundled cases.
"""

from __future__ import annotations

import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import wgpu

from kconsole._load.cases.catalog import load_catalog
from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import RunOptions, Selection
from kconsole._plan.planning import plan_case
from kconsole._plan.selector import Selector
from kconsole._worker.device.native import enumerate_adapters
from kconsole._worker.device.wgpu_library import Wgpu

NOT_FOR_FXC = """
var<workgroup> flag: bool;
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) local: u32) {
    if (y[local] == 0u) { flag = true; workgroupBarrier(); }
    y[local] = u32(flag);
}
"""
"""FXC refuses a barrier in divergent control flow, and wgpu does not. So this shows that FXC is at work."""


def refusal(device: Any, wgsl: str) -> str | None:
    """Return what the compiler said, unless it took the shader."""
    try:
        module = device.create_shader_module(code=wgsl)
        device.create_compute_pipeline(layout="auto", compute={"module": module})
    except wgpu.GPUError as error:
        return str(error).strip()
    return None


def shaders_of(paths: tuple[Path, ...], adapter: Any) -> dict[str, list[tuple[str, str]]]:
    """Return each shader, with the cases and variants that use it."""
    registry = load_registry()
    catalog = load_catalog(Selection(paths=paths, presets=("all",)), registry)
    selector, users = Selector(adapter, registry.op), defaultdict(list)
    for case in catalog.cases:
        for choice in plan_case(selector, registry.op(case.op), case, RunOptions()).choices:
            if choice.verdict == "error":
                sys.exit(f"{case.id}, {choice.variant}: {choice.reason}")
            for step in choice.plan.steps if choice.plan else ():
                users[step.wgsl].append((case.id, choice.variant))
    return users


def main() -> int:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    found = next((each for each in enumerate_adapters(Wgpu(), None) if each.adapter.backend == "D3D12"), None)
    if found is None:
        sys.exit("There is no Direct3D 12 adapter.")
    device = found.handle.request_device_sync()
    print("First, a shader that FXC must refuse.", flush=True)
    if "FXC" not in (refusal(device, NOT_FOR_FXC) or ""):
        sys.exit("This adapter does not compile with FXC.")
    shaders = shaders_of(tuple(map(Path, sys.argv[1:])), found.adapter)
    refused, seconds = [], {}
    for number, (wgsl, users) in enumerate(shaders.items(), 1):
        start = time.process_time()
        if said := refusal(device, wgsl):
            refused.append(wgsl)
            print(f"{', '.join(users[0])}: {said}\n", flush=True)
        seconds[users[0]] = time.process_time() - start
        if number % 100 == 0:
            print(f"{number:,} of {len(shaders):,}", flush=True)
    for user in sorted(seconds, key=seconds.__getitem__, reverse=True)[:5]:
        print(f"{seconds[user]:.1f} s of CPU for {', '.join(user)}")
    cases = {case for users in shaders.values() for case, _ in users}
    failing = {case for wgsl in refused for case, _ in shaders[wgsl]}
    share = f"{len(failing):,} of {len(cases):,} cases"
    print(f"FXC refused {len(refused):,} of {len(shaders):,} shaders, in {share}.")
    return int(bool(refused) or not shaders)


if __name__ == "__main__":
    sys.exit(main())
