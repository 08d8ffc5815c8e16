"""Plants a bug in a copy of the built-in shaders, and lets the probe look for it."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from kconsole.kit import _templates as templates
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
    by_path = rf'"{folder.as_posix()}/_kit/\1.wgsl.jinja"'
    for file in folder.rglob("*.jinja"):
        file.write_text(re.sub(r'"kconsole:(\w+)"', by_path, file.read_text()))


def altering(engine, folder, op, variant, *, shaders=None, writes=None, constants=()):
    """Lends the engine a variant `altered`, which is `variant` with other shaders or constants."""
    plugin = Path(shutil.copy(Path(__file__).with_name("altered.py"), folder))
    changes = {"shaders": shaders and str(shaders), "writes": writes, "constants": dict(constants)}
    name = engine.registry.op(op).name
    plugin.with_suffix(".json").write_text(json.dumps({"op": name, "variant": variant, **changes}))
    return engine.borrowed_for(plugin)


def planted(bug, engine, folder):
    """Lends the engine a variant `altered`, which runs edited copies of the shaders."""
    copy_shaders(shaders := folder / "shaders")
    file = shaders / f"{bug.template}.wgsl.jinja"
    text, count = re.subn(bug.old, bug.new, file.read_text())
    assert count, f"{bug.template} has changed: plant {bug.name!r} anew, as {bug.old!r} matches nothing"
    file.write_text(text)
    return altering(engine, folder, bug.op, bug.variant, shaders=shaders, writes=bug.writes)
