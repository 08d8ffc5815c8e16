"""An op whose kernel can be slowed by any amount, for benchmarks/gate.py."""

from pathlib import Path

import kconsole as kc

HERE = Path(__file__).parent
WORKGROUP_SIZE = 256


def wasteful(problem: kc.Problem[None]) -> kc.Answer:
    """Doubles x, and does the same to some scratch memory for nothing."""
    x, y = problem["x"], problem["y"]
    if x.size % 4:
        return kc.Wrong("the size is no multiple of 4")
    vectors = x.size // 4
    wasted = vectors * problem.tunables["WASTE"] // 1000
    source, sink = (kc.Tensor(name, "float32", (max(wasted, 1), 4)) for name in ("source", "sink"))
    return [
        kc.Pass(
            HERE / "slowable.wgsl.jinja",
            bindings={
                "x": kc.read(x, 4),
                "y": kc.write(y, 4),
                "source": kc.read(source, 4),
                "sink": kc.write(sink, 4),
            },
            uniforms={"vectors": vectors, "wasted": wasted},
            workgroups=kc.ceil_div(vectors + wasted, WORKGROUP_SIZE),
            workgroup_size=WORKGROUP_SIZE,
        )
    ]


@kc.hookimpl
def kconsole_family() -> kc.Family:
    op = kc.Op(
        name="gate.Slowable",
        inputs=[kc.Port("x", ["float32"])],
        outputs=[kc.Port("y", like="x")],
        reference=lambda inputs, _: {"y": inputs["x"] * 2},
        variants=[wasteful],
        tunables=[kc.Tunable("WASTE", 0, range(4001), doc="Needless work, in thousandths of the real work.")],
    )
    return kc.Family(ops=[op], cases=[HERE / "bench.json"])
