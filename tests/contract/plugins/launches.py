"""An op that triples its input, with a variant for each thing that a pass can do."""

import numpy as np
from statements import HERE, each

import kconsole as kc


def _ports(problem, width=1, **keywords):
    return {"x": kc.read(problem["x"], width, **keywords), "y": kc.write(problem["y"], width, **keywords)}


def box(problem):
    count = problem["x"].size
    return [
        kc.Pass(
            HERE / "box.wgsl.jinja",
            bindings=_ports(problem),
            workgroups=(2, 3, kc.ceil_div(count, 6 * 32)),
            workgroup_size=(4, 4, 2),
            uniforms={"count": count},
            label="in a box",
        )
    ]


def overridden(problem):
    count, size = problem["x"].size, problem.tunables["WORKGROUP_SIZE"]
    return [
        kc.Pass(
            HERE / "entries.wgsl.jinja",
            bindings=_ports(problem),
            workgroups=(kc.ceil_div(count, size),),
            uniforms={"count": count},
            entry_point="scale",
            overrides={"SIZE": size, "factor": np.float32(-3), "negate": True},
        )
    ]


def arrays(problem):
    uniforms = {
        "terms": [0.5, 0.25, 0.25, 1.0, 4.0],
        "after": 2,
        "signed": np.array([7, -1], np.int32),
        "none": (),
        "places": range(3),
    }
    body = """var sum = f32(params_signed(1u)) - f32(params_places(params.after) + params_none_length);
    for (var k = 0u; k < params_terms_length; k++) { sum += params_terms(k); }
    store_y(i, load_x(i) * sum);"""
    return [each(problem["x"].size, body, _ports(problem), uniforms)]


def tabled(problem):
    squares = kc.table(np.arange(64) ** 2, "float16")
    codes = kc.table(np.array([0, -1, 2], np.int8), packed=True)
    bindings = {**_ports(problem), "squares": kc.read(squares), "codes": kc.read(codes)}
    return [
        each(problem["x"].size, "store_y(i, load_x(i) * (load_squares(2u) + f32(load_codes(1u))));", bindings)
    ]


def halves(width):
    def variant(problem):
        if problem["x"].dtype != "float16":
            return kc.Wrong("it is for float16")
        size = problem["x"].size
        tripled = "array(v[0] * 3h, v[1] * 3h)" if width == 8 else "v * 3h"
        body = f"let v = load_x(i); store_y_first(i, {tripled}, params.size - i * {width}u);"
        return [each(kc.ceil_div(size, width), body, _ports(problem, width, native=True), {"size": size})]

    variant.__name__ = f"halves_{width}"
    return variant


def _indirect(problem, workgroups):
    grid, count = kc.Tensor("grid", "uint32", (3,)), problem["x"].size
    body = f"store_grid(i, select(1u, {workgroups}, i == 0u));"
    return [
        each(3, body, {"grid": kc.write(grid)}, {"size": count}, label="count"),
        kc.Pass(
            HERE / "indirect.wgsl.jinja",
            bindings=_ports(problem),
            workgroups=grid,
            workgroup_size=64,
            uniforms={"count": count},
        ),
    ]


def indirect(problem):
    return _indirect(problem, "(params.size + 63u) / 64u")


def indirect_short(problem):
    return _indirect(problem, "params.size / 64u")


def indirect_huge(problem):
    return _indirect(problem, "0x7fffffffu")


def _prepared(problem, body):
    x, y = problem["x"], problem["y"]
    doubled = kc.Tensor("doubled", "float32", x.shape)
    preparing = {"x": kc.read(x), "doubled": kc.write(doubled)}
    running = {"x": kc.read(x), "doubled": kc.write(doubled), "y": kc.write(y)}
    return [
        each(x.size, "store_doubled(i, load_x(i) * 2.0);", preparing, label="double", prepare=True),
        each(x.size, "store_y(i, load_x(i) + load_doubled(i));" + body, running, label="add"),
    ]


def prepared(problem):
    return _prepared(problem, "")


def spoils_its_preparation(problem):
    return _prepared(problem, "store_doubled(i, 0.0);")


def plain(problem):
    if problem["x"].dtype != "float32":
        return kc.Wrong("it is for float32")
    return [
        kc.Pass(
            HERE / "plain.wgsl",
            plain=True,
            bindings={"source": kc.read(problem["x"]), "results": kc.write(problem["y"])},
            uniforms={"settings": {"scale": {"flip": -1, "factors": [0, 0, 0, 0, 0, -3]}}, "offset": 0},
            workgroups=kc.ceil_div(problem["x"].size, 32),
        )
    ]


def plain_subgroups(problem):
    if problem["x"].dtype != "float32":
        return kc.Wrong("it is for float32")
    workgroups = kc.ceil_div(problem["x"].size, 64)
    return [kc.Pass(HERE / "lanes.wgsl", plain=True, bindings=_ports(problem), workgroups=workgroups)]


RIGHT = [box, overridden, arrays, tabled, indirect, prepared, plain, plain_subgroups]


@kc.hookimpl
def kconsole_family():
    triple = kc.Op(
        name="test.Triple",
        inputs=[kc.Port("x")],
        outputs=[kc.Port("y", like="x")],
        reference=lambda inputs, attrs: {"y": inputs["x"] * 3},
        variants=[*RIGHT, *map(halves, (1, 2, 4, 8)), indirect_short, indirect_huge, spoils_its_preparation],
    )
    return kc.Family(ops=[triple])
