"""Plans a fast Fourier transform of any length, for DFT and STFT alike."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, UNIT_ROUNDOFF, previous_power_of_two
from kconsole_ops.signal.factors import PRIMES, padded_length, pass_radices, prime_factors, small_radices
from kconsole_wgsl import SHADERS

POINTS = kc.Tunable("POINTS", 8, (4, 8, 16), doc="The complex numbers that an invocation holds.")
TUNABLES = (kc.WORKGROUP_SIZE, POINTS)
LONGEST = 1 << 27
"""The shaders' integer arithmetic on angles holds up to this length."""


@dataclass(frozen=True)
class Transform:
    """Transforms lines of `length` points along the middle axis of a source that is [outer, points, inner].

    Each outer index has `frames` lines, `hop` points apart. A line that the source cuts short ends in zeros.
    """

    source: kc.Tensor
    result: kc.Tensor
    outer: int
    source_points: int
    inner: int
    length: int
    result_points: int
    inverse: bool = False
    hermitian: bool = False
    """If true, the source holds the first half of the spectrum of a real signal."""
    frames: int = 1
    hop: int = 0
    window: kc.Tensor | None = None

    @property
    def flops(self) -> float:
        """This is the customary count, 5 n log2(n) for each line, whatever the method."""
        return 5 * self.outer * self.frames * self.inner * self.length * math.log2(self.length)


@dataclass(frozen=True)
class End:
    """This is what the first pass reads or the last one writes. By default it is whole complex lines."""

    bindings: Mapping[str, kc.Binding]
    uniforms: Mapping[str, float] = field(default_factory=dict)
    hermitian: bool = False


def spectrum_error(spectrum: kc.Array, axis: int) -> kc.Array:
    """Return how far each point of a line may be off. Roundings scale with the line's largest magnitude."""
    length = max(spectrum.shape[axis], 1)
    largest = np.nan_to_num(np.abs(spectrum), posinf=0).max(axis, keepdims=True, initial=0)
    return np.asarray((8 + 2 * math.log2(length)) * UNIT_ROUNDOFF * largest + length * SMALLEST_NORMAL)[
        ..., None
    ]


def as_complex(pairs: kc.Array) -> kc.Array:
    """Read a last axis of one real number, or of a real and an imaginary part."""
    return pairs[..., 0] + 1j * pairs[..., 1] if pairs.shape[-1] == 2 else pairs[..., 0]


def as_pairs(values: kc.Array) -> kc.Array:
    return np.stack([values.real, values.imag], -1)


def _complex_scratch(name: str, points: int) -> kc.Tensor:
    return kc.Tensor(f"{name}{points}", "float32", (points, 2))


def _roots(points: int) -> kc.Array:
    """Return the cosine and sine of each multiple of a turn over `points`."""
    return as_pairs(np.exp(2j * np.pi * np.arange(points) / points))


