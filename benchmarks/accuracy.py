"""Measure the worst error of each unary op: over every float16 value, and a dense sweep of float32.

python benchmarks/accuracy.py [--adapter TEXT] [--op NAME]... [--points N] [--save [FILE]]

An error is the distance from the unrounded float64 reference in ULP, so correct rounding scores 0.5. A wrong
NaN, infinity or sign scores infinity. Zero may stand for a subnormal float32 result. The exit status is 1
if an op passes its default tolerance.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

import kconsole as kc
from kconsole._base.errors import NoAdapter
from kconsole._base.files import write_atomic
from kconsole._model.options import Target
from kconsole._plan.selector import Selector, winner
from kconsole._worker.device.adapters import open_backend
from kconsole._worker.device.interface import Backend
from kconsole_ops.unary import kconsole_family

FIGURES = Path(__file__).with_name("accuracy.json")
CHUNK = 1 << 20


@dataclass(frozen=True)
class Worst:
    ulps: float
    bound: float
    x: float
    got: float
    want: float
    attrs: Mapping[str, Any]

    @property
    def passes(self) -> bool:
        return self.ulps <= self.bound

    def __str__(self) -> str:
        where = f"at {self.x:.9g}: {self.got:.9g} for {self.want:.9g} {self.attrs or ''}"
        return f"{self.ulps:7.2f} {'' if self.passes else 'FAIL'} {where if self.ulps else ''}"


def float_ops() -> list[kc.Op]:
    return [op for op in kconsole_family().ops if "float32" in op.inputs[0].dtypes]


def arguments(op: kc.Op, dtype: str, points: int) -> Iterator[kc.Array]:
    """All of float16. In float32: the neighbours of the op's special values, `points` bit patterns at even
    steps, and as many again with magnitudes from 2^-7 to 2^7, where the functions bend.
    """
    if dtype == "float16":
        yield np.arange(1 << 16, dtype=np.uint16).view(np.float16)
        return
    specials = np.abs(np.array([*op.inputs[0].specials, 2.0**-126], np.float32)).view(np.uint32)
    near = (specials[:, None] + np.arange(-256, 257)).astype(np.uint32).reshape(-1)
    yield np.concatenate([near, near ^ 0x80000000]).view(np.float32)
    for start in range(0, points, CHUNK):
        index = np.arange(start, min(start + CHUNK, points), dtype=np.uint32)
        yield (index * ((1 << 32) // points | 1)).view(np.float32)
        yield ((120 << 23) + index * ((14 << 23) // points | 1) | index << 31).view(np.float32)


def run(backend: Backend, op: kc.Op, call: kc.Call[Any], x: kc.Array) -> kc.Array:
    """The output of the variant that the selector picks."""
    choices = Selector(backend.adapter, lambda _: op).choose(
        op, call, {t.name: t.default for t in op.tunables}
    )
    best = winner(choices)
    if best is None or best.plan is None:
        raise click.ClickException(f"{op.name} cannot run: {choices[0].reason}")
    (y,) = call.outputs.values()
    program = backend.load(best.plan)
    try:
        program.write(op.inputs[0].name, 0, x.tobytes())
        program.run()
        return np.frombuffer(program.read(y.name, 0, y.nbytes), "uint32" if y.dtype == "bool" else y.dtype)
    finally:
        program.release()


def errors(x: kc.Array, got: kc.Array, want: kc.Array, tolerance: kc.Tolerance) -> kc.Array:
    if want.dtype == bool:
        return np.where(got == want, 0, math.inf)
    info = np.finfo(got.dtype)
    least = float(info.smallest_normal)
    ulp = np.ldexp(float(info.eps), np.frexp(np.maximum(np.abs(want), least))[1] - 1)
    distance = np.abs(got - want)
    ulps: kc.Array = distance / ulp
    if got.dtype == np.float32:
        ulps[(got == 0) & (np.abs(want) < least + tolerance.ulps * ulp)] = 0
        ulps[(np.abs(x) < least) & (distance <= tolerance.absolute)] = 0
    rounded = want.astype(got.dtype)
    ends = ~np.isfinite(rounded) | ~np.isfinite(got)
    ulps[ends] = np.where(got[ends] == rounded[ends], 0, math.inf)
    ulps[np.signbit(got) != np.signbit(want)] = math.inf
    ulps[np.isnan(got) & np.isnan(want)] = 0
    return ulps


def worst_of(backend: Backend, op: kc.Op, x: kc.Array, attrs: Mapping[str, Any]) -> Worst:
    source, result = op.inputs[0], op.outputs[0]
    dtype = x.dtype.name
    call = kc.Call(
        {source.name: kc.Tensor(source.name, dtype, x.shape)},
        {result.name: kc.Tensor(result.name, dtype if result.like else "bool", x.shape)},
        op.attrs(**attrs),
    )
    got = run(backend, op, call, x)
    with np.errstate(all="ignore"):
        inputs = {source.name: x.astype(np.float64)}
        want = op.reference(inputs, call.attrs)[result.name]
        tolerance = (op.tolerance(call, inputs) if op.tolerance else {}).get(result.name, kc.Tolerance())
        ulps = errors(x, got, want, tolerance)
    at = int(ulps.argmax())
    return Worst(float(ulps[at]), tolerance.ulps, float(x[at]), float(got[at]), float(want[at]), attrs)


def measure(
    backend: Backend, op: kc.Op, dtype: str, points: int, attrs: Iterable[Mapping[str, Any]] = ()
) -> Worst:
    """The worst under each of `attrs`: by default, those of the op's examples."""
    attrs = list(attrs) or [example.attrs for example in (op.examples(1) if op.examples else ())]
    found = (worst_of(backend, op, x, each) for x in arguments(op, dtype, points) for each in attrs)
    return max(found, key=lambda worst: worst.ulps)


