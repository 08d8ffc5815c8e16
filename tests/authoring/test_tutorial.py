"""Follows docs/tutorial.md: writes each titled block, applies each diff, and runs each console block."""

import re
import shlex

import pytest

from support.plugin_files import ROOT, edit, shell

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    commands = 0
    for language, title, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text("utf-8")):
        if language == "diff":
            old, new = ("\n".join(re.findall(f"^[{sign}](.*)", text, re.MULTILINE)) for sign in "-+")
            edit(tmp_path / title, old, new)
        elif title:
            (tmp_path / title).write_text(text)
        elif language == "console":
            for command, *shown in (part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]):
                done = shell(shlex.split(command), tmp_path)
                assert done.returncode == any(line.startswith("FAIL") for line in shown), done.stdout
                for line in shown:
                    pattern = r"\s+".join(re.escape(word).replace(r"\.\.\.", ".*") for word in line.split())
                    assert re.search(pattern, done.stdout), f"{line}\nis not in\n{done.stdout}"
                commands += 1
    assert commands == 12
