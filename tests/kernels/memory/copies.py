"""Copies that are right only where workgroup memory starts as zeros, or where `arrayLength()` is true."""

from pathlib import Path

import kconsole as kc

HERE = Path(__file__).parent


def plain(name, shader, **fields):
    def variant(problem):
        bindings = {"source": kc.read(problem["x"]), "result": kc.write(problem["y"])}
        groups = kc.ceil_div(problem["x"].size, 16)
        return [kc.Pass(HERE / shader, plain=True, bindings=bindings, workgroups=groups, **fields)]

    variant.__name__ = name
    return variant


def template(name, surplus="surplus", **fields):
    def variant(problem):
        return [
            kc.Pass(
                HERE / "counter.wgsl.jinja",
                bindings={"x": kc.read(problem["x"]), "y": kc.write(problem["y"])},
                uniforms={"count": problem["x"].size},
                constants={"surplus": surplus},
                workgroups=kc.ceil_div(problem["x"].size, 64),
                workgroup_size=64,
                **fields,
            )
        ]

    variant.__name__ = name
    return variant


VARIANTS = [
    template("counter"),
    template("undeclared", zero_workgroup_memory=False),
    template("mistyped", "true"),
    plain("by_parameter", "nested.wgsl", entry_point="by_parameter"),
    plain("by_struct", "nested.wgsl", entry_point="by_struct"),
    plain("by_id", "nested.wgsl", entry_point="by_id", overrides={"slots": 50}),
    plain("lengths", "lengths.wgsl"),
    plain("strays", "lengths.wgsl", overrides={"beyond": 9}),
    plain("pointer", "pointer.wgsl"),
    plain("pointer_strays", "pointer.wgsl", overrides={"beyond": 9}),
]


@kc.hookimpl
def kconsole_family():
    ports = {"inputs": [kc.Port("x", ("float32",))], "outputs": [kc.Port("y", like="x")]}
    copy = kc.Op(
        name="test.Copy", **ports, reference=lambda i, a: {"y": i["x"]}, variants=VARIANTS, moves_data=True
    )
    return kc.Family(ops=[copy])
