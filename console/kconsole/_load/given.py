"""Reads a case without a file from the words that users type, and writes it back as such."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from kconsole._base.errors import InputError
from kconsole._base.text import show
from kconsole._load.cases.ports import MAX_EXTENT, MAX_TENSOR_BYTES
from kconsole._model.given import GivenCase
from kconsole._model.onnx_model import SUFFIX, ModelOptions
from kconsole._model.options import Selection

T = TypeVar("T")

_WHOLE = re.compile(r"([0-9][0-9_]{0,18})(?:\s*(?:\^|\*\*)\s*([0-9]{1,2}))?")
_EXTENT = "(?:[0-9]+|[A-Z]+)"
_TIMES = re.compile(rf"{_EXTENT}(?:\s*[x\u00d7]\s*{_EXTENT})+")
_LARGEST = 2**53
_MAX_ITEMS = 10_000


def _whole(text: str) -> int | None:
    """A count, or a power such as `2^10`."""
    found = _WHOLE.fullmatch(text)
    return int(found[1].replace("_", "")) ** int(found[2] or 1) if found else None


def _items(text: str) -> list[str]:
    """Split at the commas outside brackets. Brackets around all of it, and a last comma, are dropped."""
    text = text.strip()
    if text[:1] + text[-1:] == "[]" or re.fullmatch(r"\([^()]*\)", text):
        text = text[1:-1]
    items, depth, start = [], 0, 0
    for at, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            items.append(text[start:at].strip())
            start = at + 1
    return [*items, last] if (last := text[start:].strip()) else items


def parse_shape(text: str) -> tuple[int | str, ...]:
    """`4096,N`, `[4096, N]` or `4096xN`. Nothing at all is a scalar."""
    items = re.findall(_EXTENT, text) if _TIMES.fullmatch(text.strip()) else _items(text)
    if not all(items):
        raise InputError("an extent is missing between two commas.")
    return tuple(item if (extent := _whole(item)) is None else extent for item in items)


def parse_sweep(text: str) -> tuple[int, ...]:
    """`256,1024,4096`, in which `2^10..2^24` stands for the values that doubling reaches."""
    values: list[int] = []
    for item in _items(text) or [""]:
        if re.fullmatch("-[0-9]{1,15}", item):  # Such as an axis.
            values.append(int(item))
            continue
        ends = [_whole(end.strip()) for end in item.split("..")]
        first, last = ends[0], ends[-1]
        if first is None or last is None or len(ends) > 2:
            raise InputError(f"{show(item)} is neither a whole number nor a range such as 2^10..2^24.")
        if last > _LARGEST:
            raise InputError(f"{show(item)} is past the limit of 2^53.")
        if len(ends) == 2 and not 0 < first <= last:
            raise InputError(f"{show(item)} must start above 0 and go up, since a range doubles.")
        values += [first << step for step in range((last // first).bit_length())] if first else [0]
    return tuple(dict.fromkeys(values))


def assignments(flag: str, items: Iterable[str], example: str, parse: Callable[[str], T]) -> dict[str, T]:
    """The `NAME=VALUE` words of a repeatable flag. Of two for one name, the last counts."""
    values = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        with _blaming(f"{flag} {show(item)}"):
            if not (name and equals):
                raise InputError(f"write {example}.")
            values[name] = parse(value)
    return values


def from_flags(flags: Mapping[str, Iterable[str]]) -> GivenCase | None:
    """The case that `shape`, `dtype`, `attr`, `input` and `sweep` give, if any of them is there."""
    shapes, dtypes, attrs, inputs, sweeps = words = [
        tuple(flags.get(name, ())) for name in ("shape", "dtype", "attr", "input", "sweep")
    ]
    if not any(words):
        return None
    return GivenCase(
        shapes=assignments("--shape", shapes, "PORT=EXTENTS, as in x=4096,768", parse_shape),
        dtype=next((word.strip() for word in reversed(dtypes) if "=" not in word), None),
        dtypes=assignments("--dtype", (word for word in dtypes if "=" in word), "[PORT=]DTYPE", str),
        attrs=assignments("--attr", attrs, "NAME=VALUE, as in axis=-1", str),
        inputs=assignments("--input", inputs, "PORT=FILE, as in x=x.npy", _path),
        sweeps=assignments("--sweep", sweeps, "NAME=VALUES, as in N=256,1024 or N=2^10..2^24", parse_sweep),
    )


def from_arguments(shape: Any, dtype: Any, attr: Any, input: Any, sweep: Any) -> GivenCase | None:
    """As `from_flags`, of the arguments of `kconsole.run`."""
    by_port = isinstance(dtype, Mapping)
    with _blaming("dtype"):
        common = None if by_port or dtype is None else _dtype_name(dtype)
    given = GivenCase(
        shapes=_table("shape", shape, lambda value: parse_shape(_as_typed(value))),
        dtype=common,
        dtypes=_table("dtype", dtype if by_port else None, _dtype_name),
        attrs=_table("attr", attr, lambda value: json.loads(json.dumps(value, default=_listed))),
        inputs=_table("input", input, _file_or_array),
        sweeps=_table("sweep", sweep, lambda value: parse_sweep(_as_typed(value))),
    )
    return given if any(vars(given).values()) else None


def with_model(selection: Selection, dims: Mapping[str, Any] | None, fuse: bool, float16: bool) -> Selection:
    """Where one of the paths is a model, the inputs of the given case are the model's."""
    named = (path for path in dict.fromkeys(selection.paths) if path.suffix.lower() == SUFFIX)
    models = [path for path in named if not os.path.isdir(path)]  # noqa: PTH112  # Path.is_dir can raise.
    if len(models) > 1:
        raise InputError(f"{models[1]}: a run takes one model.", "`kconsole cases` writes each as a folder.")
    if models:
        return replace(
            selection, given=None, model=model_options(models[0], selection.given, dims, fuse, float16)
        )
    for flag, value in (("--dim", dims), ("--fuse", fuse), ("--float16", float16)):
        if value:
            raise InputError(f"{flag} is for a model, and no PATH ends in {SUFFIX}.")
    return selection


