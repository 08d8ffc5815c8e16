"""Measures save to verdict under `kconsole --headless --watch`, for a new plugin and for a plain shader.

Each save is one that was never made before, so no cache of compiled shaders helps. The clock stops at the
PASS line of the user's own variant, which comes after it has been checked and timed.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click

KCONSOLE = [sys.executable, "-c", "from kconsole._cli.main import main; main()"]
SHADER = Path(__file__).parents[1] / "examples/plain-shaders/rms_norm.wgsl"
TARGET_SECONDS = 1.0
PACKAGE = "my-op/src/kconsole_my_op"
PLUGIN_EDITS = {
    "template": (f"{PACKAGE}/vector.wgsl.jinja", "{ return; }", "{ return; } if (i == N_u) { return; }"),
    "Python": (f"{PACKAGE}/__init__.py", "alpha: float = 1.0", "alpha: float = N_.0"),
    "case file": (f"{PACKAGE}/cases/test.json", '"seed": 1', '"seed": N_'),
}
KERNEL_EDITS = {
    "plain shader": ("rms_norm.wgsl", "i < params.cols;", "i < min(params.cols, N_u);"),
    "kernel file": ("rms_norm.kernel.toml", '"dim(shapes.x, -1)"', '"min(dim(shapes.x, -1), N_)"'),
}
WATCHES = [
    ("--plugin my-op --op MyOp -k f32_256k", "vector", PLUGIN_EDITS),
    ("rms_norm.wgsl --op RMSNormalization --shape x=256,1024", "rms_norm", KERNEL_EDITS),
]


def wait_for(lines: Iterator[str], *words: str) -> str:
    for line in lines:
        if set(words) <= set(line.split()):
            return line
        if line.startswith(("FAIL", "ERROR")):
            break
    raise click.ClickException(f"the watch did not print {words!r}")


def time_saves(lines: Iterator[str], variant: str, file: Path, old: str, new: str, saves: int) -> list[float]:
    text, seconds = file.read_text(), []
    for _ in range(saves):
        time.sleep(1)
        started = time.perf_counter()
        file.write_text(text.replace(old, new.replace("N_", str(10**9 + time.time_ns() % 10**9))))
        wait_for(lines, "PASS", variant)
        seconds.append(time.perf_counter() - started)
    return seconds


@click.command(help=__doc__)
@click.option("--saves", default=10, help="Of each kind of file.")
def main(saves: int) -> None:
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*KCONSOLE, "new", "my-op"], cwd=folder, check=True, capture_output=True)
        shutil.copy(SHADER, folder)
        for words, variant, edits in WATCHES:
            command = [*KCONSOLE, "--headless", "--watch", *words.split()]
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as watch:
                assert watch.stdout
                try:
                    click.echo(wait_for(watch.stdout, "via").strip())
                    wait_for(watch.stdout, "Watching")
                    for kind, (name, old, new) in edits.items():
                        seconds = time_saves(watch.stdout, variant, Path(folder, name), old, new, saves)
                        median, slowest = statistics.median(seconds), max(slowest, *seconds)
                        click.echo(f"{kind:12} median {median:.2f} s, slowest {max(seconds):.2f} s")
                finally:
                    watch.terminate()
    if slowest >= TARGET_SECONDS:
        raise click.ClickException(f"a save took {slowest:.2f} s; the target is {TARGET_SECONDS:g} s")


if __name__ == "__main__":
    main()
