"""Plans `kconsole:_kit/copy/kernel`, whose three forms are the variants of every op that copies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from kconsole._api.op import WORKGROUP_SIZE, Tunable
from kconsole._api.passes import Answer, Pass, Slow, Variant, Wrong, write
from kconsole._api.problem import Problem
from kconsole._api.tensor import Tensor, ceil_div
from kconsole._kit.banks import as_words, banks, word_windows
from kconsole._kit.views import VECTOR_BYTES

Form = Literal["vectors", "runs", "elements"]
FORMS: tuple[Form, ...] = ("vectors", "runs", "elements")
COPY_TUNABLES = (
    WORKGROUP_SIZE,
    Tunable("VECTORS_PER_THREAD", 1, (1, 2, 4), doc="The vectors that one invocation writes."),
)
_DOCS = {
    "vectors": "Moves aligned vectors of 16 bytes, where every run of neighbours is made of whole ones.",
    "runs": "Shifts aligned loads into place, so that it moves 16 bytes at a time at any offset.",
    "elements": "Collects each vector element by element, for strides and for very short runs.",
}


@dataclass(frozen=True)
class Copy:
    """A copy fills one dense output with runs of its sources' elements, and with zeros."""

    template: Path
    """This defines `locate`, as `kconsole:_kit/copy/kernel` describes."""
    output: Tensor
    sources: Mapping[str, Tensor]
    """They have the output's dtype. The address of each is `params.NAME_base`."""
    run: int
    """A typical run has this many elements."""
    grain: int
    """All runs begin at multiples of this in the output, and those of step 1 also in their source."""
    steps: frozenset[int] = frozenset({1})
    """A run moves through its source by one of these steps. With 0, it repeats an element."""
    indices: Tensor | None = None
    """The template reads this tensor's words through `fetch_index`."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        """A vector holds this many elements."""
        return VECTOR_BYTES // self.output.itemsize


def _objection(copy: Copy, form: Form) -> str | None:
    if form != "elements" and not copy.steps <= {0, 1}:
        return "neighbours in the output are not neighbours in the input"
    if form == "vectors" and copy.grain % copy.lanes:
        return f"some run of neighbours does not begin at a multiple of {copy.lanes} elements"
    return None


def _is_slow(copy: Copy, form: Form) -> bool:
    return form == "runs" and 2 * copy.run <= copy.lanes < copy.output.size


def _passes(problem: Problem[Any], copy: Copy, form: Form) -> list[Pass]:
    output, size = copy.output, problem.tunables["WORKGROUP_SIZE"]
    vectors = problem.tunables["VECTORS_PER_THREAD"]
    sources = banks(
        problem, "source", copy.sources, ceil_div(output.itemsize, 4) if form == "elements" else 4
    )
    indices = banks(problem, "index", {"indices": copy.indices} if copy.indices else {})
    uniforms = {**copy.uniforms, **sources.uniforms, **indices.uniforms, "last": output.size - 1}
    constants = {"form": form, "lanes": copy.lanes, "repeats": 0 in copy.steps, "vectors": vectors}
    return [
        Pass(
            copy.template,
            bindings={**sources.bindings, **indices.bindings, "result": write(as_words(output), 4, window)},
            workgroups=ceil_div(len(window), 4 * size * vectors),
            workgroup_size=size,
            uniforms={**uniforms, "start": window.start // 4, "words": len(window)},
            constants={**copy.constants, **constants},
            label=output.name,
        )
        for window in word_windows(problem, output)
    ]


def copy_passes(problem: Problem[Any], copy: Copy) -> list[Pass]:
    """Plan the copy in the form that suits it, as a step of a larger op that has `COPY_TUNABLES`."""
    return _passes(problem, copy, next(f for f in FORMS if not (_objection(copy, f) or _is_slow(copy, f))))


def copy_variants(
    plan: Callable[[Problem[Any]], Sequence[Copy]], forms: Sequence[Form] = FORMS
) -> list[Variant]:
    """Return a variant for each form, which makes the planned copies in order."""

    def variant_of(form: Form) -> Variant:
        def variant(problem: Problem[Any]) -> Answer:
            copies = [copy for copy in plan(problem) if copy.output.size]
            for copy in copies:
                if reason := _objection(copy, form):
                    return Wrong(reason)
            passes = [step for copy in copies for step in _passes(problem, copy, form)]
            if "elements" in forms and _is_slow(max(copies, key=lambda copy: copy.output.size), form):
                return Slow("a run of neighbours fills half a vector at most", passes)
            return passes

        variant.__name__ = variant.__qualname__ = form
        variant.__doc__ = _DOCS[form]
        return variant

    return [variant_of(form) for form in forms]
