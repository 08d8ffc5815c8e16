"""Fills caches, and on the way adds biases to attention's operands, normalises, rotates and quantises."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import kconsole as kc
from kconsole.kit import View, next_power_of_two, vector_width
from kconsole_ops.attention.work import Pages, by_head, codes_in_element, common_width, strides_of
from kconsole_wgsl import SHADERS

WORKGROUP_SIZE = 128
SPAN_FIELDS = ("source", "to", "count", "rows", "position", "sequence")


@dataclass(frozen=True)
class Rotary:
    cos: kc.Tensor
    sin: kc.Tensor
    interleaved: bool


@dataclass(frozen=True)
class Move:
    """For each of `entries` along the batch, `count` rows of every head go from row `start` to row `to`.

    These, `zeros`, `position` and `sequence` are one number, or one for each entry. The steps from `scales`
    on apply in the order in which they are listed.
    """

    source: View
    target: View
    entries: int
    heads: int
    size: int
    count: ArrayLike
    start: ArrayLike = 0
    to: ArrayLike = 0
    zeros: ArrayLike = 0
    """So many further rows of the target are cleared."""
    channel: int = 0
    """The first head's `bias` and `scales` begin at this element."""
    scales: tuple[kc.Tensor, ...] = ()
    bias: kc.Tensor | None = None
    norm: kc.Tensor | None = None
    epsilon: float = 0.0
    rotary: Rotary | None = None
    position: ArrayLike = 0
    """The first row turns by this row of the rotary tables."""
    step: kc.Tensor | None = None
    """A quantised cache has these scales. An integer target is quantised by them, and a float multiplied."""
    group: int = 1
    """So many heads share their `step`."""
    pages: Pages | None = None
    sequence: ArrayLike = 0
    """With `pages`, `to` is a position in this sequence."""
    slots: kc.Tensor | None = None
    """With `pages`, this gives each entry's row in place of their table."""

    def spans(self) -> kc.Array:
        """Return the shader's `Span` for each entry, padded to two vectors, or one that serves them all."""
        rows = np.add(self.count, self.zeros)
        fields = (self.start, self.to, self.count, rows, self.position, self.sequence, 0, 0)
        spans = np.stack(np.broadcast_arrays(*fields), -1).reshape(-1, 8).astype(np.uint32)
        return spans[:1] if (spans == spans[:1]).all() else spans

    def width(self) -> int:
        views = (self.source, self.target)
        sizes = [self.size]
        if self.rotary:
            sizes.append(self.rotary.cos.shape[1] * (2 if self.rotary.interleaved else 1))
        return common_width(views, sizes, vector_width(*(view.tensor for view in views)))


def copy_of_cache(past: kc.Tensor, present: kc.Tensor, count: ArrayLike, zeros: ArrayLike = 0) -> list[Move]:
    """Return the move that starts a cache with rows of another, unless the two are the same memory."""
    if present.shares == past.name:
        return []
    batch, heads, _, size = past.shape
    size *= codes_in_element(past)
    return [Move(by_head(past), by_head(present), batch, heads, size, count, zeros=zeros)]


@dataclass(frozen=True)
class _Part:
    """This is a move's share of a pass."""

    move: Move
    spans: kc.Array
    width: int
    tensors: dict[str, kc.Tensor]
    """These are what it binds, by their role."""


def _part(move: Move) -> _Part:
    spans = move.spans()
    tensors = {
        "source": move.source.tensor,
        "target": move.target.tensor,
        "spans": kc.table(spans) if len(spans) > 1 else None,
        "bias": move.bias,
        "norm": move.norm,
        "cos": move.rotary and move.rotary.cos,
        "sin": move.rotary and move.rotary.sin,
        "step": move.step,
        "slots": move.slots,
        "pages": move.pages.table if move.pages and not move.slots else None,
        **{f"scale{number}": scale for number, scale in enumerate(move.scales)},
    }
    return _Part(move, spans, move.width(), {role: tensor for role, tensor in tensors.items() if tensor})