def save(path: Path, backend: Backend, points: int, figures: Mapping[str, list[float]]) -> None:
    """Replace these ops' figures for this adapter, and keep the rest."""
    adapters = json.loads(path.read_text()) if path.exists() else {}
    entry = adapters.get(backend.adapter.label, {})
    kept = entry["ulps"] if entry.get("points") == points else {}
    ulps = dict(sorted({**kept, **figures}.items()))
    adapters[backend.adapter.label] = {"driver": backend.adapter.driver, "points": points, "ulps": ulps}
    lines = ",\n".join(f"{json.dumps(label)}: {json.dumps(entry)}" for label, entry in adapters.items())
    write_atomic(path, "{\n" + lines + "\n}\n")


@click.command(help=__doc__)
@click.option("--adapter", help="Part of an adapter's name, or chromium.")
@click.option(
    "--op", "names", multiple=True, type=click.Choice([op.name.split(".")[-1] for op in float_ops()])
)
@click.option("--points", default=1 << 22, type=click.IntRange(1, 1 << 26), show_default=True)
@click.option("--save", "path", type=Path, is_flag=False, flag_value=FIGURES, help="Store the figures.")
def main(adapter: str | None, names: tuple[str, ...], points: int, path: Path | None) -> None:
    figures, failed = {}, False
    try:
        backend = open_backend(Target(adapter=adapter))
    except NoAdapter as error:
        raise click.ClickException(str(error)) from error
    click.echo(backend.adapter.label)
    for op in float_ops():
        name = op.name.split(".")[-1]
        if names and name not in names:
            continue
        worsts = [measure(backend, op, dtype, points) for dtype in kc.FLOATS]
        for dtype, worst in zip(kc.FLOATS, worsts, strict=True):
            click.echo(f"{name:16}{dtype} {worst}".rstrip())
        figures[name] = [float(np.ceil(round(worst.ulps * 100, 3)) / 100) for worst in worsts]
        failed |= not all(worst.passes for worst in worsts)
    if path:
        save(path, backend, points, figures)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