def _stockham(
    problem: kc.Problem[Any],
    outer: int,
    points: int,
    inner: int,
    ends: tuple[End, End],
    scratch: str = "half",
) -> Iterator[kc.Pass]:
    """Transform lines whose length has only small factors."""
    size = problem.tunables["WORKGROUP_SIZE"]
    room = previous_power_of_two(problem.device.limits["maxComputeWorkgroupStorageSize"] // 8)
    tile = min(size * problem.tunables["POINTS"], room)
    radices, done = pass_radices(points, tile), 1
    halves = [_complex_scratch(f"{scratch}_{side}", outer * points * inner) for side in "ab"]
    whole = {"length": points, "given": points, "source_points": points, "result_points": points}
    plain = {
        "frames": 1,
        "hop": 0,
        "source_sign": 1.0,
        "value_sign": 1.0,
        "real_scale": 1.0,
        "imaginary_scale": 1.0,
    }
    for n, radix in enumerate(radices):
        source = End({"source": kc.read(halves[(n - 1) % 2], 2)}) if n else ends[0]
        result = End({"result": kc.write(halves[n % 2], 2)}) if n < len(radices) - 1 else ends[1]
        small, lines = small_radices(radix), outer * inner * points // radix
        roots = kc.table(_roots(radix) * (1, -1), "float32")
        sizes = {"inner": inner, "lines": lines, "apart": points // radix, "done": done}
        yield kc.Pass(
            SHADERS / "signal" / "stockham.wgsl.jinja",
            bindings={**source.bindings, "roots": kc.read(roots, 2), **result.bindings},
            workgroups=kc.ceil_div(lines, tile // radix),
            workgroup_size=size,
            uniforms={**whole, **plain, **sizes, **source.uniforms, **result.uniforms},
            constants={
                "radix": radix,
                "lines": tile // radix,
                "radices": small,
                "spans": list(itertools.accumulate(small, operator.mul, initial=1)),
                "butterflies": {each: _roots(each).tolist() for each in small},
                "twiddled": n > 0,
                "loads_across": inner > 1 or radix < points,
                "stores_across": inner > 1 or n > 0,
                "hermitian": source.hermitian,
            },
            iterations=2 * tile // size + 2,
            zero_workgroup_memory=False,
        )
        done *= radix


def _windows(problem: kc.Problem[Any], job: Transform, points: int) -> Iterator[tuple[int, End, End]]:
    """Yield the size and ends of each part of the outer axis whose ports and lines of `points` fit."""
    lines = _complex_scratch("lines", job.outer * job.frames * points * job.inner)
    scale = 1 / job.length if job.inverse else 1.0
    sign = -1.0 if job.inverse else 1.0
    reading = {
        "length": job.length,
        "given": min(job.source_points, job.length),
        "source_points": job.source_points,
        "frames": job.frames,
        "hop": job.hop,
        "source_sign": sign,
    }
    writing = {"result_points": job.result_points, "real_scale": scale, "imaginary_scale": sign * scale}
    for run in problem.windows(job.outer, job.source, job.result, lines):
        source, result = (
            range(run.start * t.size // job.outer, run.stop * t.size // job.outer)
            for t in (job.source, job.result)
        )
        reads = {"source": kc.read(job.source, job.source.shape[-1], source)}
        if job.window:
            reads["window"] = kc.read(job.window)
        writes = {"result": kc.write(job.result, job.result.shape[-1], result)}
        yield len(run) * job.frames, End(reads, reading, job.hermitian), End(writes, writing)


def _mixed_radix(problem: kc.Problem[Any], job: Transform) -> kc.Answer:
    if prime_factors(job.length) is None:
        return kc.Wrong(f"the length {job.length:,} has a prime factor above {PRIMES[0]}")
    passes: list[kc.Pass] = []
    for outer, source, result in _windows(problem, job, job.length):
        passes += _stockham(problem, outer, job.length, job.inner, (source, result))
    return passes


def _bluestein(problem: kc.Problem[Any], job: Transform) -> kc.Answer:
    """The transform is chirp * ((chirp * x) convolved with the chirp's conjugate).

    The convolution's inverse transform is a forward one of the conjugate, so it gives the conjugate result.
    """
    points, size = padded_length(2 * job.length - 1), problem.tunables["WORKGROUP_SIZE"]
    chirp, response = _complex_scratch("chirp", points), _complex_scratch("response", points)
    preparation = [
        kc.Pass(
            SHADERS / "signal" / "chirp.wgsl.jinja",
            bindings={"chirp": kc.write(chirp, 2)},
            workgroups=kc.ceil_div(points, size),
            workgroup_size=size,
            uniforms={"points": points, "length": job.length},
            iterations=16,
        ),
    ]
    conjugate = End({"source": kc.read(chirp, 2)}, {"source_sign": -1.0})
    preparation += _stockham(
        problem, 1, points, 1, (conjugate, End({"result": kc.write(response, 2)})), "filter"
    )
    passes = [replace(one, prepare=True) for one in preparation]
    for outer, source, result in _windows(problem, job, points):
        product = _complex_scratch("product", outer * points * job.inner)
        filtered = End(
            {"result": kc.write(product, 2), "after": kc.read(response, 2)},
            {"real_scale": 1 / points, "imaginary_scale": -1 / points},
        )
        source = replace(source, bindings={**source.bindings, "before": kc.read(chirp, 2)})
        result = End({**result.bindings, "after": kc.read(chirp, 2)}, {**result.uniforms, "value_sign": -1.0})
        passes += _stockham(problem, outer, points, job.inner, (source, filtered))
        passes += _stockham(problem, outer, points, job.inner, (End({"source": kc.read(product, 2)}), result))
    return passes


def variants(describe: Callable[[kc.Call[Any]], Transform]) -> list[kc.Variant]:
    """Return the selector of an op whose call `describe` turns into a transform."""

    def answer(
        problem: kc.Problem[Any], method: Callable[[kc.Problem[Any], Transform], kc.Answer]
    ) -> kc.Answer:
        job = describe(problem)
        return method(problem, job) if job.length <= LONGEST else kc.Wrong(f"the length is above {LONGEST:,}")

    def mixed_radix(problem: kc.Problem[Any]) -> kc.Answer:
        """Transforms a length with small factors by Stockham's method, in one pass if a line fits a tile."""
        return answer(problem, _mixed_radix)

    def bluestein(problem: kc.Problem[Any]) -> kc.Answer:
        """Transforms any length as a convolution with a chirp, by two transforms of twice the length."""
        return answer(problem, _bluestein)

    return [mixed_radix, bluestein]
