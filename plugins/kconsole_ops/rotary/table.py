"""Lists the rotary embeddings that read tables of cosines and sines."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import kconsole as kc
from kconsole_ops.rotary import definition
from kconsole_ops.rotary.attributes import Attrs, ContribAttrs, SectionAttrs
from kconsole_ops.rotary.kernel import HEADS_PER_THREAD, pairs

X = kc.Port("x", specials=(0.0, -0.0, 1.0, math.inf, math.nan))
TABLES = (kc.Port("cos", like="x"), kc.Port("sin", like="x"))
PAST_THE_TABLES = (0, 7, 2**31 - 1, 2**32 - 1, -1)


def _example(x: kc.Shape, table: kc.Shape, ids: kc.Shape | None, **attrs: Any) -> kc.Example:
    return kc.Example(
        {"x": x, "cos": table, "sin": table} | ({} if ids is None else {"positionIds": ids}), attrs
    )


def _standard_examples(size: int) -> Iterator[kc.Example]:
    """Use `size` as the pairs of a head and as the tokens, in both layouts, with a copied part or none."""
    yield _example((2, 2, 3, 2 * size), (7, size), (2, 3))
    yield _example((1, 2, 8 * size), (1, 2, size), None, num_heads=4, interleaved=1)
    yield _example((2, size, 80), (7, 8), (2, size), num_heads=2, rotary_embedding_dim=16)
    yield _example((1, 3, size, 9), (1, size, 2), None, rotary_embedding_dim=4, interleaved=1)


def _contrib_examples(size: int) -> Iterator[kc.Example]:
    yield _example((2, 3, 4 * size), (7, size), (1,))
    yield _example((2, 4, size, 16), (size + 7, 8), (1,), interleaved=1)
    yield _example((2, size, 40), (size + 7, 4), (2, size), num_heads=2, rotary_embedding_dim=8)


def _section_examples(size: int) -> Iterator[kc.Example]:
    sections = (size - size // 3 - size // 4, size // 3, size // 4)
    yield _example((2, 3, 4 * size), (7, size), (3, 2, 3), mrope_section=sections, num_heads=2)
    yield _example((2, 4, size, 16), (size + 7, 8), (3, 2, size), mrope_section=(4, 3, 1), mrope_layout=1)
    attrs = {"num_heads": 2, "rotary_embedding_dim": 8, "interleaved": 1, "scale": 1.5}
    yield _example((1, size, 40), (size + 7, 4), (3, 1, size), mrope_section=(1, 2, 1), **attrs)


def _declare(
    name: str, inputs: list[kc.Port], attrs: type, examples: Callable[[int], Iterator[kc.Example]]
) -> kc.Op:
    return kc.Op(
        name=name,
        inputs=inputs,
        outputs=[kc.Port("y", like="x")],
        attrs=attrs,
        shapes=definition.shapes,
        reference=definition.reference,
        variants=[pairs],
        tunables=[kc.WORKGROUP_SIZE, HEADS_PER_THREAD],
        tolerance=definition.tolerance,
        draw=definition.draw,
        examples=examples,
        bytes=definition.bytes_moved,
        signature="x",
    )


def _ids(dtype: str, *, optional: bool = False) -> kc.Port:
    return kc.Port("positionIds", (dtype,), optional=optional, specials=PAST_THE_TABLES)


OPS = [
    _declare(
        "ai.onnx.RotaryEmbedding", [X, *TABLES, _ids("uint32", optional=True)], Attrs, _standard_examples
    ),
    _declare("com.microsoft.RotaryEmbedding", [X, _ids("uint32"), *TABLES], ContribAttrs, _contrib_examples),
    _declare("com.microsoft.MRotaryEmbedding", [X, _ids("int32"), *TABLES], SectionAttrs, _section_examples),
]
