"""Plants a bug in a copy of the built-in shaders, and lets the probe look for it."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import kconsole as kc
from kconsole._kit import templates
from kconsole._load.plugins.variants import variant_name
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Bug:
    name: str
    op: str
    variant: str
    template: str
    """It lies under the shaders' folder, or under `_kit/` in the kit, and is named without `.wgsl.jinja`."""
    old: str
    """A regular expression. Each match is replaced."""
    new: str
    patterns: tuple[str, ...] = ()
    """What the failure must be called."""
    among: str = "float32-*"
    """The names of the probe's cases to try. Narrowing them only saves time."""
    least: int = 0
    """Likewise, the fewest elements."""
    bundled: bool = False
    """It stays within the default tolerance, so it takes the op's bundled tests, which pin values."""
    writes: str | None = None
    """An input that the buggy kernel binds for writing."""


def copy_shaders(folder):
    """Copy the families' templates and the kit's, and make each copy name the kit's copies by their paths."""
    shutil.copytree(SHADERS, folder, ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    shutil.copytree(templates.FOLDER, folder / "_kit")
    by_path = rf'"{folder.as_posix()}/\1 ~ ".wgsl.jinja"'
    for file in folder.rglob("*.jinja"):
        file.write_text(re.sub(r'"kconsole:([\w/]+"(?: ~ \w+)?)', by_path, file.read_text()))


def plant(bug, op, folder):
    """The op with one variant, which runs edited copies of its shaders."""
    copy_shaders(folder)
    file = folder / f"{bug.template}.wgsl.jinja"
    text, count = re.subn(bug.old, bug.new, file.read_text())
    assert count, f"{bug.template} has changed: plant {bug.name!r} anew, as {bug.old!r} matches nothing"
    file.write_text(text)
    (original,) = only(op, bug.variant).variants

    def moved(step):
        bindings = {n: replace(b, access="write") if n == bug.writes else b for n, b in step.bindings.items()}
        return replace(step, template=folder / Path(step.template).relative_to(SHADERS), bindings=bindings)

    def variant(problem):
        answer = original(problem)
        if isinstance(answer, kc.Wrong):
            return answer
        return [moved(step) for step in (answer.passes if isinstance(answer, kc.Slow) else answer)]

    variant.__name__ = bug.variant
    return replace(op, variants=[variant])


def only(op, name):
    variants = [variant for variant in op.variants if variant_name(variant) == name]
    assert variants, f"{op.name} no longer has the variant {name}"
    return replace(op, variants=variants)
