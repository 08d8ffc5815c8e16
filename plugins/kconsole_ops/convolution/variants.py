"""Holds the selectors. A form answers for a convolution, and so serves every op that has one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import kconsole as kc
from kconsole_ops._shared.product import variants as products
from kconsole_ops._shared.product.tiled import tiled
from kconsole_ops._shared.stencil import STENCIL_TUNABLES
from kconsole_ops.convolution.definition import term_count
from kconsole_ops.convolution.direct import FILTERS, direct_passes, filters_each, gathered_passes
from kconsole_ops.convolution.implicit import Implicit, joined_images
from kconsole_ops.convolution.interleaved import interleaved
from kconsole_ops.convolution.phases import phases_of
from kconsole_ops.convolution.problem import Convolution

Form: TypeAlias = Callable[[kc.Problem[Any], Convolution], kc.Answer]

TUNABLES = (*products.TUNABLES, *STENCIL_TUNABLES, FILTERS)
TRANSPOSED_TUNABLES = (*products.TUNABLES, FILTERS)
FEW_FILTERS = 8
"""This many would leave the smallest tile half empty."""
FEW_TERMS = 32
"""A sum this short is over before a tile has paid for itself."""
FEW_OUTPUTS = 1 << 14
"""This many leave a GPU idle, unless their sums are split."""


def _without_tiles(passes: list[kc.Pass] | kc.Wrong, conv: Convolution, terms: int) -> kc.Answer:
    if isinstance(passes, kc.Wrong) or terms <= FEW_TERMS:
        return passes
    if conv.filters > FEW_FILTERS:
        return kc.Slow(f"a group has more than {FEW_FILTERS} filters, so tiles would reuse more", passes)
    if conv.y.size < FEW_OUTPUTS and terms > 16 * FEW_TERMS:
        return kc.Slow("the sums are too few and too long for an invocation each", passes)
    return passes


def depthwise(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
    """An invocation loads a patch of one channel once, for a block of neighbouring windows."""
    if conv.channels != 1:
        return kc.Wrong(f"a group has {conv.channels} channels, not one")
    return _without_tiles(direct_passes(problem, conv), conv, conv.taps)


def few_channels(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
    """An invocation loads a patch of each channel in turn, for a block of windows under up to 8 filters."""
    if conv.channels == 1:
        return kc.Wrong("a group has one channel, which is for `depthwise`")
    return _without_tiles(direct_passes(problem, conv), conv, conv.channels * conv.taps)


def pointwise(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
    """Multiplies the filters with x as it lies, where each window is the one element at its own place."""
    if not conv.pointwise:
        return kc.Wrong("the kernel has more than one tap, a stride or padding")
    # Joined planes that are no whole vectors need a gathering load, which costs more than a ragged tile.
    apart = not conv.integers and conv.y_plane % 4 and -conv.y_plane % 64 < 0.4 * conv.y_plane
    joined = 1 if apart else joined_images(problem, conv)
    strided = not conv.integers and (joined == 1 or conv.y_plane == 1)
    return products.best_form(problem, Implicit(conv, joined).product(strided=strided))


def gathered(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
    """An invocation takes one place of up to 8 filters, and visits just the taps that reach it."""
    passes = gathered_passes(problem, conv, filters_each(problem, conv, 8))
    return _without_tiles(passes, conv, term_count(problem))


def _implicit(form: products.Form) -> Form:
    @functools.wraps(form)
    def implicit(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
        return form(problem, Implicit(conv, joined_images(problem, conv)).product())

    return implicit


def _own_scratch(step: kc.Pass, number: int) -> kc.Pass:
    """Keep the parts of one product's split sums apart from another's, which have another size."""
    parts = {
        name: replace(binding, tensor=replace(binding.tensor, name=f"partial{number}"))
        for name, binding in step.bindings.items()
        if binding.tensor.name == "partial"
    }
    return replace(step, bindings={**step.bindings, **parts})


def _phased(form: products.Form) -> Form:
    @functools.wraps(form)
    def phased(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
        passes: list[kc.Pass] = []
        objections = []
        for number, (phases, preparation) in enumerate(phases_of(conv)):
            answer = form(problem, Implicit(conv, joined_images(problem, conv), phases).product())
            if isinstance(answer, kc.Wrong):
                return answer
            if isinstance(answer, kc.Slow):
                objections.append(answer.reason)
                answer = answer.passes
            passes = [*preparation, *passes, *(_own_scratch(step, number) for step in answer)]
        return kc.Slow(objections[0], passes) if objections else passes

    return phased


FORMS = (depthwise, few_channels, pointwise, interleaved, *map(_implicit, products.TILED_FORMS))
INTEGER_FORMS = (depthwise, few_channels, pointwise, _implicit(tiled))
TRANSPOSED_FORMS = (gathered, *map(_phased, products.TILED_FORMS))


def variants(
    convolution_of: Callable[[kc.Problem[Any]], Convolution], forms: Sequence[Form]
) -> list[kc.Variant]:
    """Return a variant for each form, under the form's name."""

    def variant_of(form: Form) -> kc.Variant:
        return functools.wraps(form)(lambda problem: form(problem, convolution_of(problem)))

    return [variant_of(form) for form in forms]
