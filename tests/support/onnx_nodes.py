"""ONNX's single-node tests of the installed ops, and the known differences from ONNX and onnxruntime."""

import fnmatch
import functools
import importlib
import pickle
import pkgutil
import tomllib
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import filelock
import onnx

from kconsole._load.onnx.convert import convert, listed
from kconsole._load.onnx.node import op_name, opsets_of, read_node
from kconsole._load.plugins.registry import load_registry

DIFFERENCES = Path(__file__).parents[1] / "conformance" / "differences"


@dataclass(frozen=True)
class NodeTest:
    name: str
    node: onnx.NodeProto
    opsets: dict
    values: dict
    rtol: float
    atol: float

    @property
    def op(self):
        return op_name(self.node)


@functools.cache
def installed_ops():
    return sorted(name for name in load_registry().names if name.startswith(("ai.onnx.", "com.microsoft.")))


@functools.cache
def node_tests(folder):
    """They are slow to generate, so each op's are kept in `folder`."""
    tests = []
    with filelock.FileLock(folder / "lock"):
        for op in (op for op in installed_ops() if op.startswith("ai.onnx.")):
            path = folder / f"{op}.pickle"
            if not path.exists():
                path.write_bytes(pickle.dumps(_generate(op)))
            tests += pickle.loads(path.read_bytes())
    return tests


def _generate(op):
    """Importing a module of the package generates its tests."""
    from onnx.backend.test.case import node

    wanted = op.removeprefix("ai.onnx.").lower()
    with (
        warnings.catch_warnings(),
        mock.patch.object(node, "function_testcase_helper", lambda *_, **__: ([], 0)),
    ):
        warnings.simplefilter("ignore")
        for module in pkgutil.iter_modules(node.__path__):
            if module.name.replace("_", "") in (wanted, f"{wanted}op"):
                importlib.import_module(f"{node.__name__}.{module.name}")
    tests = []
    for test in node._NodeTestCases:
        graph, ((inputs, outputs),) = test.model.graph, test.data_sets
        if len(graph.node) == 1 and op_name(graph.node[0]) == op:
            names = [value.name for value in (*graph.input, *graph.output)]
            values = dict(zip(names, (*inputs, *outputs), strict=True))
            tests.append(
                NodeTest(test.name, graph.node[0], opsets_of(test.model), values, test.rtol, test.atol)
            )
    return tests


def raw_case(test, op):
    """With ONNX's expected outputs pinned. Raises `Unsupported`."""
    converted = convert(read_node(test.node, test.opsets, test.values), op)
    raw = {"name": test.name, **converted.outline()}
    for name, array in converted.inputs.items():
        raw["inputs"][name]["data"] = listed(array)
    for name, array in converted.outputs.items():
        rule = {"tolerance": test.atol, "relTolerance": test.rtol, "allowNaN": True}
        raw["outputs"][name] |= {"data": listed(array)} | (rule if array.dtype.kind == "f" else {})
    return raw


@functools.cache
def differences(table):
    """The reason for each pattern, from one table of all the families' files."""
    tables = (tomllib.loads(path.read_text()).get(table, {}) for path in sorted(DIFFERENCES.glob("*.toml")))
    return {pattern: reason for each in tables for reason, patterns in each.items() for pattern in patterns}


def known_difference(table, name):
    return next(
        (why for pattern, why in differences(table).items() if fnmatch.fnmatchcase(name, pattern)), None
    )
