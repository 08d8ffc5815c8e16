"""Declares ConstantOfShape and Range, which write a tensor and read none."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import vector_width
from kconsole_cases import CASES
from kconsole_ops._shared.stash import stash_dtype
from kconsole_wgsl import SHADERS

VECTORS_PER_THREAD = kc.Tunable(
    "VECTORS_PER_THREAD", 1, (1, 2, 4, 8), doc="The 16-byte vectors that one invocation writes."
)
RANGE_DTYPES = (*kc.FLOATS, "int32", "uint32", "int16")


def _pass(problem: kc.Problem[Any], template: str, window: range, **uniforms: Any) -> kc.Pass:
    output = problem["output"]
    width = vector_width(output)
    size, vectors = problem.tunables["WORKGROUP_SIZE"], problem.tunables["VECTORS_PER_THREAD"]
    return kc.Pass(
        SHADERS / "fill" / f"{template}.wgsl.jinja",
        bindings={"output": kc.write(output, width, window)},
        workgroups=kc.ceil_div(len(window), size * vectors * width),
        workgroup_size=size,
        uniforms={"count": len(window), **uniforms},
        constants={"vectors": vectors},
    )


@dataclass(frozen=True)
class Constant:
    value: float = 0.0
    """A float64 holds every value of every dtype exactly."""


def _constant_shapes(inputs: Mapping[str, kc.Tensor], attrs: Constant) -> dict[str, kc.Shape]:
    extents = inputs["input"]
    if len(extents.shape) != 1:
        raise kc.Invalid("inputs.input.shape", f"the list of extents has rank 1, not {len(extents.shape)}")
    shape = tuple(int(extent) for extent in extents.values or ())
    if any(extent < 0 for extent in shape):
        raise kc.Invalid("inputs.input", f"an extent cannot be negative, as in {list(shape)}")
    return {"output": shape}


def _constant_reference(inputs: kc.Arrays, attrs: Constant) -> kc.Arrays:
    return {"output": np.broadcast_to(np.float64(attrs.value), tuple(inputs["input"].tolist()))}


def _constant_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": np.array([size])}, {"value": 100})
    yield kc.Example({"input": np.array([3, size, 1])})


def _word(value: float, dtype: str) -> int:
    """Return the 32 bits that repeat through a tensor full of `value`."""
    if dtype in kc.FLOATS:
        with np.errstate(over="ignore"):
            return int(np.full(2, value).astype(dtype).view(np.uint32)[0])
    if dtype == "bool":
        return int(value != 0)
    return int(np.array(int(value) % 2**32).astype(dtype)) % 2**32


def vector(problem: kc.Problem[Constant]) -> kc.Answer:
    """Stores the value's bits 16 bytes at a time, so that no arithmetic can change them."""
    output, value = problem["output"], problem.attrs.value
    if output.dtype in kc.INTEGERS and not float(value).is_integer():
        return kc.Wrong(f"the value {value} is not a whole number, and the output is {output.dtype}")
    word = _word(value, output.dtype)
    return [_pass(problem, "constant", window, word=word) for window in problem.windows(output.size, output)]


@dataclass(frozen=True)
class Stash:
    stash_type: int = 1

    def __post_init__(self) -> None:
        stash_dtype(self.stash_type)


def _length(start: float, limit: float, delta: float) -> int:
    return max(math.ceil((limit - start) / delta), 0)


def _scalars(inputs: Mapping[str, kc.Tensor]) -> tuple[float, float, float]:
    """Return start, limit and delta."""
    start, limit, delta = (float((inputs[name].values or ())[0]) for name in ("start", "limit", "delta"))
    return start, limit, delta


def _range_shapes(inputs: Mapping[str, kc.Tensor], attrs: Stash) -> dict[str, kc.Shape]:
    for name, tensor in inputs.items():
        if tensor.size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"must hold one element, not {tensor.size}")
    start, limit, delta = _scalars(inputs)
    for name, value in (("start", start), ("limit", limit), ("delta", delta)):
        if not math.isfinite(value):
            raise kc.Invalid(f"inputs.{name}", f"must be finite, not {value}")
    if delta == 0:
        raise kc.Invalid("inputs.delta", "cannot be 0")
    return {"output": (_length(start, limit, delta),)}


def _range_reference(inputs: kc.Arrays, attrs: Stash) -> kc.Arrays:
    start, limit, delta = (inputs[name].item() for name in ("start", "limit", "delta"))
    return {"output": start + np.arange(_length(start, limit, delta)) * delta}


def _range_examples(size: int) -> Iterator[kc.Example]:
    # Every dtype must hold the three scalars exactly, and float16 has 11 bits and int16 ends at 32,767.
    spare = max(size.bit_length() - 11, 0)
    length = min(size >> spare << spare, 2**14)
    for start, limit, delta in ((0, length, 1), (3, min(3 + 2 * size, 2048), 2), (length, 0, 1)):
        yield kc.Example({"start": np.array(start), "limit": np.array(limit), "delta": np.array(delta)})


def _float_line(start: float, delta: float, window: range) -> dict[str, Any]:
    """Express the window's elements as `(base + (index - origin) * step) * scale`.

    The origin is the element nearest to zero, so the sum never cancels. The scale is a power of two that
    keeps its terms clear of both ends of float32.
    """
    origin = min(max(round(-start / delta), window.start), window.stop - 1)
    largest = max(abs(start), abs(delta))
    scale = 2.0**32 if largest > 2.0**96 else 2.0**-64 if largest < 2.0**-64 else 1.0
    return {
        "first": start + window.start * delta,
        "origin": origin - window.start,
        "base": (start + origin * delta) / scale,
        "step": delta / scale,
        "scale": scale,
    }


def line(problem: kc.Problem[Stash]) -> kc.Answer:
    """Computes each element from its index, 16 bytes at a time, so that no error builds up."""
    output = problem["output"]
    start, _, delta = _scalars(problem.inputs)
    passes = []
    for window in problem.windows(output.size, output):
        if output.dtype in kc.FLOATS:
            uniforms = _float_line(start, delta, window)
        else:
            uniforms = {"first": int(start + window.start * delta) % 2**32, "step": int(delta) % 2**32}
        passes.append(_pass(problem, "range", window, **uniforms))
    return passes


@kc.hookimpl
def kconsole_family() -> kc.Family:
    tunables = (kc.WORKGROUP_SIZE, VECTORS_PER_THREAD)
    constant_of_shape = kc.Op(
        name="ai.onnx.ConstantOfShape",
        inputs=[kc.Port("input", ("uint32", "int32"), host=True)],
        outputs=[kc.Port("output", kc.DTYPES)],
        attrs=Constant,
        shapes=_constant_shapes,
        reference=_constant_reference,
        variants=[vector],
        tunables=tunables,
        tolerance=lambda call, inputs: {"output": kc.Tolerance(exact=True)},
        examples=_constant_examples,
    )
    range_op = kc.Op(
        name="ai.onnx.Range",
        inputs=[
            kc.Port("start", RANGE_DTYPES, host=True),
            kc.Port("limit", like="start", host=True),
            kc.Port("delta", like="start", host=True),
        ],
        outputs=[kc.Port("output", like="start")],
        attrs=Stash,
        shapes=_range_shapes,
        reference=_range_reference,
        variants=[line],
        tunables=tunables,
        examples=_range_examples,
    )
    return kc.Family(ops=[constant_of_shape, range_op], cases=[CASES / "fill"])