def model_options(
    path: Path, given: GivenCase | None, dims: Mapping[str, Any] | None, fuse: bool, float16: bool
) -> ModelOptions:
    given = given or GivenCase()
    if given.shapes or given.dtype or given.dtypes or given.attrs or given.sweeps:
        remedy = "A model takes --dim for its extents, --input for its inputs, and --float16."
        raise InputError(
            f"{path}: --shape, --dtype, --attr and --sweep are for a case without a file.", remedy
        )
    extents = _table("--dim", dims, _extent)
    return ModelOptions(path=path, dims=extents, inputs=given.inputs, fuse=fuse, float16=float16)


def _extent(value: Any) -> int:
    if (extent := _whole(str(value))) is None or extent > MAX_EXTENT:
        raise InputError(f"{show(value)} is not a whole number from 0 to {MAX_EXTENT}.")
    return extent


def model_flags(model: ModelOptions) -> list[str]:
    dims = [word for name, extent in model.dims.items() for word in ("--dim", f"{name}={extent}")]
    return (
        dims
        + to_flags(GivenCase(inputs=model.inputs))
        + ["--fuse"] * model.fuse
        + ["--float16"] * model.float16
    )


def _table(argument: str, table: Any, convert: Callable[[Any], T]) -> dict[str, T]:
    if not isinstance(table, Mapping | None):
        raise InputError(f"{argument} must be a mapping of names to values, not {show(table)}.")
    values = {}
    for name, value in (table or {}).items():
        with _blaming(f"{argument}[{show(name)}]"):
            values[str(name)] = convert(value)
    return values


@contextlib.contextmanager
def _blaming(where: str) -> Iterator[None]:
    try:
        yield
    except (InputError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{where}: {error}") from None


def _as_typed(value: Any) -> str:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    items = list(itertools.islice(value, _MAX_ITEMS + 1)) if several else [value]
    if len(items) > _MAX_ITEMS:
        raise InputError(f"it has more than the limit of {_MAX_ITEMS:,} values.")
    return ",".join(map(str, items))


def _listed(value: Any) -> Any:
    if not isinstance(value, np.generic | np.ndarray):
        raise InputError(f"{show(value)} is not a number, a text or a list of them.")
    return value.tolist()


def _file_or_array(value: Any) -> Any:
    """An array that no dtype brings within the limit is refused before it is copied to a worker."""
    if isinstance(value, str | PathLike):
        return Path(value)
    array = np.asarray(value)
    if array.size * (2 if array.dtype.kind == "f" else 1) > MAX_TENSOR_BYTES:
        raise InputError(f"{list(array.shape)} is past the limit of {MAX_TENSOR_BYTES >> 30} GiB a tensor.")
    return array


def _dtype_name(dtype: Any) -> str:
    return dtype if isinstance(dtype, str) else np.dtype(dtype).name


def _path(text: str) -> Path:
    """A shell leaves the `~` of `x=~/x.npy` alone."""
    try:
        return Path(text).expanduser()
    except RuntimeError:
        return Path(text)


def to_flags(given: GivenCase) -> list[str]:
    """The words that `from_flags` reads back. An array stands as the file that `--dump` would give it."""
    values = {
        "--shape": {port: ",".join(map(str, shape)) for port, shape in given.shapes.items()},
        "--dtype": given.dtypes,
        "--attr": {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in given.attrs.items()
        },
        "--input": {port: v if isinstance(v, Path) else f"{port}.npy" for port, v in given.inputs.items()},
        "--sweep": {name: ",".join(map(str, sweep)) for name, sweep in given.sweeps.items()},
    }
    named = [word for flag, pairs in values.items() for k, v in pairs.items() for word in (flag, f"{k}={v}")]
    return [*named, "--dtype", given.dtype] if given.dtype else named
