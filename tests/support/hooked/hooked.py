"""A product with every kind of hook: y is (a + 1) @ (2 b) + shift + batch number, its columns reversed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import kconsole as kc
from kconsole.kit import View
from kconsole_ops._shared.product.problem import Epilogue, Load, Product
from kconsole_ops._shared.product.variants import FORMS, TUNABLES, best_form, product_variants

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Attrs:
    loads: bool = True
    along_k: bool = False


def reference(inputs, attrs):
    a, b = (inputs["p"] + 1, inputs["q"] * 2) if attrs.loads else (inputs["p"], inputs["q"])
    return {"r": (a @ b + inputs["shift"][:, None] + np.arange(len(a))[:, None, None])[..., ::-1]}


def product_of(problem):
    (batches, m, k), n = problem["p"].shape, problem["q"].shape[-1]
    p, q = View(problem["p"], (m * k, k, 0, 1)), View(problem["q"], (k * n, 0, 1, n))
    views = {"y": View(problem["r"], (m * n, n, 0, 0), reach=n - 1)}
    epilogue = Epilogue(
        template=HERE / "finish.wgsl.jinja",
        views={"shift": View(problem["shift"], (0, 1, 0, 0))},
        uniforms={"columns": n},
        scatter_width=1,
    )
    if not problem.attrs.loads:
        return Product((batches, m, n, k), {"a": p, "b": q, **views}, epilogue=epilogue)
    along_k, dtype = problem.attrs.along_k, problem["p"].dtype
    loads = {
        "a": Load(template=HERE / "load.wgsl.jinja", views={"p": p}, along_k=along_k, dtype=dtype),
        "b": Load(
            template=HERE / "load.wgsl.jinja", views={"q": q}, along_k=along_k, dtype=dtype, decodes=True
        ),
    }
    return Product((batches, m, n, k), views, loads=loads, epilogue=epilogue)


def best(problem):
    return best_form(problem, product_of(problem))


@kc.hookimpl
def kconsole_family():
    op = kc.Op(
        name="test.Hooked",
        inputs=[kc.Port(name, ("int32", "float16")) for name in ("p", "q", "shift")],
        outputs=[kc.Port("r", like="p")],
        attrs=Attrs,
        shapes=lambda inputs, attrs: {"r": (*inputs["p"].shape[:2], inputs["q"].shape[-1])},
        reference=reference,
        variants=[*product_variants(product_of, FORMS), best],
        tunables=TUNABLES,
    )
    return kc.Family(ops=[op])
