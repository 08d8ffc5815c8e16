"""Writes the result file. docs/command-line.md describes it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kconsole._base.errors import Notice
from kconsole._base.files import to_json, write_atomic
from kconsole._features.model.profile import summed, total_us
from kconsole._model.adapter import Adapter
from kconsole._model.options import RunOptions, Target
from kconsole._model.results import Result

FORMAT = 1


def describe_adapter(adapter: Adapter) -> dict[str, Any]:
    return {
        "name": adapter.name,
        "backend": adapter.backend,
        "type": adapter.type,
        "driver": adapter.driver,
        "index": adapter.index,
        "software": adapter.software,
        "features": sorted(adapter.device.features),
        "limits": dict(adapter.device.limits),
        "subgroup_matrices": [asdict(matrix) for matrix in adapter.device.subgroup_matrices],
        "language_features": sorted(adapter.device.language_features),
    }


def _describe(result: Result) -> dict[str, Any]:
    timing, copy = result.timing, result.copy
    checks = ("port", "inputs", "wrong", "tolerance", "max_error", "max_ulps", "max_share")
    return {
        **{
            key: getattr(result, key) for key in ("id", "op", "name", "preset", "status", "reason", "variant")
        },
        "tunables": dict(result.tunables),
        "tuned": result.tuned,
        "time_us": result.time_us,
        "samples_us": timing.samples_us if timing else [],
        **{key: getattr(timing, key, None) for key in ("noise", "batch", "copies", "clock")},
        "bytes": result.bytes,
        "gbps": result.gbps,
        "gflops": result.gflops,
        "copy_us": copy.median_us if copy else None,
        "copy_samples_us": copy.samples_us if copy else [],
        "of_copy": result.of_copy,
        "flops": result.flops,
        "arithmetic_us": result.arithmetic.median_us if result.arithmetic else None,
        **{
            key: getattr(result, key)
            for key in ("of_arithmetic", "bound", "of_ceiling", "prepare_us", "cause")
        },
        "against": result.against,
        "speedup": result.speedup,
        "passes": result.passes,
        "checks": [{key: getattr(check, key) for key in checks} for check in result.checks],
        "patterns": result.patterns,
        "dump": result.dump and str(result.dump),
        "warnings": result.warnings,
        "findings": result.findings,
        "lanes": result.lanes,
        "reproduce": result.reproduce,
        "gpu": result.gpu,
        "machine": result.machine,
    }


def _in_model(results: Sequence[Result]) -> Iterator[dict[str, Any]]:
    """The further keys of each result. Only those that the sum counts have a share."""
    chosen = summed(results)
    whole = sum(map(total_us, chosen.values()))
    for result in results:
        counts = chosen.get(result.id) is result and result.time_us
        share = total_us(result) / whole if counts else None
        yield {"count": result.count, "share": share, "nodes": result.nodes} if result.nodes else {}


def write_results(
    path: Path,
    adapter: Adapter | None,
    target: Target,
    options: RunOptions,
    results: Iterable[Result],
    notices: Iterable[Notice] = (),
    interrupted: bool = False,
) -> None:
    results = list(results)
    document = {
        "format": FORMAT,
        "cache": options.cache,
        "profile": target.profile,
        "device": describe_adapter(adapter) if adapter else None,
        "interrupted": interrupted,
        "notices": [{"kind": notice.kind, "message": notice.message} for notice in notices],
        "results": [_describe(r) | more for r, more in zip(results, _in_model(results), strict=True)],
    }
    write_atomic(path, to_json(document))
