"""A value for each of a model's inputs: the user's, or one that is drawn so that the model runs."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from kconsole._api.tensor import Array, Shape
from kconsole._base.errors import InputError, Invalid
from kconsole._base.text import hint, printable, show
from kconsole._load.cases.npy import open_npy, real_numbers, require_fit
from kconsole._load.cases.ports import MAX_TENSOR_BYTES
from kconsole._model.onnx_model import ModelOptions

_PASS_THROUGH = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_TABLES = {"Gather": {1: 0}, "GatherBlockQuantized": {1: 0}, "EmbedLayerNormalization": {0: 2}}
"""For each op that looks ids up: the position of the ids, and that of their table."""


def graph_inputs(graph: onnx.GraphProto, options: ModelOptions) -> tuple[dict[str, Array], dict[str, int]]:
    """The inputs, and the value of each symbolic extent. Raises `InputError`."""
    weights = {tensor.name for tensor in graph.initializer}
    wanted = {v.name: v for v in graph.input if v.name not in weights or v.name in options.inputs}
    names = list(dict.fromkeys(n for v in wanted.values() for n in _extents(v) or () if isinstance(n, str)))
    terms = list(dict.fromkeys(term for name in names for term in _terms(name) if not term.isdecimal()))
    for name in (name for name in options.dims if name not in (*names, *terms)):
        raise InputError(f"--dim: {options.path} has no extent {show(name)}.{hint(name, terms, 'extents')}")
    for name in (name for name in options.inputs if name not in wanted):
        raise InputError(f"--input: {options.path} has no input {show(name)}.{hint(name, wanted, 'inputs')}")

    dims = dict(options.dims)
    values = {name: _given(wanted[name], source, dims) for name, source in options.inputs.items()}
    shapes = _shapes([value for name, value in wanted.items() if name not in values], dims, options.path)
    known = {**{name: array.shape for name, array in values.items()}, **shapes}
    for name in shapes:
        values[name] = _drawn(graph, name, _dtype(wanted[name]), known)
    return values, {name: extent for name in names if (extent := _extent(name, dims)) is not None}


def _extents(value: onnx.ValueInfoProto) -> list[int | str] | None:
    """An extent without a name is called after its input and axis, as in `x:0`. None: the rank is unknown."""
    if not value.type.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or f"{value.name}:{axis}"
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
    ]


def _terms(name: str) -> list[str]:
    """Exporters write sums, such as `past_sequence_length + 1`."""
    return [term.strip() for term in name.split("+")]


def _extent(name: str, dims: Mapping[str, int]) -> int | None:
    if name in dims:
        return dims[name]
    if all(term in dims or term.isdecimal() for term in _terms(name)):
        return sum(dims[term] if term in dims else int(term) for term in _terms(name))
    return None


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[np.generic]:
    kind = value.type.tensor_type.elem_type
    if kind == onnx.TensorProto.STRING or kind not in onnx.helper.get_all_tensor_dtypes():
        raise InputError(
            f"The model's input {show(value.name)} is not a tensor of numbers, and cannot be made."
        )
    return onnx.helper.tensor_dtype_to_np_dtype(kind)


def _given(value: onnx.ValueInfoProto, source: Path | Array, dims: dict[str, int]) -> Array:
    """Its shape gives values to the extents that have none."""
    where, dtype, extents = f"--input {printable(value.name)}", _dtype(value), _extents(value)
    try:
        array = open_npy(source, where) if isinstance(source, Path) else real_numbers(source, where)
        if dtype.kind in "iub":
            require_fit(array, dtype.name, where)
    except Invalid as fault:
        raise InputError(str(fault)) from None
    if extents is not None:
        for extent, length in zip(extents, array.shape, strict=False):
            if isinstance(extent, str) and _extent(extent, dims) is None:
                dims[extent] = length
        shape = [n if isinstance(n, int) else _extent(n, dims) for n in extents]
        if shape != list(array.shape):
            named = (
                f"{n}={m}" if m is not None and n != m else str(n)
                for n, m in zip(extents, shape, strict=True)
            )
            raise InputError(
                f"{where}: has the shape {list(array.shape)}, and must have [{', '.join(named)}]."
            )
    with np.errstate(over="ignore"):
        return array.astype(dtype, order="C")


def _shapes(values: Sequence[onnx.ValueInfoProto], dims: Mapping[str, int], path: Path) -> dict[str, Shape]:
    shapes, missing = {}, dict[str, None]()
    for value in values:
        dtype = _dtype(value)
        if (extents := _extents(value)) is None:
            raise InputError(
                f"{path}: the input {show(value.name)} has no stated shape.", "Give it with --input."
            )
        for name in (n for n in extents if isinstance(n, str) and _extent(n, dims) is None):
            missing |= {term: None for term in _terms(name) if term not in dims and not term.isdecimal()}
        shape = shapes[value.name] = tuple(
            n if isinstance(n, int) else _extent(n, dims) or 0 for n in extents
        )
        if np.prod(shape, dtype=np.float64) * dtype.itemsize > MAX_TENSOR_BYTES:
            limit = f"is past the limit of {MAX_TENSOR_BYTES >> 30} GiB a tensor."
            raise InputError(f"{path}: the input {show(value.name)}, of shape {list(shape)}, {limit}")
    if missing:
        words = (f"{name}=N" if re.fullmatch(r"[\w.:]+", name) else repr(f"{name}=N") for name in missing)
        remedy = f"Add {' '.join(f'--dim {word}' for word in words)}, or give the inputs with --input."
        raise InputError(f"{path}: these extents of its inputs need a value: {', '.join(missing)}.", remedy)
    return shapes


def _drawn(
    graph: onnx.GraphProto, name: str, dtype: np.dtype[np.generic], shapes: Mapping[str, Shape]
) -> Array:
    """Masks, positions and lengths are known by their names, and describe sequences without padding."""
    shape, word = shapes[name], name.lower()
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    masks = [each[-1] for other, each in shapes.items() if "mask" in other.lower() and each]
    length = next((each[1] for each in shapes.values() if len(each) > 1), 1)
    past = next((each[2] for other, each in shapes.items() if "past" in other.lower() and len(each) == 4), 0)
    total = masks[0] if masks else past + length
    values: object
    if "mask" in word:
        values = 1
    elif dtype.kind == "b":
        values = rng.integers(0, 2, shape) if len(shape) > 1 else 0
    elif dtype.kind not in "iu":
        values = rng.standard_normal(shape, np.float32) if len(shape) > 1 else 1
    elif "position" in word and shape:
        values = np.arange(shape[-1]) + max(total - shape[-1], 0)
    elif re.search("(^|[_.]|seq)len", word):
        values = total - 1 if "seqlens_k" in word else past if "past" in word else total
    elif rows := _table_rows(graph, name):
        values = rng.integers(0, rows, shape)
    else:
        values = rng.integers(0, 128, shape) if dtype.itemsize == 1 else 1
    return np.broadcast_to(np.asarray(values), shape).astype(dtype, order="C")


def _table_rows(graph: onnx.GraphProto, name: str) -> int:
    """The fewest rows of any table in which the input is looked up, or 0 where there is none."""
    tables, aliases, rows = {tensor.name: tensor.dims for tensor in graph.initializer}, {name}, []
    for node in (node for node in graph.node if aliases.intersection(node.input)):
        if node.op_type in _PASS_THROUGH and node.input[0] in aliases:
            aliases.update(node.output)
        axis = next((a.i for a in node.attribute if a.name in ("axis", "gather_axis")), 0)
        inputs = dict(enumerate(node.input))
        for ids, table in _TABLES.get(node.op_type, {}).items():
            dims = tables.get(inputs.get(table, ""), ())
            if inputs.get(ids) in aliases and -len(dims) <= axis < len(dims):
                rows.append(dims[axis])
    return min(rows, default=0)
