"""The arrays of a case: its inputs, and the outputs that it pins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from itertools import zip_longest

import numpy as np

from kconsole._api.op import Op
from kconsole._api.tensor import Array
from kconsole._base.arrays import cast
from kconsole._load.cases.calls import as_numbers, by_name, calling, declared_call, require_exact
from kconsole._load.cases.elements import generate
from kconsole._load.cases.pieces import pieces
from kconsole._load.cases.sources import default_source, read_seed
from kconsole._load.cases.structures import structured
from kconsole._model.case import Case


def make_inputs(case: Case, op: Op) -> dict[str, Array]:
    """Each input as the case gives it, else as the op draws it."""
    arrays = _inputs(case, op, [name for name, port in case.inputs.items() if port.source is None])
    return arrays | {n: structured(arrays[n], p.structure) for n, p in case.inputs.items() if p.structure}


def drawn_inputs(case: Case, op: Op) -> dict[str, Array]:
    """The inputs that the op draws for this call, whatever the case gives. Host ports keep their values."""
    return _inputs(case, op, [name for name, port in case.inputs.items() if port.tensor.values is None])


def ports_drawn_by(op: Op, case: Case) -> set[str]:
    """The inputs that the op's `draw` supplies."""
    return set(_draw(case, op, dict.fromkeys(case.inputs, 0))) if case.inputs else set()


def pinned(case: Case, port: str) -> Array | None:
    """The values that the case expects of an output, if it says."""
    output = case.outputs[port]
    return None if output.source is None else generate(output.source, output.tensor)


def _inputs(case: Case, op: Op, to_draw: Sequence[str]) -> dict[str, Array]:
    seeds = {name: read_seed(case.raw["inputs"][name], name, f"inputs.{name}") for name in to_draw}
    arrays = _draw(case, op, seeds) if seeds else {}
    domains = {port.name: port.domain for port in op.inputs}
    for name, port in case.inputs.items():
        if name not in arrays:
            source = default_source(port.tensor, seeds[name], domains[name]) if name in seeds else port.source
            arrays[name] = generate(source, port.tensor)
    return {name: arrays[name] for name in case.inputs}


def _draw(case: Case, op: Op, seeds: Mapping[str, int]) -> dict[str, Array]:
    """Those of the ports in `seeds` that the op's `draw` supplies."""
    if op.draw is None:
        return {}
    rng = np.random.Generator(np.random.PCG64(list(seeds.values())))
    parts = pieces(op, case)
    if len(parts) == 1:
        return _draw_piece(case, op, seeds.keys(), rng)
    tensors = {name: port.tensor for name, port in case.inputs.items()}
    arrays: dict[str, Array] = {}
    for piece in parts:
        for name, array in _draw_piece(piece.case, op, seeds.keys(), rng).items():
            if name not in arrays:
                arrays[name] = np.zeros(tensors[name].shape, tensors[name].dtype)
            arrays[name][piece.slices[name]] = array
    return arrays


def _draw_piece(case: Case, op: Op, wanted: Set[str], rng: np.random.Generator) -> dict[str, Array]:
    call = declared_call(case, op)
    with calling(op, "draw") as draw:
        drawn = by_name(draw(call, rng), "input")
        if strangers := set(drawn) - {port.name for port in op.inputs}:
            raise TypeError(f"it returned {strangers.pop()!r}, which is not an input")
        arrays = {}
        for name in wanted & drawn.keys():
            tensor, array = call.inputs[name], as_numbers(drawn[name])
            if array is None:
                raise TypeError(f"it returned {type(drawn[name]).__name__} for {name!r}, not numbers")
            require_exact(array, tensor)
            extents = zip_longest(reversed(array.shape), reversed(tensor.shape))
            if any(m is None or n not in (None, 1, m) for n, m in extents):
                raise TypeError(
                    f"it returned shape {list(array.shape)} for {name!r}, not {list(tensor.shape)}"
                )
            array = cast(array, tensor.dtype)
            arrays[name] = array if array.shape == tensor.shape else np.broadcast_to(array, tensor.shape)
    return arrays
