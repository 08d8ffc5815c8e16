"""Runs a model, and turns each distinct call in its graph into one case."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx

from kconsole._api.op import Op
from kconsole._base.errors import InputError, Invalid, PluginError
from kconsole._base.text import masked
from kconsole._load.cases.parse import Shared, read_case
from kconsole._load.onnx import half
from kconsole._load.onnx.convert import convert, listed
from kconsole._load.onnx.execution import Executed, execute, node_name
from kconsole._load.onnx.folder import CaseFolder, DistinctCall
from kconsole._load.onnx.graph_inputs import graph_inputs
from kconsole._load.onnx.model_file import ModelFile, read_model
from kconsole._load.onnx.node import Unsupported, op_name, opsets_of, read_node, subgraphs
from kconsole._load.onnx.runtime import Refused, Runtime, is_random, write_fused
from kconsole._load.plugins.guard import turn_to
from kconsole._load.plugins.registry import Registry
from kconsole._model.onnx_model import HalfLoss, ModelOptions, ModelSummary, Unserved

FREE = tuple(f"ai.onnx.{op}" for op in ("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"))
_REPORTS = 20


def capture(
    options: ModelOptions, registry: Registry, folder: CaseFolder, report: Callable[[str], None]
) -> tuple[ModelSummary, int]:
    """Write the cases, and return the summary and their number. Raises `InputError`."""
    name = masked(options.path.name)
    model = read_model(options.path)
    inputs, dims = graph_inputs(model.proto.graph, options)
    drawn = [masked(each) for each in inputs if each not in options.inputs]
    remedy = f"If drawn inputs do not suit the model, give real ones with --input: {', '.join(drawn[:8])}."
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        if options.fuse:
            report(f"fusing {name}")
            model = _fused(model, dims, Path(scratch))
        runtime, count = Runtime(model.proto), len(model.proto.graph.node)
        calls = _Calls(model, runtime, registry, folder, options.float16)
        for done, step in enumerate(execute(model, runtime, inputs, remedy * bool(drawn))):
            if done % (count // _REPORTS + 1) == 0:
                report(f"running {name} on onnxruntime: node {done + 1:,} of {count:,}")
            turn_to(node_name(step.proto))  # The deadline is for a node.
            calls.add(step)
    summary, distinct = calls.summary(name), calls.distinct()
    folder.write(distinct, summary)
    return summary, len(distinct)


def _fused(model: ModelFile, dims: Mapping[str, int], scratch: Path) -> ModelFile:
    try:
        write_fused(model.path, dims, scratch / model.path.name)
    except Refused as error:
        raise InputError(f"{model.path}: onnxruntime refuses it: {error}") from None
    return read_model(scratch / model.path.name)


def _inner_nodes(proto: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    for node in (node for graph in subgraphs(proto) for node in graph.node):
        yield from (node, *_inner_nodes(node))


class _Calls:
    """Sorts the nodes as they run."""

    def __init__(
        self, model: ModelFile, runtime: Runtime, registry: Registry, folder: CaseFolder, float16: bool
    ) -> None:
        self._opsets = opsets_of(model.proto)
        self._runtime, self._registry, self._folder, self._float16 = runtime, registry, folder, float16
        self._calls: dict[tuple[str, str], DistinctCall | str] = {}
        """By op and key: the call, or why the op does not define it."""
        self._unserved: dict[tuple[str, str], list[str]] = {}
        self._losses: list[HalfLoss] = []
        self._folded = self._free = 0

    def add(self, step: Executed) -> None:
        inner = list(_inner_nodes(step.proto))
        if step.constant:
            self._folded += 1 + len(inner)
            return
        if op_name(step.proto) in FREE:
            self._free += 1
            return
        try:
            self._serve(step).nodes.append(node_name(step.proto))
        except Unsupported as reason:
            self._leave_out(step.proto, str(reason))
        for node in inner:
            if op_name(node) == "ai.onnx.Constant":
                self._folded += 1
            else:
                self._leave_out(node, "it is in a subgraph")

    def distinct(self) -> list[DistinctCall]:
        return [call for call in self._calls.values() if isinstance(call, DistinctCall)]

    def summary(self, name: str) -> ModelSummary:
        groups = (Unserved(op, reason, tuple(nodes)) for (op, reason), nodes in self._unserved.items())
        return ModelSummary(
            name=name,
            served=sum(len(call.nodes) for call in self.distinct()),
            folded=self._folded,
            free=self._free,
            unserved=tuple(sorted(groups, key=lambda group: -len(group.nodes))),
            losses=half.worst(self._losses),
        )

    def _leave_out(self, proto: onnx.NodeProto, reason: str) -> None:
        self._unserved.setdefault((masked(op_name(proto)), masked(reason)), []).append(node_name(proto))

    def _serve(self, step: Executed) -> DistinctCall:
        """A call that its op does not define in float16 stays in float32."""
        if subgraphs(step.proto):
            raise Unsupported("it has a subgraph")
        try:
            op = self._registry.op(name) if (name := op_name(step.proto)) in self._registry.names else None
        except InputError:  # Its plugin did not load, which has a notice of its own.
            op = None
        comparable = self._float16 and not is_random(step.proto)
        if rerun := half.in_half(step, op, self._opsets, self._runtime) if comparable else None:
            self._losses.append(rerun[1])
        if op is None:
            raise Unsupported("no plugin has this op")
        if rerun:
            with contextlib.suppress(Unsupported):
                return self._call(step.proto, op, rerun[0])
        return self._call(step.proto, op, {**step.inputs, **step.outputs})

    def _call(self, proto: onnx.NodeProto, op: Op, values: Mapping[str, Any]) -> DistinctCall:
        converted = convert(read_node(proto, self._opsets, values), op)
        raw = converted.outline()
        for port in (port for port in op.inputs if port.host and port.name in converted.inputs):
            raw["inputs"][port.name]["data"] = listed(converted.inputs[port.name])
        key = json.dumps(raw, sort_keys=True)
        if (op.name, key) not in self._calls:
            try:
                case = read_case({"name": "call", **raw}, op, "", None, Shared(), lambda *_: None, None)
                call = case.skip or DistinctCall(op.name, key, self._folder.with_data(converted, case))
            except (Invalid, PluginError) as fault:
                call = str(fault).partition("\n")[0].removesuffix(".")
            self._calls[op.name, key] = call
        if isinstance(known := self._calls[op.name, key], str):
            raise Unsupported(known)
        return known
