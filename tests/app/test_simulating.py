"""The sanitizer, the trace and the model's costs, on a plain shader."""

import re
import shutil
from functools import partial

import pytest

from support.console import opened
from support.plugin_files import ROOT, edit

pytestmark = pytest.mark.slow

READ = "var sum = 0.0;"
STRAY_READ = "var sum = 0.0; _ = weight[params.cols + 9u];"


@pytest.fixture
def shader(project):
    return project / shutil.copy(ROOT / "examples/plain-shaders/rms_norm.wgsl", "rms_norm.wgsl")


@pytest.fixture
def console(shader):
    flags = ["--op", "RMSNormalization", "--shape", "x=2,128", "--check-only", "--tuning", "none"]
    return partial(opened, shader.name, *flags, "--variant", "rms_norm", size=(120, 50))


async def test_a_plain_shader_opens_on_the_quick_cases_and_its_verdict_says_that_it_is_guessed(shader):
    flags = ["--op", "RMSNormalization", "-k", "x4", "--check-only", "--tuning", "none"]
    async with opened(shader.name, *flags, size=(120, 50)) as user:
        assert {row.case.preset for row in user.store.rows.values()} == {"edge", "default"}
        await user.press("n", "escape", "r")
        await user.press("down", "down")
        await user.until("this verdict rests on what was guessed")


async def test_a_finding_is_shown_at_its_line_and_stays_until_it_is_fixed(console, shader):
    number = edit(shader, READ, STRAY_READ)
    async with console() as user:
        row = user.store.listing.selected
        await user.press("n", "escape", "enter")
        assert row.status == "pass"
        await user.press("x")
        assert "✗ 1 fail" in user.lines[1]
        assert STRAY_READ in user.line_of(f"✗ out-of-bounds rms_norm.wgsl:{number}")
        await user.press("c")
        assert "--sanitize" in user.app.clipboard
        await user.click("✗ out-of-bounds")
        await user.until(f"{number} ✗     {STRAY_READ}")
        assert "out-of-bounds: " in user.lines[user.lines.index(user.line_of(STRAY_READ)) + 1]

        await user.press("2", "enter")
        assert row.status == "fail"
        edit(shader, STRAY_READ, READ)
        await user.press("enter")
        assert "The sanitizer finds nothing, in subgroups of 4, 8, 16, 32, 64, 128." in user.screen
        await user.press("enter")
        assert (row.status, row.result.lanes) == ("pass", ())


async def test_one_key_leads_from_the_worst_element_to_its_trace_which_follows_the_shader(console, shader):
    number = edit(shader, "* weight[i];", "* weight[i] + select(0.0, f32(i), start > 0u && i > 125u);")
    async with console() as user:
        await user.press("n", "escape", "enter", "2")
        first, second, *_ = user.store.listing.selected.result.checks[0].worst
        assert {first.index, second.index} == {(1, 126), (1, 127)}
        await user.press("T")
        assert f"This is invocation {first.index[1] - 64} of workgroup 1" in user.screen
        assert f"The device gave {first.got:.8g}" in user.screen
        await user.press("tab", "G")
        assert f"wrote y{list(first.index)}" in user.screen.partition(f"{number} ▶")[2]
        await user.press("2")
        await user.click(f"{list(second.index)}  ")
        assert f"y{list(second.index)} is " in user.screen

        edit(shader, READ, f"{READ} let spy = start + 5u;")
        await user.press("enter")
        assert "spy = 133" in user.screen
        assert f"y{list(second.index)} is " in user.screen


async def test_the_costs_stand_beside_the_source_and_are_labelled_as_a_model(console, shader):
    number = edit(shader, "* weight[i];", "* weight[(i * 8u) % 128u + i / 16u];")
    edit(shader, "sums[local] = sum;", "sums[local] = sum; _ = sums[local % 2u * 32u];")
    async with console() as user:
        await user.press("n", "escape", "9")
        assert "Press C to model" in user.screen
        await user.press("C")
        assert "Nothing here is measured" in user.line_of(" MODEL ")
        assert re.search(rf"^ [123] rms_norm.wgsl:{number} uses \d\d% of", user.screen, re.MULTILINE)
        assert re.match(r" +1\.5x +100% ", user.line_of("sums[local] = sum;"))
        assert re.match(r" +100% +100% ", user.line_of("sum += src"))


async def test_what_cannot_be_simulated_says_why_and_a_stop_ends_it(console, shader):
    async with console() as user:
        edit(shader, READ, "var sum = 0.0 }")
        await user.press("n", "escape", "enter", "T")
        assert "rms_norm.wgsl:20: expected" in user.screen.partition("8 Trace")[2]
        edit(shader, "var sum = 0.0 }", f"{READ} while (params.cols > 0u) {{ sum += 1.0; }}")
        user.app.action_reload()  # A key's wait could outlast the simulator's step limit.
        await user.until(lambda: user.store.activity == "tracing")
        user.app.action_stop()
        await user.settle()
        assert "Stopped." in user.screen
