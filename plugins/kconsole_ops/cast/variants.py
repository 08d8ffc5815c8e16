"""Plans the kernel of the casts, which sees both tensors as words and takes four elements at a time."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole_ops._shared.banks import as_words
from kconsole_ops._shared.copy.passes import copy_passes
from kconsole_ops._shared.copy.strided import flat_copy
from kconsole_ops.cast.definition import bounds
from kconsole_wgsl import SHADERS


def _passes(problem: kc.Problem[Any], x: kc.Tensor, y: kc.Tensor, method: str) -> list[kc.Pass]:
    size, vectors = problem.tunables["WORKGROUP_SIZE"] or 256, problem.tunables["VECTORS_PER_THREAD"] or 1

    def words(tensor: kc.Tensor, window: range) -> range:
        return range(window.start * tensor.itemsize // 4, kc.ceil_div(window.stop * tensor.itemsize, 4))

    constants = {"source": x.dtype, "target": y.dtype, "method": method, "vectors": vectors}
    constants["bounds"] = bounds(y.dtype) if y.dtype in kc.INTEGERS else None
    return [
        kc.Pass(
            SHADERS / "cast" / "cast.wgsl.jinja",
            bindings={
                "x": kc.read(as_words(x), x.itemsize, words(x, window)),
                "y": kc.write(y, 4, window)
                if method == "packed"
                else kc.write(as_words(y), y.itemsize, words(y, window)),
            },
            workgroups=kc.ceil_div(len(window), 4 * size * vectors),
            workgroup_size=size,
            uniforms={
                "last": (len(window) - 1) // 4,
                "stored": len(window if method == "packed" else words(y, window)),
            },
            constants=constants,
        )
        for window in problem.windows(x.size, x, y)
    ]


def _word_copy(problem: kc.Problem[Any], x: kc.Tensor, y: kc.Tensor) -> list[kc.Pass]:
    return copy_passes(problem, flat_copy(as_words(y), as_words(x)))


def packed(problem: kc.Problem[Any]) -> kc.Answer:
    """Lets the device round to float16, where it has that type."""
    x, y = problem["x"], problem["y"]
    if y.dtype != "float16" or x.dtype == "float16":
        return kc.Wrong("nothing is rounded to float16")
    if "shader-f16" not in problem.device.features:
        return kc.Wrong("the device lacks shader-f16, and so may not round to the nearest")
    return _passes(problem, x, y, "packed")


def vector(problem: kc.Problem[Any]) -> kc.Answer:
    """Converts four elements at a time, by their bits wherever WGSL leaves a conversion open."""
    x, y = problem["x"], problem["y"]
    return _word_copy(problem, x, y) if x.dtype == y.dtype else _passes(problem, x, y, "value")


def bits(problem: kc.Problem[Any]) -> kc.Answer:
    """Copies words, and repacks the dtypes that are narrower than one."""
    x, y = problem["input"], problem["output"]
    if x.dtype == y.dtype or x.dtype in ("float32", "int32", "uint32"):
        return _word_copy(problem, x, y)
    return _passes(problem, x, y, "bits")
