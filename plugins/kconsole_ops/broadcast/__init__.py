"""Declares the elementwise ops whose inputs broadcast: arithmetic, comparisons, logic, Where and Clip."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, broadcast_shape, dense_strides, every_axis, require_broadcast_to
from kconsole_cases import CASES
from kconsole_ops._shared.layouts import UNROLL_FROM
from kconsole_ops._shared.strided_map import strided_map
from kconsole_ops.broadcast import samples
from kconsole_ops.broadcast.table import OPS, BroadcastOp
from kconsole_wgsl import SHADERS

SHADER_NAMES = {"min": "at_least", "max": "at_most"}
"""The names of these ports would hide built-ins of WGSL."""


def _shapes(op: BroadcastOp, inputs: Mapping[str, kc.Tensor], attrs: object) -> dict[str, kc.Shape]:
    shapes = {port.name: inputs[port.name].shape for port in op.ports if port.name in inputs}
    if op.rule == "mutual":
        return {op.ports[-1].name: broadcast_shape(shapes)}
    first = shapes.pop(op.ports[0].name)
    for name, shape in shapes.items():
        if op.rule == "to_first":
            require_broadcast_to(name, shape, first)
        elif inputs[name].size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"a bound is one element, not {list(shape)}")
    return {op.ports[-1].name: first}


def _reference(op: BroadcastOp, inputs: kc.Arrays, attrs: object) -> kc.Arrays:
    if isinstance(op.function, np.ufunc):
        return {op.ports[-1].name: op.function(*(inputs[port.name] for port in op.ports[:-1]))}
    return {op.ports[-1].name: op.function(**inputs, **vars(attrs))}


def _tolerance(op: BroadcastOp, call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    output = call[op.ports[-1].name]
    tolerance = op.tolerance
    if output.dtype == "float16":
        tolerance = replace(tolerance, ulps=min(tolerance.ulps, 1), absolute=0.0)
    if op.error:
        tolerance = replace(tolerance, absolute=op.error(inputs))
    return {output.name: tolerance} if output.dtype in kc.FLOATS else {}


def _plan(op: BroadcastOp, problem: kc.Problem[Any], *, gather: bool) -> list[kc.Pass] | kc.Wrong:
    output = problem[op.ports[-1].name]
    rank = len(output.shape)
    tensors = [problem[port.name] for port in op.ports if port.name in problem.inputs]
    # Two vectors an invocation hide its arithmetic, or where no input is large, the wait for its loads.
    waits = (op.heavy and output.dtype == "float32") or all(tensor.size < output.size for tensor in tensors)
    vectors = 2 if waits and output.size >= UNROLL_FROM else 1
    passes = strided_map(
        problem,
        SHADERS / "broadcast" / f"{op.template}.wgsl.jinja",
        output.shape,
        {SHADER_NAMES.get(t.name, t.name): View(t, dense_strides(t.shape, rank)) for t in tensors},
        output,
        size=problem.tunables["WORKGROUP_SIZE"],
        gather=gather,
        vectors=vectors,
        constants={"operator": op.operator, **vars(problem.attrs)},
    )
    if isinstance(passes, kc.Wrong):
        return passes
    return [replace(one, iterations=op.iterations * vectors * one.bindings["result"].width) for one in passes]


def _declare(op: BroadcastOp) -> kc.Op:
    def vector(problem: kc.Problem[Any]) -> kc.Answer:
        """Each input gives a vector or one element to each vector of the result."""
        return _plan(op, problem, gather=False)

    def gather(problem: kc.Problem[Any]) -> kc.Answer:
        """Reads broadcast inputs element by element, for rows of any length."""
        return _plan(op, problem, gather=True)

    declared = kc.Op(
        name=f"ai.onnx.{op.name}",
        inputs=op.ports[:-1],
        outputs=op.ports[-1:],
        shapes=partial(_shapes, op),
        reference=partial(_reference, op),
        tolerance=partial(_tolerance, op),
        draw=op.draw,
        batch_axes=every_axis,
        examples=partial(samples.examples, ports=op.ports[:-1], rule=op.rule, attrs=op.probed),
        variants=(vector,) if op.rule == "scalars" else (vector, gather),
    )
    return replace(declared, attrs=op.attrs) if op.attrs else declared


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[_declare(op) for op in OPS], cases=(CASES / "broadcast",))
