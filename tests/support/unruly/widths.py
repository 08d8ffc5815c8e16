"""A copy at every width, for each dtype: all that the engine declares for a binding."""

from pathlib import Path

import numpy as np

import kconsole as kc

SPILL = {"int8": 256, "uint8": 256, "int16": 65536}


def at_width(width):
    def variant(problem):
        x, y = problem["x"], problem["y"]
        step = kc.Pass(
            Path(__file__).with_name("widths.wgsl.jinja"),
            bindings={"x": kc.read(x, width), "y": kc.write(y, width)},
            uniforms={"count": x.size, "spill": np.int32(SPILL.get(x.dtype, 0))},
            workgroups=kc.ceil_div(x.size, 32 * width),
            workgroup_size=32,
        )
        return [step]

    variant.__name__ = f"width{width}"
    return variant


@kc.hookimpl
def kconsole_family():
    op = kc.Op(
        name="test.Copy",
        inputs=(kc.Port("x", kc.DTYPES),),
        outputs=(kc.Port("y", like="x"),),
        reference=lambda inputs, _: {"y": inputs["x"]},
        variants=[at_width(width) for width in (1, 2, 4, 8)],
    )
    return kc.Family(ops=(op,))
