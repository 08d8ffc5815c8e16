"""Plans `_shared/copy/kernel`, whose three forms are the variants of every op that copies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from kconsole import Answer, Binding, Pass, Problem, Slow, Tensor, Tunable, Variant, Wrong, ceil_div, write
from kconsole.kit import VECTOR_BYTES
from kconsole_ops._shared.banks import banks
from kconsole_ops._shared.divisors import divisors
from kconsole_ops._shared.layouts import AUTO_WORKGROUP_SIZE

Form = Literal["vectors", "runs", "elements"]
FORMS: tuple[Form, ...] = ("vectors", "runs", "elements")
COPY_TUNABLES = (
    AUTO_WORKGROUP_SIZE,
    Tunable("VECTORS_PER_THREAD", 0, (0, 1, 2, 4), doc="The vectors that one invocation writes. 0 chooses."),
)
SHORT_RUN = 64
"""Where a run has fewer vectors than this, most subgroups hold the end of one."""
_DOCS = {
    "vectors": "Moves aligned vectors of 16 bytes, where every run of neighbours is made of whole ones.",
    "runs": "Shifts aligned loads into place, so that it moves 16 bytes at a time at any offset.",
    "elements": "Collects each vector element by element, for strides and for short runs.",
}


@dataclass(frozen=True)
class Copy:
    """A copy fills one dense output with runs of its sources' elements, and with zeros."""

    template: Path
    """This defines `locate`, as `_shared/copy/kernel` describes."""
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
    further: Mapping[str, Tensor] = field(default_factory=dict)
    """These outputs follow the first. `locate` gets their elements' indices from `params.NAME_base` on."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)

    @property
    def lanes(self) -> int:
        """A vector holds this many elements."""
        return VECTOR_BYTES // self.output.itemsize

    @property
    def paired(self) -> bool:
        """The elements are halves, but every run is made of whole words."""
        return self.lanes == 8 and self.grain % 2 == 0 and self.steps == {1}


def _objection(copy: Copy, form: Form) -> str | None:
    if form != "elements" and not copy.steps <= {0, 1}:
        return "neighbours in the output are not neighbours in the input"
    if form == "vectors" and copy.grain % copy.lanes:
        return f"some run of neighbours does not begin at a multiple of {copy.lanes} elements"
    return None


def _is_slow(copy: Copy, form: Form) -> bool:
    """A subgroup waits for the vector that most runs meet. Single loads cost more with each source."""
    cheap = len(copy.sources) <= (1 if copy.lanes == 8 and not copy.paired else 2)
    return form == "runs" and copy.run < (SHORT_RUN * copy.lanes if cheap else copy.lanes)


def _stored_words(copy: Copy, form: Form) -> int:
    """Neighbours that share a short row from a random place fetch its line once, if each takes one word."""
    scattered = copy.indices is not None and copy.run < {4: 32, 8: 16}.get(copy.lanes, 0)
    return 1 if form == "elements" and scattered else 4


def _vectors_each(copy: Copy) -> int:
    """Two hide the wait for an index, and share their overhead where there is little to read."""
    repeats = 2 * sum(source.size for source in copy.sources.values()) <= copy.output.size
    return 2 if repeats or (copy.indices and copy.run >= 2 * copy.lanes) else 1


def _groups(windows: Mapping[str, Binding], room: int) -> list[list[str]]:
    """Deal the windows out to passes in order. WebGPU lets a pass bind a buffer that it writes only once."""
    groups: list[list[str]] = []
    for name, binding in windows.items():
        if not groups or len(groups[-1]) == room or windows[groups[-1][-1]].tensor == binding.tensor:
            groups.append([])
        groups[-1].append(name)
    return groups


def _passes(problem: Problem[Any], copy: Copy, form: Form) -> list[Pass]:
    """Give each pass as many of the outputs as the device has storage buffers left for."""
    vectors = problem.tunables["VECTORS_PER_THREAD"] or _vectors_each(copy)
    size = problem.tunables["WORKGROUP_SIZE"] or (256 if vectors == 1 else 128)
    width = ceil_div(copy.output.itemsize, 4) if form == "elements" else 4
    stored = _stored_words(copy, form)
    stores = vectors * 4 // stored
    sources = banks(problem, "source", copy.sources, width)
    indices = banks(problem, "index", {"indices": copy.indices} if copy.indices else {})
    outputs = {"output": copy.output, **copy.further}
    results = banks(problem, "result", outputs, stored)
    reads = {**sources.bindings, **indices.bindings}
    room = max(problem.device.limits["maxStorageBuffersPerShaderStage"] - len(reads), 1)
    bases = {f"{key}_base": results.uniforms[f"{key}_base"] for key in outputs}
    last = max(base + output.size for base, output in zip(bases.values(), outputs.values(), strict=True)) - 1
    constants = {
        "form": form,
        "lanes": copy.lanes * stored // 4,
        "steps": sorted(copy.steps & {0, 1}),
        "short_runs": copy.run < copy.lanes,
        "paired": copy.paired,
        "source_width": width,
        "vectors": stores,
        "divisors": divisors(copy.uniforms, last),
    }
    passes = []
    for group in _groups(results.bindings, room):
        bindings, uniforms, count = dict(reads), {**sources.uniforms, **indices.uniforms, **bases}, 0
        for number, name in enumerate(group):
            bank = results.bindings[name]
            bindings[f"result{number}"] = write(bank.tensor, stored, bank.window)
            uniforms |= {f"result{number}_first": count, f"result{number}_words": len(bank.window or ())}
            count += results.uniforms[f"{name}_count"]
        uniforms |= {"start": results.uniforms[f"{group[0]}_start"], "count": count, "last": last}
        passes.append(
            Pass(
                copy.template,
                bindings=bindings,
                workgroups=ceil_div(count, size * stores),
                workgroup_size=size,
                uniforms={**copy.uniforms, **uniforms},
                constants={**copy.constants, **constants, "results": len(group)},
                label=f"copy to {', '.join(output.name for output in outputs.values())}",
            )
        )
    return passes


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
                return Slow("the runs of neighbours are short", passes)
            return passes

        variant.__name__ = variant.__qualname__ = form
        variant.__doc__ = _DOCS[form]
        return variant

    return [variant_of(form) for form in forms]
