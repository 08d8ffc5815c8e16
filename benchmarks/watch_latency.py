"""Measures save to verdict under `kconsole --headless --watch`, on the project that `kconsole new` writes.

Each save is one that was never made before, so no cache of compiled shaders helps. The clock stops at the
case's PASS line, which comes after it has been checked and timed.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click

KCONSOLE = [sys.executable, "-c", "from kconsole._cli.main import main; main()"]
TARGET_SECONDS = 2.0
EDITS = {
    "shader": ("vector.wgsl.jinja", "{ return; }", "{ return; } if (i == N_u) { return; }"),
    "Python": ("__init__.py", "alpha: float = 1.0", "alpha: float = N_.0"),
    "case file": ("cases/test.json", '"seed": 1', '"seed": N_'),
}


def wait_for(lines: Iterator[str], text: str) -> str:
    for line in lines:
        if text in line:
            return line
        if line.startswith(("FAIL", "ERROR")):
            break
    raise click.ClickException(f"the watch did not print {text!r}")


@click.command(help=__doc__)
@click.option("--saves", default=10, help="Of each kind of file.")
def main(saves: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([*KCONSOLE, "new", "my-op"], cwd=folder, check=True, capture_output=True)
        words = ["--headless", "--watch", "--plugin", "my-op", "--op", "MyOp", "-k", "f32_256k"]
        with subprocess.Popen([*KCONSOLE, *words], cwd=folder, stdout=subprocess.PIPE, text=True) as watch:
            assert watch.stdout
            try:
                click.echo(wait_for(watch.stdout, " via ").strip())
                wait_for(watch.stdout, "Watching")
                slowest = 0.0
                for kind, (name, old, new) in EDITS.items():
                    file = Path(folder, "my-op/src/kconsole_my_op", name)
                    text, seconds = file.read_text(), []
                    for _ in range(saves):
                        time.sleep(0.3)
                        started = time.perf_counter()
                        file.write_text(
                            text.replace(old, new.replace("N_", str(10**9 + time.time_ns() % 10**9)))
                        )
                        wait_for(watch.stdout, "PASS")
                        seconds.append(time.perf_counter() - started)
                    click.echo(
                        f"{kind:10} median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s"
                    )
                    slowest = max(slowest, *seconds)
            finally:
                watch.terminate()
    if slowest >= TARGET_SECONDS:
        raise click.ClickException(f"a save took {slowest:.2f} s; the target is {TARGET_SECONDS:g} s")


if __name__ == "__main__":
    main()
