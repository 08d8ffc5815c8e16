"""Ops without a `draw`, whose faulty variants are right on the default inputs."""

from pathlib import Path

import numpy as np

import kconsole as kc

HERE = Path(__file__).parent


def variants(template, groups, *names):
    def named(fault):
        def variant(problem):
            x = problem["x"]
            return [
                kc.Pass(
                    HERE / template,
                    bindings={"x": kc.read(x), "y": kc.write(problem["y"])},
                    workgroups=kc.ceil_div(groups(x), 32),
                    workgroup_size=32,
                    uniforms={"count": groups(x), "length": x.shape[-1]},
                    constants={"fault": fault},
                )
            ]

        variant.__name__ = fault
        return variant

    return [named(name) for name in ("sound", *names)]


def softmax(inputs, attrs):
    powers = np.exp(inputs["x"] - inputs["x"].max(axis=-1, keepdims=True))
    return {"y": powers / powers.sum(axis=-1, keepdims=True)}


SOFTMAX = kc.Op(
    name="test.RowSoftmax",
    inputs=[kc.Port("x", ("float32",))],
    outputs=[kc.Port("y", like="x")],
    reference=softmax,
    tolerance=lambda call, inputs: {"y": kc.Tolerance(relative=1e-3, absolute=1e-30)},
    examples=lambda size: [kc.Example({"x": (3, size)})],
    tunables=(),
    variants=variants(
        "softmax.wgsl.jinja",
        lambda x: x.shape[0],
        *("first_1024", "from_minus_10000", "skips_first", "skips_middle", "skips_last", "no_maximum"),
    ),
)
NIBBLES = kc.Op(
    name="test.Nibbles",
    inputs=[kc.Port("x", ("uint8", "uint32"))],
    outputs=[kc.Port("y", ("float32",))],
    reference=lambda inputs, attrs: {"y": sum((inputs["x"] >> shift) & 15 for shift in range(0, 32, 4))},
    tunables=(),
    variants=variants("nibbles.wgsl.jinja", lambda x: x.size, "drops_bit_7", "drops_bit_31"),
)


@kc.hookimpl
def kconsole_family():
    return kc.Family(ops=[SOFTMAX, NIBBLES])
