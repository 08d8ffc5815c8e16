"""One product of subgroup matrices in each of two subgroups, with a choice of layouts and of faults."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import kconsole as kc
from kconsole.kit import subgroup_matrix

TYPES = {"float16": ("f16", "f32"), "int8": ("i8", "i32"), "uint8": ("u8", "u32")}
SUMS = {"float16": "float32", "int8": "int32", "uint8": "uint32"}


@dataclass(frozen=True)
class Attrs:
    by_columns: bool = False
    """b and y hold their matrices transposed."""
    fault: str = "none"


def reference(inputs, attrs):
    a, b = (inputs[name].astype(np.float64) for name in "ab")
    return {"y": 2 * (a @ b.mT + 1).mT if attrs.by_columns else 2 * (a @ b + 1)}


def matrices(problem):
    matrix = subgroup_matrix(problem.device, *TYPES[problem["a"].dtype])
    if isinstance(matrix, kc.Wrong):
        return matrix
    return [
        kc.Pass(
            Path(__file__).with_name("product.wgsl.jinja"),
            bindings={
                "a": kc.read(problem["a"], 8),
                "b": kc.read(problem["b"], 4),
                "y": kc.write(problem["y"]),
            },
            workgroups=1,
            workgroup_size=2 * matrix.max_lanes,
            constants={"matrix": matrix, **vars(problem.attrs)},
        )
    ]


@kc.hookimpl
def kconsole_family():
    ops = [
        kc.Op(
            name=f"test.Matrices_{dtype}",
            inputs=[kc.Port(name, (dtype,), packed=dtype != "float16") for name in "ab"],
            outputs=[kc.Port("y", (sums,))],
            attrs=Attrs,
            shapes=lambda inputs, attrs: {"y": (2, inputs["a"].shape[1], inputs["a"].shape[1])},
            reference=reference,
            tolerance=lambda *_, dtype=dtype: {"y": kc.Tolerance(absolute=1e-4 * (dtype == "float16"))},
            variants=[matrices],
        )
        for dtype, sums in SUMS.items()
    ]
    return kc.Family(ops=ops)
