"""Declares QuantizeLinear and DequantizeLinear."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.vector_map import MAP_TUNABLES, VectorMap, map_variants
from kconsole_ops.quantise import granularity
from kconsole_ops.quantise.granularity import Attrs, spread
from kconsole_wgsl import SHADERS

FOLDER = SHADERS / "quantise"
CODES = {2: "uint8", 3: "int8"}
FLOATS = {1: "float32", 10: "float16"}
"""These are ONNX's numbers for the dtypes."""


def _require_dtype_code(field: str, code: int, allowed: Mapping[int, str]) -> None:
    if code and code not in allowed:
        choices = " or ".join(f"{number} ({dtype})" for number, dtype in allowed.items())
        raise kc.Invalid(f"attrs.{field}", f"must be 0, {choices}, not {code}")


@dataclass(frozen=True)
class QuantiseAttrs(Attrs):
    precision: int = 0
    saturate: int = 1
    """It only affects the float8 dtypes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_dtype_code("output_dtype", self.output_dtype, CODES)
        _require_dtype_code("precision", self.precision, FLOATS)


@dataclass(frozen=True)
class DequantiseAttrs(Attrs):
    def __post_init__(self) -> None:
        super().__post_init__()
        _require_dtype_code("output_dtype", self.output_dtype, FLOATS)


def _output_dtype(attrs: Attrs, like: kc.Tensor | None, dtypes: Mapping[int, str]) -> dict[str, str]:
    stated = dtypes.get(attrs.output_dtype)
    if like and stated and like.dtype != stated:
        raise kc.Invalid("attrs.output_dtype", f"says {stated}, but {like.name} is {like.dtype}")
    return {"y": like.dtype if like else stated or "uint8"}


def _precision(call: kc.Call[QuantiseAttrs]) -> str:
    return FLOATS.get(call.attrs.precision, call["y_scale"].dtype)


@np.errstate(all="ignore")
def codes(x: kc.Array, scale: kc.Array, zero_point: kc.Array, dtype: str, precision: str) -> kc.Array:
    """Divide in `precision`, round ties to even, and saturate. A quotient that is NaN counts as 0."""
    quotient = kc.round_to(kc.round_to(x, precision) / kc.round_to(scale, precision), precision)
    limits = np.iinfo(dtype)
    shifted = np.rint(np.where(np.isnan(quotient), 0, quotient)) + zero_point
    return np.asarray(np.clip(shifted, limits.min, limits.max), np.int64)


def _side_inputs(inputs: kc.Arrays, attrs: Attrs, prefix: str) -> Iterator[kc.Array]:
    for name in ("scale", "zero_point"):
        yield spread(inputs.get(f"{prefix}_{name}", np.zeros((), np.int64)), inputs["x"].shape, attrs)


def _quantise(inputs: kc.Arrays, attrs: QuantiseAttrs, call: kc.Call[QuantiseAttrs]) -> kc.Arrays:
    scale, zero_point = _side_inputs(inputs, attrs, "y")
    return {"y": codes(inputs["x"], scale, zero_point, call["y"].dtype, _precision(call))}


@np.errstate(all="ignore")
def _dequantise(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    scale, zero_point = _side_inputs(inputs, attrs, "x")
    return {"y": kc.round_to(inputs["x"] - zero_point, "float32") * scale}


def _draw_for_quantise(call: kc.Call[QuantiseAttrs], rng: np.random.Generator) -> kc.Arrays:
    """Half of the quotients lie within a rounding of a tie, where an inexact division shows."""
    shape, limits = call["x"].shape, np.iinfo(call["y"].dtype)
    drawn = {"y_scale": kc.round_to(2.0 ** rng.uniform(-6, 1, call["y_scale"].shape), call["y_scale"].dtype)}
    if "y_zero_point" in call.inputs:
        drawn["y_zero_point"] = any_integers(call["y"].dtype, call["y_zero_point"].shape, rng)
    quotients = rng.uniform(limits.min - 8, limits.max + 8, shape)
    quotients = np.where(rng.random(shape) < 0.5, np.floor(quotients) + 0.5, quotients)
    scale, zero_point = _side_inputs(drawn | {"x": quotients}, call.attrs, "y")
    return drawn | {"x": np.asarray((quotients - zero_point) * scale)}


def _draw_for_dequantise(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    drawn = {
        name: any_integers(t.dtype, t.shape, rng) for name, t in call.inputs.items() if name != "x_scale"
    }
    if call["x"].dtype == "int32" and call["y"].dtype == "float16":  # Or most results would be infinite.
        drawn = {name: values >> 16 for name, values in drawn.items()}
    shape = call["x_scale"].shape
    return drawn | {"x_scale": np.asarray(rng.choice((-1, 1), shape) * 2.0 ** rng.uniform(-8, -2, shape))}


def _map(problem: kc.Problem[Any], template: str, prefix: str, **constants: Any) -> VectorMap:
    ports = {name: f"{prefix}_{name}" for name in ("scale", "zero_point")}
    tensors = {name: problem[port] for name, port in ports.items() if port in problem.inputs}
    return VectorMap(
        template=FOLDER / template,
        inputs={"x": problem["x"]},
        outputs={"y": problem["y"]},
        heavy=True,
        constants=constants,
        **granularity.layout(problem["x"].shape, problem.attrs, tensors),
    )


def _quantise_examples(size: int) -> Iterator[kc.Example]:
    yield from granularity.examples(size, "y_scale", "y_zero_point")
    yield kc.Example({"x": (size,), "y_scale": (1,)}, {"output_dtype": 3, "precision": 10})


QUANTISE = kc.Op(
    name="ai.onnx.QuantizeLinear",
    inputs=[
        kc.Port("x", specials=(0.0, 0.5, -1.5, math.inf, -math.inf, math.nan, 1e-40, 65520.0, -3e38)),
        kc.Port("y_scale", specials=(1.0, -1.0, 0.0, 3e-41, 3e38, 6e-8)),
        kc.Port("y_zero_point", tuple(CODES.values()), optional=True),
    ],
    outputs=[kc.Port("y", tuple(CODES.values()))],
    attrs=QuantiseAttrs,
    shapes=lambda inputs, attrs: granularity.shapes(inputs, attrs, "y_scale", "y_zero_point"),
    dtypes=lambda inputs, attrs: _output_dtype(attrs, inputs.get("y_zero_point"), CODES),
    reference=_quantise,
    variants=map_variants(lambda p: _map(p, "quantise.wgsl.jinja", "y", half=_precision(p) == "float16")),
    tunables=MAP_TUNABLES,
    draw=_draw_for_quantise,
    examples=_quantise_examples,
    batch_axes=partial(granularity.batch_axes, scale="y_scale"),
)

DEQUANTISE = kc.Op(
    name="ai.onnx.DequantizeLinear",
    inputs=[
        kc.Port("x", ("uint8", "int8", "int16", "int32"), specials=(0, -1, 255, -(2**31), 2**31 - 1)),
        kc.Port("x_scale"),
        kc.Port("x_zero_point", like="x", optional=True),
    ],
    outputs=[kc.Port("y")],
    attrs=DequantiseAttrs,
    shapes=lambda inputs, attrs: granularity.shapes(inputs, attrs, "x_scale", "x_zero_point"),
    dtypes=lambda inputs, attrs: _output_dtype(attrs, inputs["x_scale"], FLOATS),
    reference=_dequantise,
    variants=map_variants(lambda problem: _map(problem, "dequantise.wgsl.jinja", "x")),
    tunables=MAP_TUNABLES,
    tolerance=lambda call, inputs: {"y": kc.Tolerance(ulps=3 if call["x"].dtype == "int32" else 1)},
    draw=_draw_for_dequantise,
    examples=partial(granularity.examples, scale="x_scale", zero_point="x_zero_point"),
    batch_axes=partial(granularity.batch_axes, scale="x_scale"),
)
