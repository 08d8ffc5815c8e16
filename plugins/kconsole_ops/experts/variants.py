"""Runs the layers of all experts as products, of which each batch is a group of tokens with one expert."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import kconsole as kc
from kconsole.kit import View, capacity, previous_power_of_two
from kconsole_ops._shared.product.problem import Epilogue, Load, Product
from kconsole_ops._shared.product.variants import best_form
from kconsole_ops._shared.product.weight_dots import WEIGHT_FORMS
from kconsole_ops._shared.product.weights import Weights, weight_load
from kconsole_ops.experts.definition import Attrs, sizes_of
from kconsole_ops.experts.routing import FOLDER, Routing, route


def by_token(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Each token streams the weights of its own experts, for few tokens."""
    sizes, passes = sizes_of(problem.inputs, problem.attrs), _mixture(problem, 1)
    if sizes.tokens > 1 and 2 * sizes.tokens * problem.attrs.k > sizes.experts and isinstance(passes, list):
        return kc.Slow("several tokens are likely to read the weights of one expert", passes)
    return passes


def by_expert(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Gathers the tokens of each expert into groups, which share each load of its weights."""
    sizes = sizes_of(problem.inputs, problem.attrs)
    each = kc.ceil_div(sizes.tokens * problem.attrs.k, sizes.experts)
    # A group of 8 would read the weights twice. Larger groups than a quarter of the mean leave much padding.
    rows = 4 if each <= 4 else 16 if each <= 16 else min(max(previous_power_of_two(each // 4), 32), 128)
    return _mixture(problem, problem.tunables["GROUP_ROWS"] or rows)


def _whole(tensor: kc.Tensor) -> View:
    return View(tensor, (0, 0, 0, 0), max(tensor.size - 1, 0))


def _layer(
    problem: kc.Problem[Attrs], routing: Routing, layer: str, x: kc.Tensor, y: kc.Tensor
) -> Iterator[Product]:
    """Yield a product for each run of experts whose weights fit one binding. y has a row for each pair."""
    attrs, sizes, codes = problem.attrs, sizes_of(problem.inputs, problem.attrs), problem[f"{layer}T"]
    n, depth = sizes.layers(attrs)[layer]
    scales = problem.inputs.get(f"{layer}ScalesT")
    weights = Weights(codes=codes, pitch=depth, bits=attrs.bits, scales=scales, block=attrs.block)
    tables = {name: _whole(tensor) for name, tensor in routing.tables.items()}
    addends = {
        "offsets": problem.inputs.get(f"{layer}BiasT"),
        "routing_weights": routing.shares if layer == "fc2" else None,
    }
    activates = layer == "fc1" and not attrs.fusion and "fc3T" not in problem.inputs
    epilogue = Epilogue(
        template=FOLDER / "finish.wgsl.jinja",
        views=tables | {name: _whole(tensor) for name, tensor in addends.items() if tensor},
        uniforms=attrs.activation.uniforms,
        constants={"kind": attrs.activation.kind if activates else "Identity"},
        scatter_width=1 if n % 4 else 4,
    )
    run = max(capacity(problem, codes) * sizes.experts // codes.size, 1) if codes.size else sizes.experts
    for first in range(0, sizes.experts if n else 0, run):
        experts = range(first, min(first + run, sizes.experts))
        uniforms = {"tokens": sizes.tokens, "groups": routing.groups, "rows": routing.rows, "columns": n}
        uniforms |= {"first_expert": first, "experts": len(experts), "length": depth}
        gathered = Load(
            template=FOLDER / "gathered.wgsl.jinja",
            along_k=True,
            dtype=x.dtype,
            idles=True,
            views={"x": _whole(x), **tables},
            widths={"x": 1 if depth % 4 else 4},
            uniforms=uniforms | {"pairs_a_row": 1 if layer == "fc2" else attrs.k},
        )
        yield Product(
            (routing.groups, routing.rows, n, depth),
            {"y": _whole(y)},
            loads={"a": gathered, "b": weight_load(weights, x.dtype, 1, range(first * n, experts.stop * n))},
            epilogue=replace(epilogue, uniforms={**epilogue.uniforms, **uniforms}),
            scratch=f"{layer} parts",
        )


def _gating(problem: kc.Problem[Attrs], first: kc.Tensor, third: kc.Tensor, y: kc.Tensor) -> kc.Pass:
    """Multiply the activated gate by the linear part."""
    attrs, inter = problem.attrs, y.shape[1]
    return kc.Pass(
        FOLDER / "gate.wgsl.jinja",
        bindings={
            "gate": kc.read(first),
            "linear": kc.read(first if attrs.fusion else third),
            "y": kc.write(y),
        },
        workgroups=kc.ceil_div(y.size, 256),
        workgroup_size=256,
        uniforms={
            "count": y.size,
            "inter": inter,
            "pitch": first.shape[1],
            "step": 2 if attrs.fusion == 1 else 1,
            "start": (0, 1, inter)[attrs.fusion],
            "limit": attrs.limit,
            "offset": attrs.linear_offset,
            **attrs.activation.uniforms,
        },
        constants={"kind": attrs.activation.kind},
    )


def _mixture(problem: kc.Problem[Attrs], rows: int) -> list[kc.Pass] | kc.Wrong:
    attrs, sizes, routing = problem.attrs, sizes_of(problem.inputs, problem.attrs), route(problem, rows)
    pairs, output = sizes.tokens * attrs.k, problem["outputT"].view(shape=(sizes.tokens, sizes.hidden))
    results = {name: kc.Tensor(name, "float32", (pairs, n)) for name, (n, _) in sizes.layers(attrs).items()}
    if attrs.k == 1:
        results["fc2"] = output
    passes, x = list(routing.passes), problem["inputT"]
    for layer in (name for name in results if f"{name}T" in problem.inputs):
        if layer == "fc2":
            x = results["fc1"]
            if attrs.fusion or "fc3T" in problem.inputs:
                x = kc.Tensor("gated", "float32", (pairs, sizes.inter))
                passes.append(_gating(problem, results["fc1"], results["fc3"], x))
        for product in _layer(problem, routing, layer, x, results[layer]):
            steps = best_form(problem, product, WEIGHT_FORMS)
            if isinstance(steps, kc.Wrong):
                return steps
            passes += [replace(step, label=f"{layer} {step.label}".strip()) for step in steps]
    if attrs.k > 1:
        shares = results["fc2"].view(shape=(sizes.tokens, attrs.k, sizes.hidden))
        passes += problem.select(
            "ai.onnx.ReduceSum", {"x": shares}, {"y": output}, attrs={"axes": [1], "keepdims": 0}
        )
    return passes
