"""Writes a model's calls as a folder of ordinary case files."""

from __future__ import annotations

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.tensor import Array
from kconsole._base.errors import InputError
from kconsole._base.files import read_json, write_atomic
from kconsole._load.onnx.convert import Converted, listed
from kconsole._model.case import Case
from kconsole._model.onnx_model import ModelSummary

PRESET = "model"
MOST_LISTED = 16
"""An input of up to so many elements, such as an exponent or a length, is written into its case."""
_NAMED_INPUTS = 3


@dataclass(frozen=True, eq=False)
class DistinctCall:
    op: str
    key: str
    """All that tells it from the op's other calls."""
    raw: dict[str, Any]
    nodes: list[str] = field(default_factory=list)


class CaseFolder:
    """`OP/NAME.test.json` has the cases, `NAME.model.json` the summary, and `NAME.data/` the tensors.

    Its methods raise `InputError` where a file cannot be written.
    """

    def __init__(self, path: Path, name: str, *, with_data: bool) -> None:
        self._path, self._name, self._with_data = path, name.lstrip(".") or PRESET, with_data
        self._saved: set[Path] = set()
        for file in self._case_files():
            document = read_json(file)
            if not isinstance(document, dict) or "model" not in document:
                raise InputError(
                    f"{file}: is not a model's case file, and would be replaced.", "Name another folder."
                )

    def with_data(self, call: Converted, case: Case) -> dict[str, Any]:
        """The call as its file will hold it. Its tensors are saved now, so that they need not be kept."""
        raw = call.outline()
        for name, array in call.inputs.items():
            if array.size and (array.size <= MOST_LISTED or case.inputs[name].tensor.values is not None):
                raw["inputs"][name]["data"] = listed(array)
            elif array.size and self._with_data:
                raw["inputs"][name]["data"] = self._save(array)
        for name, array in call.outputs.items():
            if array.size and self._with_data:
                raw["outputs"][name]["observed"] = self._save(array)
            elif name in case.data_dependent and not self._with_data:
                del raw["outputs"][name]["shape"]
        return raw

    def write(self, calls: Sequence[DistinctCall], summary: ModelSummary) -> None:
        """What is left of an earlier writing of this model is removed."""
        summary_name, written = f"{self._name}.model.json", set(self._saved)
        write_atomic(self._path / summary_name, json.dumps(asdict(summary), indent=1) + "\n")
        for op in dict.fromkeys(call.op for call in calls):
            cases = ",\n".join(map(_case_text, _named([call for call in calls if call.op == op])))
            head = f'"op": {json.dumps(op)},\n "model": {json.dumps(f"../{summary_name}")}'
            written.add(file := self._path / op / f"{self._name}.test.json")
            write_atomic(file, f'{{\n {head},\n "cases": [\n{cases}\n ]\n}}\n')
        tensors = (self._path / f"{self._name}.data").glob("[0-9a-f]" * 16 + ".npy")
        for stale in {*self._case_files(), *tensors} - written:
            stale.unlink()
            if not any(stale.parent.iterdir()):
                stale.parent.rmdir()

    def _case_files(self) -> list[Path]:
        return [file for file in self._path.glob("*/*.test.json") if file.name == f"{self._name}.test.json"]

    def _save(self, array: Array) -> dict[str, str]:
        """A file is named after its contents, so a tensor that several cases use is saved once."""
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
        place = f"{self._name}.data/{digest.hexdigest()[:16]}.npy"
        if (file := self._path / place) not in self._saved:
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                np.save(file, array)
            except OSError as error:
                raise InputError(f"{file}: cannot be written: {error.strerror or error}.") from None
            self._saved.add(file)
        return {"kind": "npy", "file": f"../{place}"}


def _named(calls: Sequence[DistinctCall]) -> Iterator[dict[str, Any]]:
    """A case is named after its first inputs' shapes. Where that is not enough, a digest follows."""
    names = [
        "_".join("x".join(map(str, port["shape"])) or "scalar" for port in ports[:_NAMED_INPUTS])[:120]
        or PRESET
        for ports in (list(call.raw["inputs"].values()) for call in calls)
    ]
    counts = Counter(names)
    for name, call in zip(names, calls, strict=True):
        suffix = f"-{zlib.crc32(call.key.encode()):08x}" * (counts[name] > 1)
        yield {"name": name + suffix, "preset": PRESET, **call.raw, "nodes": call.nodes}


def _case_text(case: dict[str, Any]) -> str:
    """A line for each key, which keeps a diff short."""
    return (
        "  {\n"
        + ",\n".join(f"   {json.dumps(key)}: {json.dumps(value)}" for key, value in case.items())
        + "\n  }"
    )
