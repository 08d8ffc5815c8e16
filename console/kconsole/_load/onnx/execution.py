"""Runs a model's graph once, and shows each node with its values before they are dropped."""

from __future__ import annotations

import graphlib
import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import onnx

from kconsole._api.tensor import Arrays
from kconsole._base.errors import InputError
from kconsole._base.text import masked, show
from kconsole._load.onnx.model_file import ModelFile
from kconsole._load.onnx.node import op_name, subgraphs
from kconsole._load.onnx.runtime import Refused, Runtime, is_random

_OF_THE_SHAPE = ("ai.onnx.Shape", "ai.onnx.Size")


@dataclass(frozen=True, eq=False)
class Executed:
    proto: onnx.NodeProto
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any]
    constant: bool
    """Whether its outputs follow from the weights and the shapes alone."""


def node_name(proto: onnx.NodeProto) -> str:
    """A node without a name goes by its first output."""
    return masked(str(proto.name or next(filter(None, proto.output), proto.op_type)))


def execute(model: ModelFile, runtime: Runtime, inputs: Arrays, remedy: str = "") -> Iterator[Executed]:
    """Raises `InputError`. `remedy` is for a node that onnxruntime refuses."""
    graph = model.proto.graph
    weights = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in inputs}
    nodes = [(node, _reads(node)) for node in graph.node]
    uses = Counter(name for _, reads in nodes for name in reads)
    live: dict[str, Any] = dict(inputs)
    constants = set(weights)
    for node, reads in _in_order(model, nodes, {*weights, *inputs}):
        values = {name: live[name] if name in live else model.array(weights[name]) for name in reads}
        try:
            outputs = _literal(model, node) or runtime.run(node, values)
        except Refused as error:
            what = f"the node {show(node_name(node))} ({masked(op_name(node))})"
            raise InputError(f"{model.path}: onnxruntime refuses {what}: {error}", remedy) from None
        constant = op_name(node) in _OF_THE_SHAPE or (constants.issuperset(reads) and not is_random(node))
        if constant:
            constants.update(outputs)
        uses.subtract(reads)
        live |= outputs
        for name in (name for name in (*reads, *outputs) if not uses[name]):
            live.pop(name, None)
        yield Executed(node, values, outputs, constant)


def _literal(model: ModelFile, node: onnx.NodeProto) -> dict[str, Any]:
    """Half of a graph can be Constant nodes, and a session for each would take longer than all the rest."""
    literals = (
        [a.t for a in node.attribute if a.name == "value"] if op_name(node) == "ai.onnx.Constant" else []
    )
    return {name: model.array(tensor) for name, tensor in zip(node.output, literals, strict=False)}


def _reads(node: onnx.NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from the graph around them."""
    names = list(filter(None, node.input))
    for graph in subgraphs(node):
        own = {value.name for value in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        used = (*(name for inner in graph.node for name in _reads(inner)), *(v.name for v in graph.output))
        names += (name for name in used if name not in own)
    return list(dict.fromkeys(names))


def _in_order(
    model: ModelFile, nodes: list[tuple[onnx.NodeProto, list[str]]], given: set[str]
) -> Iterator[tuple[onnx.NodeProto, list[str]]]:
    """The file's order, as far as each node comes after those that feed it."""
    makers = {name: place for place, (node, _) in enumerate(nodes) for name in node.output}
    sorter = graphlib.TopologicalSorter[int]()
    for place, (node, reads) in enumerate(nodes):
        for name in (name for name in reads if name not in makers and name not in given):
            raise InputError(
                f"{model.path}: the node {show(node_name(node))} reads {show(name)}, which nothing gives."
            )
        sorter.add(place, *(makers[name] for name in reads if name in makers))
    try:
        sorter.prepare()
    except graphlib.CycleError:
        raise InputError(f"{model.path}: its graph has a cycle.") from None
    ready: list[int] = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        yield nodes[place := heapq.heappop(ready)]
        sorter.done(place)
