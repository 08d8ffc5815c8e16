"""Elementwise ops of several inputs, which broadcast: arithmetic, comparisons, logic, Where and Clip."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops._strided import strided
from kconsole_ops._views import View, broadcast_shape, require_broadcast_to, strides_in
from kconsole_ops.broadcast import samples
from kconsole_ops.broadcast.table import ROWS, Row
from kconsole_wgsl import SHADERS

SHADER_NAMES = {"min": "at_least", "max": "at_most"}
"""Ports whose names would hide built-ins of WGSL."""


def _shapes(row: Row, inputs: Mapping[str, kc.Tensor], attrs: object) -> dict[str, kc.Shape]:
    shapes = {port.name: inputs[port.name].shape for port in row.ports if port.name in inputs}
    if row.rule == "mutual":
        return {row.ports[-1].name: broadcast_shape(shapes)}
    first = shapes.pop(row.ports[0].name)
    for name, shape in shapes.items():
        if row.rule == "to_first":
            require_broadcast_to(name, shape, first)
        elif inputs[name].size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"a bound is one element, not {list(shape)}")
    return {row.ports[-1].name: first}


def _reference(row: Row, inputs: kc.Arrays, attrs: object) -> kc.Arrays:
    if isinstance(row.function, np.ufunc):
        return {row.ports[-1].name: row.function(*(inputs[port.name] for port in row.ports[:-1]))}
    return {row.ports[-1].name: row.function(**inputs, **vars(attrs))}


def _tolerance(row: Row, call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    output = call[row.ports[-1].name]
    if output.dtype == "float16":
        return {output.name: replace(row.tolerance, ulps=min(row.tolerance.ulps, 1), absolute=0.0)}
    return {output.name: row.tolerance} if output.dtype == "float32" else {}


def _plan(row: Row, problem: kc.Problem[Any], *, gather: bool) -> list[kc.Pass] | kc.Wrong:
    output = problem[row.ports[-1].name]
    rank = len(output.shape)
    tensors = [problem[port.name] for port in row.ports if port.name in problem.inputs]
    passes = strided(
        problem,
        SHADERS / "broadcast" / f"{row.template}.wgsl.jinja",
        output.shape,
        {SHADER_NAMES.get(t.name, t.name): View(t, strides_in(t.shape, rank)) for t in tensors},
        output,
        size=problem.tunables["WORKGROUP_SIZE"],
        gather=gather,
        constants={"operator": row.operator, **vars(problem.attrs)},
    )
    if isinstance(passes, kc.Wrong):
        return passes
    return [replace(one, iterations=row.iterations * one.bindings["result"].width) for one in passes]


def _op(row: Row) -> kc.Op:
    def vector(problem: kc.Problem[Any]) -> kc.Answer:
        """Each input gives a vector or one element to each vector of the result."""
        return _plan(row, problem, gather=False)

    def gather(problem: kc.Problem[Any]) -> kc.Answer:
        """Reads broadcast inputs element by element, for rows of any length."""
        return _plan(row, problem, gather=True)

    op = kc.Op(
        name=f"ai.onnx.{row.name}",
        inputs=row.ports[:-1],
        outputs=row.ports[-1:],
        shapes=partial(_shapes, row),
        reference=partial(_reference, row),
        tolerance=partial(_tolerance, row),
        draw=row.draw,
        examples=partial(samples.examples, ports=row.ports[:-1], rule=row.rule, attrs=row.probed),
        variants=(vector,) if row.rule == "scalars" else (vector, gather),
    )
    return replace(op, attrs=row.attrs) if row.attrs else op


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[_op(row) for row in ROWS], cases=(CASES / "broadcast",))
