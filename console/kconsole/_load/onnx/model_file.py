"""Reads a model's file. Its weights stay on disk until a node needs them."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from kconsole._api.tensor import Array
from kconsole._base.errors import InputError
from kconsole._base.text import show
from kconsole._load.onnx.node import subgraphs

MAX_PROTOBUF_BYTES = 2**31
_LFS_POINTER = b"version https://git-lfs"
_AGAIN = "Download or export it again."


@dataclass(frozen=True, eq=False)
class ModelFile:
    path: Path
    proto: onnx.ModelProto

    def array(self, tensor: onnx.TensorProto) -> Array:
        """External data is mapped, unless several elements share a byte. Raises `InputError`."""
        try:
            if not _is_external(tensor):
                return onnx.numpy_helper.to_array(tensor)
            data, dtype = _mapped(self.path, tensor), onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            if dtype.isbuiltin == 1:
                return data[: _least_bytes(tensor)].view(dtype).reshape(tensor.dims)
            whole = onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data.tobytes())
            return onnx.numpy_helper.to_array(whole)
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(
                f"{self.path}: the tensor {show(tensor.name)} is damaged: {error}.", _AGAIN
            ) from None


def read_model(path: Path) -> ModelFile:
    """Its own functions are inlined, and all external data is known to be there. Raises `InputError`."""
    proto = onnx.ModelProto()
    try:
        _refuse_pointer(path)
        if path.stat().st_size >= MAX_PROTOBUF_BYTES:
            raise InputError(
                f"{path}: is past ONNX's limit of 2 GiB a file.", "Export it with external data."
            )
        proto.ParseFromString(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except DecodeError:
        raise InputError(f"{path}: is cut short, or is not an ONNX model.", _AGAIN) from None
    if not (proto.HasField("graph") and proto.opset_import):
        raise InputError(f"{path}: is cut short, or is not an ONNX model.", _AGAIN)
    if proto.functions:
        try:
            proto = onnx.inliner.inline_local_functions(proto)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise InputError(f"{path}: its functions cannot be inlined: {error}") from None
    for tensor in filter(_is_external, proto.graph.initializer):
        _mapped(path, tensor)
    for tensor in filter(_is_external, _inner_tensors(proto.graph)):  # onnxruntime gets them in their node.
        tensor.raw_data, tensor.data_location = _mapped(path, tensor).tobytes(), tensor.DEFAULT
        del tensor.external_data[:]
    return ModelFile(path, proto)


def _inner_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for node in graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for inner in subgraphs(node):
            yield from (*inner.initializer, *_inner_tensors(inner))


def _is_external(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == tensor.EXTERNAL


def _refuse_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InputError(f"{path}: is a Git LFS pointer, not the file itself.", "Run `git lfs pull`.")


def _least_bytes(tensor: onnx.TensorProto) -> int:
    """0 for a dtype that NumPy lacks, whose elements may be packed."""
    try:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    except KeyError:
        return 0
    return math.prod(tensor.dims) * dtype.itemsize if dtype.isbuiltin == 1 else 0


def _mapped(model: Path, tensor: onnx.TensorProto) -> Array:
    """The bytes of an external tensor."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, name = entries.get("location", ""), show(tensor.name)
    numbers = [entries.get(key) or "0" for key in ("offset", "length")]
    if not location or "\0" in location or not all(number.isdecimal() for number in numbers):
        raise InputError(f"{model}: the tensor {name} does not say where its external data is.", _AGAIN)
    file = model.parent / location
    # A download cache keeps the model and its data as links into one other folder.
    homes = (Path(os.path.realpath(model.parent)), Path(os.path.realpath(model)).parent)
    if Path(location).is_absolute() or not any(map(Path(os.path.realpath(file)).is_relative_to, homes)):
        raise InputError(
            f"{model}: the data of {name} is at {show(location)}, outside the model's folder.",
            "External data must lie in the model's folder, or below it.",
        )
    try:
        if not file.is_file():
            raise InputError(
                f"{model}: its external data {show(location)} is missing.", "Put it beside the model."
            )
        _refuse_pointer(file)
        (offset, length), size = map(int, numbers), file.stat().st_size
        length = max(length, _least_bytes(tensor)) or max(size - offset, 0)
        if offset + length > size:
            raise InputError(f"{file}: is cut short: it ends before the data of {name} does.", _AGAIN)
        return np.asarray(np.memmap(file, np.uint8, "r", offset, length)) if length else np.empty(0, np.uint8)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}.") from None