def move_passes(problem: kc.Problem[Any], moves: Iterable[Move]) -> list[kc.Pass]:
    """Run moves, none of which reads what another writes, in as few passes as the bindings allow."""
    most = problem.device.limits["maxStorageBuffersPerShaderStage"]
    runs: list[list[_Part]] = []
    for part in (_part(move) for move in moves if move.entries and move.target.tensor.size):
        if not part.spans[:, SPAN_FIELDS.index("rows")].any():
            continue
        for run in runs:
            names = {tensor.name for other in (*run, part) for tensor in other.tensors.values()}
            if run[0].width == part.width and len(names) <= most:
                run.append(part)
                break
        else:
            runs.append([part])
    return [_pass(run) for run in runs]


def _binding(role: str, tensor: kc.Tensor, width: int, interleaved: bool) -> kc.Binding:
    if role in ("source", "target"):
        return (kc.read if role == "source" else kc.write)(tensor, width // codes_in_element(tensor))
    angles = max(width // 2, 1) if interleaved else width
    return kc.read(tensor, {"spans": 4, "norm": width, "cos": angles, "sin": angles}.get(role, 1))


@dataclass(frozen=True)
class Steps:
    """This is what a pass must give the template move_steps."""

    bindings: dict[str, kc.Binding]
    uniforms: dict[str, Any]
    constants: dict[str, Any]


def steps_of(moves: Sequence[Move], width: int, without: Collection[str] = ()) -> Steps:
    """Describe moves to a shader that takes `width` elements at a time, and does not bind those roles."""
    names: dict[str, str] = {}
    bindings: dict[str, kc.Binding] = {}
    uniforms: dict[str, Any] = {"zero": 0}
    forms = []
    for number, move in enumerate(moves):
        interleaved = bool(move.rotary and move.rotary.interleaved)
        form: dict[str, Any] = dict.fromkeys(("spans", "bias", "norm", "cos", "step", "slots", "pages"))
        for role, tensor in _part(move).tensors.items():
            if role not in without:
                form[role] = names.setdefault(tensor.name, f"{role}_{number}")
                bindings[form[role]] = _binding(role, tensor, width, interleaved)
        form["scales"] = [form[f"scale{index}"] for index in range(len(move.scales))]
        forms.append({**form, "interleaved": interleaved, "dtype": move.target.tensor.dtype})
        uniforms |= {f"m{number}_{name}": value for name, value in _uniforms(move).items()}
    return Steps(bindings, uniforms, {"moves": forms, "width": width})


def _pass(parts: Sequence[_Part]) -> kc.Pass:
    width = parts[0].width
    vectors = max(part.move.size for part in parts) // width
    team = min(next_power_of_two(vectors), 32)
    steps = steps_of([part.move for part in parts], width)
    uniforms = dict(steps.uniforms)
    groups = 0
    for number, part in enumerate(parts):
        most = int(part.spans[:, SPAN_FIELDS.index("rows")].max())
        count = kc.ceil_div(part.move.entries * most * part.move.heads * team, WORKGROUP_SIZE)
        own = {"first": groups, "groups": count, "most": most}
        own |= dict(zip(SPAN_FIELDS, part.spans[0].tolist(), strict=False))
        uniforms |= {f"m{number}_{name}": value for name, value in own.items()}
        groups += count
    return kc.Pass(
        SHADERS / "attention" / "moves.wgsl.jinja",
        bindings=steps.bindings,
        workgroups=groups,
        workgroup_size=WORKGROUP_SIZE,
        uniforms=uniforms,
        constants={**steps.constants, "team": team},
        iterations=2 * kc.ceil_div(vectors, team) + 2,
        zero_workgroup_memory=False,
    )


def _uniforms(move: Move) -> dict[str, Any]:
    uniforms: dict[str, Any] = {"entries": move.entries, "heads": move.heads, "size": move.size}
    uniforms |= strides_of("source", move.source) | strides_of("target", move.target)
    uniforms |= {"channel": move.channel, "epsilon": float(move.epsilon)}
    uniforms |= {f"scale{number}": int(scale.size > 1) for number, scale in enumerate(move.scales)}
    if move.rotary:
        uniforms["pairs"] = move.rotary.cos.shape[1]
    if move.step:
        uniforms |= {"step": int(move.step.size > 1), "group": move.group}
    if pages := move.pages:
        uniforms |= {"pages": pages.count, "block": pages.block, "pages_batch": pages.table.shape[1]}
    return uniforms
