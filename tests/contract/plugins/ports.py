"""An op for each thing that a port, a reference or a shape rule can do."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from statements import each, named

import kconsole as kc


def copying(width, body="store_y_first(i, load_x(i), params.size - i * WIDTHu);"):
    def variant(problem):
        x, y = problem["x"], problem["y"]
        bindings = {"x": kc.read(x, width), "y": kc.write(y, width)}
        return [
            each(kc.ceil_div(x.size, width), body.replace("WIDTH", str(width)), bindings, {"size": x.size})
        ]

    return variant


def mover(name, dtypes, faulty, **storage):
    variants = [named(f"width_{width}", copying(width)) for width in (1, 2, 4, 8)]
    return kc.Op(
        name=name,
        inputs=[kc.Port("x", dtypes, **storage)],
        outputs=[kc.Port("y", like="x", **storage)],
        reference=lambda inputs, attrs: {"y": inputs["x"]},
        moves_data=True,
        variants=variants + [named(name, copying(1, body)) for name, body in faulty.items()],
    )


PACKED = mover(
    "test.CopyBytes",
    ("uint8", "int8", "bool"),
    {
        "skips_one": "if (i != 5u) { store_y(i, load_x(i)); }",
        "overruns": "store_y(i, load_x(i)); store_y(i + 8u * u32(i + 1u == params.count), load_x(i));",
    },
    packed=True,
)
WIDE = mover(
    "test.CopyInt64",
    ("int64",),
    {"low_word": "store_y(i, vec2(load_x(i).x, 0u));", "off_by_one": "store_y(i, load_x(i) ^ vec2(1u, 0u));"},
)


def nibbles(problem):
    """Reads the packed weights as words, eight codes at a time."""
    (rows, row_bytes), a = problem["b"].shape, problem["a"]
    body = """var sum = 0.0;
    for (var k = 0u; k < params.depth; k++) {
        sum += load_a(k) * (f32(extractBits(load_b(i * params.depth / 8u + k / 8u), k % 8u * 4u, 4u)) - 8.0);
    }
    store_y(i, sum);"""
    bindings = {"a": kc.read(a), "b": kc.read(problem["b"].view("uint32")), "y": kc.write(problem["y"])}
    return [each(rows, body, bindings, {"depth": 2 * row_bytes}, iterations=a.size)]


def four_bit_product(inputs, attrs):
    codes = np.stack([inputs["b"] & 15, inputs["b"] >> 4], axis=-1).reshape(len(inputs["b"]), -1)
    return {"y": (codes - 8) @ inputs["a"]}


FOUR_BITS = kc.Op(
    name="test.FourBits",
    inputs=[kc.Port("a", ("float32",)), kc.Port("b", ("uint8",), packed=True)],
    outputs=[kc.Port("y", like="a")],
    shapes=lambda inputs, attrs: {"y": inputs["b"].shape[:1]},
    reference=four_bit_product,
    tolerance=lambda call, inputs: {"y": kc.Tolerance(absolute=1e-3)},
    flops=lambda call: 2 * call["y"].size * call["a"].size,
    signature=lambda call: kc.Tensor("weights", "uint4", (call["y"].size, call["a"].size)),
    variants=[nibbles],
)


def appending(body):
    def variant(problem):
        present, row = problem["present"], problem["row"]
        if not present.shares:
            return kc.Wrong("the cache grows")
        bindings = {"row": kc.read(row), "present": kc.write(present)}
        return [
            each(row.size, body, bindings, {"at": problem["at"].values[0] * row.size, "size": present.size})
        ]

    return variant


def append(inputs, attrs, call):
    present = np.zeros(call["present"].shape)
    present[: len(inputs["past"])] = inputs["past"]
    present[inputs["at"]] = inputs["row"]
    return {"present": present}


def grows(problem):
    """For a present cache that is larger than the past one, and so has its own buffer."""
    past, row, present = problem["past"], problem["row"], problem["present"]
    if present.shares:
        return kc.Wrong("the cache is written in place")
    body = """var v = select(0.0, load_past(i), i < params.past);
    if (i - params.at < params.row) { v = load_row(i - params.at); }
    store_present(i, v);"""
    uniforms = {"past": past.size, "row": row.size, "at": problem["at"].values[0] * row.size}
    bindings = {"past": kc.read(past), "row": kc.read(row), "present": kc.write(present)}
    return [each(present.size, body, bindings, uniforms)]


WRITE = "store_present(params.at + i, load_row(i));"
APPEND = kc.Op(
    name="test.Append",
    inputs=[kc.Port("past"), kc.Port("row", like="past"), kc.Port("at", ("uint32",), host=True)],
    outputs=[kc.Port("present", like="past", shares="past")],
    shapes=lambda inputs, attrs, call: {"present": call.outputs.get("present", inputs["past"]).shape},
    reference=append,
    bytes=lambda call: 2 * call["row"].nbytes,
    signature="row",
    examples=lambda size: [kc.Example({"past": (3, size), "row": (size,), "at": np.array(1)})],
    variants=[
        named("in_place", appending(WRITE)),
        grows,
        named("idle", appending("")),
        named("nudges", appending(WRITE + " if (i == 0u) { store_present(0u, load_present(0u) + 1e-3); }")),
        named("overruns", appending(WRITE + " if (i == 0u) { store_present(params.size, 0.0); }")),
    ],
)


def adds(problem):
    body = "store_state(i, load_state(i) + load_x(i));"
    return [each(problem["x"].size, body, {"x": kc.read(problem["x"]), "state": kc.write(problem["state"])})]


ACCUMULATE = kc.Op(
    name="test.Accumulate",
    inputs=[kc.Port("state"), kc.Port("x", like="state")],
    outputs=[kc.Port("state", optional=True)],
    reference=lambda inputs, attrs: {"state": inputs["state"] + inputs["x"]},
    variants=[adds],
)


def picks(problem):
    bindings = {"x": kc.read(problem["x"]), "at": kc.read(problem["at"]), "y": kc.write(problem["y"])}
    body = "store_y(i, load_x(load_at(i % params.picks)));"
    return [each(problem["y"].size, body, bindings, {"picks": problem["at"].size})]


REPEAT = kc.Op(
    name="test.GatherAndRepeat",
    inputs=[kc.Port("x"), kc.Port("at", ("uint32",), specials=(0,))],
    outputs=[kc.Port("y", like="x")],
    shapes=lambda inputs, attrs, call: {"y": call["y"].shape},
    reference=lambda inputs, attrs, call: {"y": np.resize(inputs["x"][inputs["at"]], call["y"].shape)},
    draw=lambda call, rng: {"at": rng.integers(0, call["x"].size, call["at"].shape)},
    examples=lambda size: [kc.Example({"x": (5,), "at": (3,)}, outputs={"y": (size,)})],
    moves_data=True,
    variants=[picks],
)


@dataclass(frozen=True)
class CubeAttrs:
    to: Literal["float32", "float16", "float64"] = "float16"


def cube(inputs, attrs, call):
    square = kc.round_to(inputs["x"] ** 2, call["y"].dtype)
    return {"y": square * inputs["x"]}


def cubing(square):
    def variant(problem):
        body = f"let v = load_x(i); store_y(i, {square} * v);"
        return [each(problem["x"].size, body, {"x": kc.read(problem["x"]), "y": kc.write(problem["y"])})]

    return variant


# By its bits, as drivers drop a round trip through f16 or truncate in it.
TO_HALF = "bitcast<f32>((bitcast<u32>(v * v) + 0xfffu + ((bitcast<u32>(v * v) >> 13u) & 1u)) & ~0x1fffu)"
CUBE = kc.Op(
    name="test.Cube",
    inputs=[kc.Port("x", ("float16",))],
    outputs=[kc.Port("y")],
    attrs=CubeAttrs,
    dtypes=lambda inputs, attrs: {"y": attrs.to},
    reference=cube,
    draw=lambda call, rng: {"x": rng.uniform(1, 4, call["x"].shape)},
    variants=[
        named("in_stages", cubing(TO_HALF)),
        named("at_once", cubing("v * v")),
    ],
)


def in_order(problem):
    body = """var found = 0u;
    for (var k = 0u; k < params.size; k++) { if (load_x(k) > 0.0) { store_y(found, k); found++; } }"""
    x = problem["x"]
    return [
        each(1, body, {"x": kc.read(x), "y": kc.write(problem["y"])}, {"size": x.size}, iterations=x.size)
    ]


POSITIVE = kc.Op(
    name="test.Positive",
    inputs=[kc.Port("x")],
    outputs=[kc.Port("y", ("uint32",))],
    shapes=lambda inputs, attrs: {"y": (None,)},
    reference=lambda inputs, attrs: {"y": np.flatnonzero(inputs["x"] > 0)},
    variants=[in_order],
)


def keeping(value):
    def variant(problem):
        body = f"""var found = 0u;
        for (var k = 0u; k < params.size; k++) {{
            if (load_keep(k) != 0u) {{ store_y(found, {value}); found++; }}
        }}"""
        bindings = {"x": kc.read(problem["x"]), "keep": kc.read(problem["keep"]), "y": kc.write(problem["y"])}
        return [each(1, body, bindings, {"size": problem["x"].size}, iterations=problem["x"].size)]

    return variant


COMPRESS = kc.Op(
    name="test.Compress",
    inputs=[kc.Port("x"), kc.Port("keep", ("bool",))],
    outputs=[kc.Port("y", like="x")],
    shapes=lambda inputs, attrs: {"y": (None,)},
    reference=lambda inputs, attrs: {"y": inputs["x"][inputs["keep"]]},
    moves_data=True,
    variants=[named("right", keeping("load_x(k)")), named("zeros", keeping("0.0"))],
)


def nearly(problem):
    body = "store_state(i, sqrt(abs(load_state(i))) * 1.0000001);"
    return [each(problem["state"].size, body, {"state": kc.write(problem["state"])})]


ROOT = kc.Op(
    name="test.RootInPlace",
    inputs=[kc.Port("state")],
    outputs=[kc.Port("state")],
    reference=lambda inputs, attrs: {"state": np.sqrt(np.abs(inputs["state"]))},
    variants=[nearly],
)


def parts(problem):
    x, passes, start = problem["x"], [], 0
    for y in problem.outputs.values():
        bindings = {"x": kc.read(x), "y": kc.write(y)}
        passes.append(each(y.size, "store_y(i, load_x(params.start + i));", bindings, {"start": start}))
        start += y.size
    return passes


def split(inputs, attrs, call):
    ends = np.cumsum([y.size for y in call.outputs.values()])
    return dict(zip(call.outputs, np.split(inputs["x"], ends[:-1]), strict=True))


SPLIT = kc.Op(
    name="test.Split",
    inputs=[kc.Port("x")],
    outputs=[kc.Port(f"y{n}", like="x", optional=n > 0) for n in range(3)],
    shapes=lambda inputs, attrs, call: {name: y.shape for name, y in call.outputs.items()},
    reference=split,
    examples=lambda size: [kc.Example({"x": (size + 2,)}, outputs={"y0": (size,), "y1": (2,)})],
    moves_data=True,
    variants=[parts],
)


@kc.hookimpl
def kconsole_family():
    return kc.Family(
        ops=[PACKED, WIDE, FOUR_BITS, APPEND, ACCUMULATE, REPEAT, CUBE, POSITIVE, COMPRESS, ROOT, SPLIT]
    )
