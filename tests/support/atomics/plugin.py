"""Folds by atomics, whose variants do or do not set the element that they fold into."""

from pathlib import Path

import numpy as np

import kconsole as kc

TEMPLATE = Path(__file__).with_name("fold.wgsl.jinja")


def fold(name, function, reduce):
    def stage(problem, stage, into, **more):
        x = problem["x"]
        return kc.Pass(
            TEMPLATE,
            bindings={"x": kc.read(x), "into": kc.atomic(into), **more},
            workgroups=kc.ceil_div(x.size, 256),
            workgroup_size=256,
            uniforms={"count": x.size},
            constants={"stage": stage},
        )

    def sound(problem):
        return [stage(problem, "set", problem["y"]), stage(problem, function, problem["y"])]

    def unset_output(problem):
        return [stage(problem, function, problem["y"])]

    def unset_scratch(problem):
        into = kc.Tensor("into", problem["y"].dtype, (1,))
        return [stage(problem, function, into), stage(problem, "copy", into, y=kc.write(problem["y"]))]

    return kc.Op(
        name=f"test.{name}",
        inputs=[kc.Port("x", ("int32", "uint32"))],
        outputs=[kc.Port("y", like="x")],
        shapes=lambda inputs, attrs: {"y": (1,)},
        reference=lambda inputs, attrs: {"y": reduce(inputs["x"], keepdims=True)},
        variants=[sound, unset_output, unset_scratch],
    )


@kc.hookimpl
def kconsole_family():
    folds = [("Least", "atomicMin", np.min), ("Most", "atomicMax", np.max), ("Total", "atomicAdd", np.sum)]
    return kc.Family(ops=[fold(*row) for row in folds])
