"""A copy, with a variant for each plant in the templates beside this file. Those named `ok_` are controls."""

import re
from pathlib import Path

import kconsole as kc

HERE = Path(__file__).parent
PLANTS = {
    f"{template.name.partition('.')[0].replace('-', '_')}_{plant}": (template, plant)
    for template in sorted(HERE.glob("*.wgsl.jinja"))
    for plant in re.findall(r'plant == "(\w+)"', template.read_text())
}


def planted(name):
    template, plant = PLANTS[name]

    def variant(problem):
        x, y = problem["x"], problem["y"]
        groups = kc.ceil_div(y.size, 64)
        bindings = {
            "x": kc.read(x),
            "wide": kc.read(x, 4),
            "window": kc.read(x, window=range(min(x.size, 64))),
            "y": kc.write(y),
            "spare": kc.write(kc.Tensor("spare", "float32", (groups * 64,))),
            "ragged": kc.write(kc.Tensor("ragged", "float32", (6,)), 4),
            "counter": kc.atomic(kc.Tensor("counter", "uint32", (1,))),
        }
        return [
            kc.Pass(
                template,
                bindings=bindings,
                uniforms={"n": y.size},
                constants={"plant": plant},
                workgroups=groups,
                workgroup_size=64,
                zero_workgroup_memory="unzeroed" not in plant,
            )
        ]

    variant.__name__ = name
    return variant


def _through_indices(problem, indirect):
    x, y = problem["x"], problem["y"]
    groups, shader = kc.ceil_div(y.size, 64), HERE / "gather.wgsl"
    indices, grid = kc.Tensor("indices", "uint32", (y.size,)), kc.Tensor("grid", "uint32", (3,))
    first = {"indices": kc.write(indices), "grid": kc.write(grid)}
    second = {"x": kc.read(x), "y": kc.write(y), "indices": kc.read(indices)}
    return [
        kc.Pass(shader, bindings=first, workgroups=groups, entry_point="number", plain=True),
        kc.Pass(
            shader, bindings=second, workgroups=grid if indirect else groups, entry_point="gather", plain=True
        ),
    ]


def indices_in_scratch(problem):
    return _through_indices(problem, indirect=False)


def grid_in_scratch(problem):
    return _through_indices(problem, indirect=True)


COPY = kc.Op(
    name="test.Copy",
    inputs=[kc.Port("x", ("float32",))],
    outputs=[kc.Port("y", like="x")],
    reference=lambda inputs, attrs: {"y": inputs["x"]},
    variants=[*map(planted, PLANTS), indices_in_scratch, grid_in_scratch],
    moves_data=True,
)


@kc.hookimpl
def kconsole_family():
    return kc.Family(ops=[COPY])
