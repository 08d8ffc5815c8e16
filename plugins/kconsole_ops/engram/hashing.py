"""Declares NGramHashMapping, which hashes the n-grams that end at each token."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape, shape_of_rank
from kconsole_ops._shared.draws import any_integers
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Attrs:
    max_ngram_size: int
    n_head_per_ngram: int
    pad_id: int

    def __post_init__(self) -> None:
        for name, least in (("max_ngram_size", 2), ("n_head_per_ngram", 1), ("pad_id", -(2**31))):
            if not least <= getattr(self, name) < 2**31:
                raise kc.Invalid(
                    f"attrs.{name}", f"must be from {least} to 2^31 - 1, not {getattr(self, name)}"
                )

    @property
    def history(self) -> int:
        """The longest n-gram reaches this many tokens back."""
        return self.max_ngram_size - 1

    @property
    def heads(self) -> int:
        return self.history * self.n_head_per_ngram


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    batch, length = shape_of_rank(inputs, "inputIdsT", 2, 2)
    if shape_of_rank(inputs, "multipliersT", 1, 1)[0] < attrs.max_ngram_size:
        raise kc.Invalid(
            "inputs.multipliersT.shape", f"must hold at least {attrs.max_ngram_size} multipliers"
        )
    require_shape(inputs, "vocabSizesT", (attrs.heads,))
    require_shape(inputs, "pastIdsT", (batch, attrs.history))
    return {"hashIdsT": (batch, length, attrs.heads), "presentIdsT": (batch, attrs.history)}


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """Products wrap to int32, and a remainder is never negative. A head without a vocabulary gives 0."""
    batch, length = inputs["inputIdsT"].shape
    past = inputs.get("pastIdsT", np.full((batch, attrs.history), attrs.pad_id))
    ids = np.concatenate([past, inputs["inputIdsT"]], axis=1)
    shifted = np.stack(
        [ids[:, attrs.history - back :][:, :length] for back in range(attrs.max_ngram_size)], -1
    )
    products = kc.round_to(shifted * inputs["multipliersT"][: attrs.max_ngram_size], "int32")
    mixes = np.bitwise_xor.accumulate(products, axis=-1)[..., 1:].repeat(attrs.n_head_per_ngram, axis=-1)
    return {"hashIdsT": mixes % np.maximum(inputs["vocabSizesT"], 1), "presentIdsT": ids[:, length:]}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    drawn = {name: rng.integers(1, 130_000, tensor.shape) for name, tensor in call.inputs.items()}
    return drawn | {"multipliersT": any_integers("int32", call["multipliersT"].shape, rng) | 1}


def examples(size: int) -> Iterator[kc.Example]:
    """Use `size` as the length, with a past and without, and as the batch of one decoding step."""
    for ids, order, heads, past in (
        ((2, size), 3, 2, True),
        ((3, size), 4, 1, False),
        ((size, 1), 4, 3, True),
    ):
        inputs = {"inputIdsT": ids, "multipliersT": (order,), "vocabSizesT": ((order - 1) * heads,)}
        attrs = {"max_ngram_size": order, "n_head_per_ngram": heads, "pad_id": 2}
        yield kc.Example(inputs | ({"pastIdsT": (ids[0], order - 1)} if past else {}), attrs)


def each_hash(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Gives each hash an invocation. A second pass keeps the last ids for the next call."""
    attrs, size = problem.attrs, problem.tunables["WORKGROUP_SIZE"]
    ids = {name: kc.read(problem[name]) for name in ("inputIdsT", "pastIdsT") if name in problem.inputs}
    tables = {name: kc.read(problem[name]) for name in ("multipliersT", "vocabSizesT")}
    uniforms = {
        "tokens": problem["inputIdsT"].shape[1],
        "history": attrs.history,
        "each": attrs.n_head_per_ngram,
        "pad": np.int32(attrs.pad_id),
    }
    return [
        kc.Pass(
            SHADERS / "engram" / f"{template}.wgsl.jinja",
            bindings={**ids, **more, "y": kc.write(problem[port], 1, window)},
            workgroups=kc.ceil_div(len(window), size),
            workgroup_size=size,
            uniforms={**uniforms, "start": window.start, "count": len(window)},
            iterations=attrs.max_ngram_size,
        )
        for port, template, more in (("hashIdsT", "hashes", tables), ("presentIdsT", "present", {}))
        for window in problem.windows(problem[port].size, problem[port])
    ]


def _port(name: str, *, optional: bool = False) -> kc.Port:
    return kc.Port(name, ("int32",), optional=optional, specials=(0, 1, -1, -(2**31), 2**31 - 1))


HASHING = kc.Op(
    name="com.microsoft.NGramHashMapping",
    inputs=[
        _port("inputIdsT"),
        _port("multipliersT"),
        _port("vocabSizesT"),
        _port("pastIdsT", optional=True),
    ],
    outputs=[kc.Port("hashIdsT", ("int32",)), kc.Port("presentIdsT", ("int32",))],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=[each_hash],
    draw=draw,
    examples=examples,
)
