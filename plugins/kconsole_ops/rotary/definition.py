"""Defines the rotation of pairs of elements by the angles of their token's position."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, require_shape, shape_of_rank
from kconsole_ops._shared.tolerances import finite
from kconsole_ops.rotary.attributes import Attrs, ContribAttrs, SectionAttrs, heads_of


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    heads = heads_of(inputs, attrs)
    tokens = heads.batch, heads.length
    rows = shape_of_rank(inputs, "cos", 2, 2)[:1] if "positionIds" in inputs else tokens
    for name in ("cos", "sin"):
        require_shape(inputs, name, (*rows, heads.pairs))
    if isinstance(attrs, SectionAttrs):
        require_shape(inputs, "positionIds", (3, *tokens))
        if sum(attrs.mrope_section) != heads.pairs:
            raise kc.Invalid("attrs.mrope_section", f"must add up to the {heads.pairs} pairs of a head")
    else:
        require_shape(inputs, "positionIds", tokens, *([(), (1,)] if isinstance(attrs, ContribAttrs) else []))
    return {"y": inputs["x"].shape}


def _angles(inputs: kc.Arrays, call: kc.Call[Attrs]) -> tuple[kc.Array, kc.Array, kc.Array]:
    """Return the cosine and sine for each token and pair, and whether its position lies in the tables."""
    if "positionIds" not in inputs:
        return inputs["cos"], inputs["sin"], np.ones(inputs["cos"].shape, bool)
    heads, ids, scale = heads_of(call.inputs, call.attrs), inputs["positionIds"], 1.0
    if isinstance(call.attrs, SectionAttrs):
        ids, scale = np.moveaxis(ids, 0, -1)[..., call.attrs.streams], call.attrs.scale
    else:
        ids = (ids if ids.ndim == 2 else ids + np.arange(heads.length))[..., None]
    ids = np.broadcast_to(ids, (heads.batch, heads.length, heads.pairs))
    inside = (ids >= 0) & (ids < len(inputs["cos"]))
    cos, sin = np.zeros((2, *ids.shape))
    place = ids[inside], np.nonzero(inside)[2]
    cos[inside], sin[inside] = inputs["cos"][place], inputs["sin"][place]
    return cos * scale, sin * scale, inside


def _terms(inputs: kc.Arrays, call: kc.Call[Attrs]) -> tuple[kc.Array, kc.Array]:
    """Return the two products of which y is the sum. What is not rotated is all in the first."""
    heads, x = heads_of(call.inputs, call.attrs), inputs["x"]
    cos, sin, inside = (np.expand_dims(a, 1 if heads.before_tokens else 2) for a in _angles(inputs, call))
    by_head = x if heads.before_tokens else x.reshape(heads.batch, heads.length, heads.count, heads.size)
    end = 2 * heads.pairs
    first, second = (
        np.s_[:end:2, 1:end:2] if call.attrs.interleaved else np.s_[: heads.pairs, heads.pairs : end]
    )
    own, other = by_head.copy(), np.zeros(by_head.shape)
    with np.errstate(all="ignore"):
        for here, there, sign in ((first, second, -1), (second, first, 1)):
            own[..., here] = np.where(inside, by_head[..., here] * cos, by_head[..., here])
            other[..., here] = np.where(inside, sign * by_head[..., there] * sin, 0.0)
    return own.reshape(x.shape), other.reshape(x.shape)


def reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    """A pair whose position lies outside the tables is left as it is."""
    with np.errstate(all="ignore"):
        return {"y": np.add(*_terms(inputs, call))}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    own, other = _terms(inputs, call)
    roundings = 1 if getattr(call.attrs, "scale", 1) == 1 else 3
    return {
        "y": kc.Tolerance(
            ulps=1, absolute=finite(roundings * MACHINE_EPSILON * (np.abs(own) + np.abs(other)))
        )
    }


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    angles = rng.uniform(-np.pi, np.pi, call["cos"].shape)
    drawn = {"cos": np.cos(angles), "sin": np.sin(angles)}
    if ids := call.inputs.get("positionIds"):
        later = heads_of(call.inputs, call.attrs).length - 1 if len(ids.shape) < 2 else 0
        drawn[ids.name] = np.asarray(rng.integers(0, max(len(angles) - later, 1), ids.shape))
    return drawn


def bytes_moved(call: kc.Call[Attrs]) -> int:
    """Count no more rows of the tables than the tokens can use."""
    heads, ids = heads_of(call.inputs, call.attrs), call.inputs.get("positionIds")
    tokens = heads.length * (1 if ids and len(ids.shape) < 2 else heads.batch)
    table = min(call["cos"].nbytes, tokens * heads.pairs * call["cos"].itemsize)
    return 2 * (call["x"].nbytes + table) + (ids.nbytes if ids else 0)
