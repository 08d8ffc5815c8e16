"""Snapshots of the screen's text. `UPDATE_SNAPSHOTS=1 pytest tests/app` rewrites them."""

import os
import re
from dataclasses import replace
from pathlib import Path

from kconsole._model.results import Check, Miss, Result, Timing

SNAPSHOTS = Path(__file__).with_name("snapshots")


def timing(median_us):
    samples = tuple(median_us * (1 + (n * n % 7 - 2) / 200) for n in range(20))
    return Timing(median_us=median_us, noise=0.012, samples_us=samples, batch=8, copies=4, clock="timestamp")


def stage(user):
    """Fixed figures on a made-up device, as no real run repeats to the digit."""
    store = user.store
    store.devices = {"": replace(store.adapter, name="Example GPU", backend="Vulkan", type="CPU")}
    check = Check(
        port="y",
        dtype="float32",
        shape=(16, 64),
        wrong=128,
        tolerance="4 ULP",
        max_error=3.0,
        max_ulps=12e6,
        max_share=3e6,
        worst=(Miss((15, 63), 1.0, 4.0, 1e-6, 12e6), Miss((8, 48), 1.0, 3.09375, 1e-6, 9e6)),
        error_map=tuple(tuple(float(y >= 8 and x >= 48) for x in range(64)) for y in range(16)),
    )
    timed = {"status": "pass", "variant": "single", "bytes": 65536, "copy": timing(4.0)}
    for name, fields in (
        ("small", {**timed, "timing": timing(5.0), "tunables": {"WORKGROUP_SIZE": 32}}),
        ("small", {**timed, "timing": timing(4.2), "tunables": {"WORKGROUP_SIZE": 64}}),
        ("large", {**timed, "timing": timing(12.0), "flops": 3e6, "arithmetic": timing(7.0)}),
        (
            "corner",
            {"status": "fail", "variant": "single", "reason": "y: 128 are wrong.", "checks": (check,)},
        ),
        ("unsupported", {"status": "skip", "reason": "needs a quantum device"}),
    ):
        case = user.row(name).case
        result = Result(id=case.id, op=case.op, name=name, preset=case.preset, **fields)
        store.record(user.row(name), result, None, joins=False)
    user.app.changed()


async def test_the_layout_holds(console):
    shots = {}
    async with console(size=(80, 24)) as user:
        stage(user)
        for name, keys in (("live", ""), ("tunables", "t"), ("check", "tjj2")):
            await user.press(*keys)
            shots[f"{name}-80x24"] = user.screen
        await user.pilot.resize_terminal(200, 50)
        await user.press("g", "3")
        shots["variants-200x50"] = user.screen
        for size in ((20, 6), (1, 1), (60, 16)):
            await user.pilot.resize_terminal(*size)
            await user.press(*"jj12345t", "escape", "?", "escape", "g")
        assert "small" in user.screen
    for name, screen in shots.items():
        path, text = SNAPSHOTS / f"{name}.txt", re.sub(r"\d\d:\d\d:\d\d", "12:00:00", screen) + "\n"
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text, "utf-8")
        assert text == path.read_text("utf-8"), name
