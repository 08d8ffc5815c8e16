"""Ops that are made of other ops' selectors, and a rival with a tunable of its own."""

import numpy as np
from statements import each

import kconsole as kc


def two_layers(problem):
    """Both products split their sums, and so both have scratch of one name."""
    x, w, v = problem["x"], problem["w"], problem["v"]
    hidden, active = (kc.Tensor(name, x.dtype, (x.shape[0], w.shape[1])) for name in ("partial", "active"))
    split = {"SPLIT_K": 2}
    return [
        *problem.select("MatMul", {"a": x, "b": w}, {"y": hidden}, tunables=split),
        *problem.select("LeakyRelu", {"x": hidden}, {"y": active}, attrs={"alpha": np.float32(0.5)}),
        *problem.select("MatMul", {"a": active, "b": v}, {"y": problem["y"]}, tunables=split),
    ]


def layers(inputs, attrs):
    hidden = inputs["x"] @ inputs["w"]
    return {"y": np.where(hidden < 0, hidden / 2, hidden) @ inputs["v"]}


LAYERS = kc.Op(
    name="test.TwoLayers",
    inputs=[kc.Port("x", ("float32", "int8")), kc.Port("w", like="x"), kc.Port("v", like="x")],
    outputs=[kc.Port("y", like="x")],
    shapes=lambda inputs, attrs: {"y": (inputs["x"].shape[0], inputs["v"].shape[1])},
    reference=layers,
    tolerance=lambda call, inputs: {"y": kc.Tolerance(absolute=1e-3)},
    variants=[two_layers],
)


def through_a_cache(problem):
    """Fills a cache of zeros through a host port, then appends x to it in place."""
    x, y = problem["x"], problem["y"]
    return [
        *problem.select("ConstantOfShape", {"input": kc.table(y.shape, "uint32")}, {"output": y}),
        *problem.select(
            "Append", {"past": y, "row": x.view(shape=(x.size,)), "at": kc.table(1, "uint32")}, {"present": y}
        ),
    ]


SECOND_ROW = kc.Op(
    name="test.SecondRow",
    inputs=[kc.Port("x")],
    outputs=[kc.Port("y", like="x")],
    shapes=lambda inputs, attrs: {"y": (2, inputs["x"].size)},
    reference=lambda inputs, attrs: {"y": np.outer([0, 1], inputs["x"]) + 0.0},
    variants=[through_a_cache],
)


def prepares(problem):
    x, copy = problem["x"], kc.Tensor("copy", "float32", problem["x"].shape)
    return [
        each(
            x.size,
            "store_c(i, load_x(i));",
            {"x": kc.read(x), "c": kc.write(copy)},
            label="pack",
            prepare=True,
        ),
        each(
            x.size, "store_y(i, -load_c(i));", {"c": kc.read(copy), "y": kc.write(problem["y"])}, label="use"
        ),
    ]


def twice(problem):
    between = kc.Tensor("copy", "float32", problem["x"].shape)
    first = problem.select("test.Negate", {"x": problem["x"]}, {"y": between})
    return first + problem.select("test.Negate", {"x": between}, {"y": problem["y"]})


def _unary(name, reference, variant):
    ports = {"inputs": [kc.Port("x")], "outputs": [kc.Port("y", like="x")]}
    return kc.Op(
        name=name, reference=lambda inputs, attrs: {"y": reference(inputs["x"])}, variants=[variant], **ports
    )


def strided_rival(problem):
    x, run = problem["x"], problem.tunables["RUN"]
    body = """for (var k = i * params.run; k < min((i + 1u) * params.run, params.size); k++) {
        store_y(k, abs(load_x(k)));
    }"""
    bindings = {"x": kc.read(x), "y": kc.write(problem["y"])}
    return [each(kc.ceil_div(x.size, run), body, bindings, {"run": run, "size": x.size})]


@kc.hookimpl
def kconsole_family():
    return kc.Family(
        ops=[
            LAYERS,
            SECOND_ROW,
            _unary("test.Negate", np.negative, prepares),
            _unary("test.Same", np.positive, twice),
        ],
        variants={"ai.onnx.Abs": [strided_rival]},
        tunables={"ai.onnx.Abs": [kc.Tunable("RUN", 2, (1, 2, 4))]},
    )
