"""Applies each of the fused activation functions alone."""

from dataclasses import dataclass
from pathlib import Path

import kconsole as kc
from kconsole_ops._shared.activations import Activation
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Attrs(Activation):
    half: bool = False


def vector(problem):
    x, attrs = problem["x"], problem.attrs
    return [
        kc.Pass(
            Path(__file__).with_name("activate.wgsl.jinja"),
            bindings={"x": kc.read(x, 4), "y": kc.write(problem["y"], 4)},
            workgroups=x.size // 256,
            workgroup_size=64,
            uniforms=attrs.uniforms,
            constants={
                "kind": attrs.kind,
                "half": attrs.half,
                "macros": str(SHADERS / "_shared/activation.wgsl.jinja"),
            },
        )
    ]


ACTIVATE = kc.Op(
    name="test.Activate",
    inputs=[kc.Port("x")],
    outputs=[kc.Port("y", like="x")],
    attrs=Attrs,
    reference=lambda inputs, attrs: {"y": attrs(inputs["x"])},
    tolerance=lambda call, inputs: {
        "y": kc.Tolerance(absolute=call.attrs.error(inputs["x"], half=call.attrs.half))
    },
    variants=[vector],
)


@kc.hookimpl
def kconsole_family():
    return kc.Family(ops=[ACTIVATE])
