"""Makes an op's variants from the forms of the product, and declares their tunables."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from kconsole import Answer, Pass, Problem, Slow, Tunable, Variant, Wrong
from kconsole_ops._shared.product.matrices import MATRIX_TUNABLES, matrices
from kconsole_ops._shared.product.problem import Product
from kconsole_ops._shared.product.streamed import columns, dots, small
from kconsole_ops._shared.product.tiled import tiled

Form: TypeAlias = Callable[[Problem[Any], Product], Answer]
"""A form is one way to run a product. The problem gives it the device and the tunables."""

TILED_FORMS: tuple[Form, ...] = (matrices, tiled)
"""These take any loads. An op that has no float16 terms has no use for the first."""
FORMS: tuple[Form, ...] = (small, matrices, dots, columns, tiled)
"""`small` and `dots` take no loads. `columns` takes one for a along k, with one for b that is not."""

_TILE_SIDES = (0, 16, 32, 48, 64, 96, 128, 160, 256)
TUNABLES = (
    Tunable(
        "WORKGROUP_SIZE",
        0,
        (0, 32, 64, 128, 256, 512, 1024),
        (0, 64, 128, 256),
        "Invocations in a workgroup. At 0 the variant chooses.",
    ),
    Tunable("TILE_M", 0, _TILE_SIDES, (0, 32, 64, 128), "Rows of y in a tile. At 0 the variant chooses."),
    Tunable("TILE_N", 0, _TILE_SIDES, (0, 32, 64, 128), "Columns of y in a tile. At 0 the variant chooses."),
    Tunable(
        "TILE_K",
        0,
        (0, 8, 16, 32, 64, 128),
        (0, 8, 16, 32),
        "Terms that a tile loads at once. At 0 the variant chooses.",
    ),
    Tunable(
        "SLICES",
        0,
        (0, 1, 2, 4, 8, 16),
        (0, 1, 4),
        "Parts of a workgroup that share out a tile's terms. At 0 the variant chooses.",
    ),
    Tunable(
        "SPLIT_K",
        0,
        range(1025),
        (0, 1, 2, 4, 8),
        "Parts that each sum is cut into. At 0 the variant chooses.",
    ),
    Tunable(
        "STAGES", 0, (0, 1, 2), doc="Tiles that workgroup memory holds at once. At 0 the variant chooses."
    ),
    *MATRIX_TUNABLES,
)


def product_variants(
    product_of: Callable[[Problem[Any]], Product | Wrong], forms: Sequence[Form] = FORMS
) -> tuple[Variant, ...]:
    """Return a variant for each form, under the form's name."""

    def variant_of(form: Form) -> Variant:
        @functools.wraps(form)
        def variant(problem: Problem[Any]) -> Answer:
            product = product_of(problem)
            return product if isinstance(product, Wrong) else form(problem, product)

        return variant

    return tuple(map(variant_of, forms))


def best_form(problem: Problem[Any], product: Product, forms: Sequence[Form] = FORMS) -> list[Pass] | Wrong:
    """Return the passes of the first form that does not object, or else of the first that is only slow."""
    objections: list[Slow | Wrong] = []
    for form in forms:
        answer = form(problem, product)
        if not isinstance(answer, Slow | Wrong):
            return list(answer)
        objections.append(answer)
    slow = next((answer for answer in objections if isinstance(answer, Slow)), None)
    return list(slow.passes) if slow else Wrong(objections[-1].reason)
