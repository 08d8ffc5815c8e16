"""What a user can ask of a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from kconsole._base.errors import InputError, Notice
from kconsole._base.text import show
from kconsole._model.given import GivenCase
from kconsole._model.onnx_model import ModelOptions

Cache: TypeAlias = Literal["cold", "hot"]

LANES = (4, 8, 16, 32, 64, 128)
"""The subgroup sizes that WebGPU allows."""
ALL_DEVICES = "all"
MAX_JOBS = 256


def lanes_of(sanitize: bool, lanes: int | Iterable[int]) -> tuple[int, ...]:
    """The subgroup sizes at which to sanitise. Naming one asks for the sanitizer too."""
    named = tuple(
        dict.fromkeys(lanes if isinstance(lanes, Iterable) and not isinstance(lanes, str) else [lanes])
    )
    for count in named:
        if count not in LANES:
            raise InputError(f"lanes must be one of {', '.join(map(str, LANES))}, not {show(count)}.")
    return named or (LANES if sanitize else ())


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which cases."""

    paths: tuple[Path, ...] = ()
    """Case files, their folders, plain shaders, kernel files and a model."""
    presets: tuple[str, ...] = ()
    """Empty: `all` with the user's own cases, else `smoke`, and with `kernels` also `edge` and `default`."""
    ops: tuple[str, ...] = ()
    pattern: str | None = None
    """Part of a case's name, or a glob. A whole id picks that case."""
    plugins: tuple[Path, ...] = ()
    given: GivenCase | None = None
    """It takes the place of the cases that the plugins bundle."""
    model: ModelOptions | None = None
    """For the model among `paths`."""
    small_probe: bool = False
    """Whether to take only a small set of the probe's cases, as a sanitised run does."""

    @property
    def kernels(self) -> tuple[Path, ...]:
        """The plain shaders and kernel files among `paths`."""
        return tuple(path for path in self.paths if path.name.lower().endswith((".wgsl", ".kernel.toml")))

    @property
    def case_paths(self) -> tuple[Path, ...]:
        """The rest of `paths`. Empty: the cases that the plugins bundle."""
        kernels = self.kernels
        return tuple(path for path in self.paths if path not in kernels)


@dataclass(frozen=True, kw_only=True)
class Target:
    """Which device."""

    adapter: str | None = None
    profile: Literal["baseline"] | None = None
    cluster: str | None = None
    """The address of a Dask scheduler. Empty: the one in Dask's configuration."""
    job: int = 0
    """Jobs take identical GPUs in turn, unless `adapter` ends in the index of one."""


@dataclass(frozen=True, kw_only=True)
class Placement:
    """How a run is spread."""

    jobs: int | None = None
    """The cases under way on each device. None: one, or all that a cluster has threads for."""
    on: tuple[str, ...] = ()
    """Several devices, in the place of the target's: each as `--adapter` takes it, or `all`."""

    def names_devices(self, target: Target) -> bool:
        """Else there is one device, which is known from the start, and its name is empty."""
        return bool(self.on) or target.cluster is not None


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """One layer of tunables. A case's own entry beats its op's, which beats `everywhere`."""

    source: str
    everywhere: Mapping[str, Any] = field(default_factory=dict)
    """For each op that has the tunable. Text is parsed to the tunable's type."""
    ops: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    cases: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    notices: tuple[Notice, ...] = ()
    """What its file holds that was left out."""


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """When timing ends: once the median is stable, or `seconds` are spent."""

    seconds: float = 0.3
    min_samples: int = 9
    max_samples: int = 50
    in_detail: bool = True
    """Whether the ceilings and each pass are timed too."""


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How the cases run."""

    variant: str | None = None
    """A name, or `all` for each legal one."""
    overrides: tuple[Overrides, ...] = ()
    """Laid over the case's tunables in order: `kconsole.toml`, `--set`, the console."""
    sampling: Sampling | None = Sampling()
    """None checks without timing."""
    cache: Cache = "cold"
    timeout: float = 60.0
    tuning: Path | None = None
    """The file of saved tunings to use."""
    save_failures: Path | None = None
    """The folder that takes each shrunk failure of the probe as a case file."""
    own_variants: bool = False
    """Whether the variants of `--plugin` run beside the selector's choice, as a kernel file's always do."""
    lanes: tuple[int, ...] = ()
    """The subgroup sizes at which the sanitizer runs. Empty: it does not."""
    dump: Path | None = None
    """The folder that takes each result's tensors."""
