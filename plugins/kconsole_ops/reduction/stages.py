"""Plans a stage for each run of reduced axes, and one more where an axis was split."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import kconsole as kc
from kconsole.kit import AxisSplit, View, boxes, capacity, fits, largest_workgroup, vector_width
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops._shared.tolerances import long_chain_objection
from kconsole_ops.reduction.axes import Attrs, stage_shapes, term_count
from kconsole_ops.reduction.reducers import INFINITY_BITS, Reducer, computed_in
from kconsole_ops.reduction.teams import DEFAULTS, Team, team_for
from kconsole_wgsl import SHADERS

COLUMN_WORDS = 8
"""An invocation holds at most this many words of accumulators, so that any workgroup's fit in its memory."""
FINISH_ITERATIONS = 4 * 32
"""An integer result takes a long division or a square root, on each of four lanes."""


@dataclass(frozen=True)
class StageTensor:
    """A stage reads or writes a port, or accumulators of `words` elements each."""

    name: str
    tensor: kc.Tensor
    words: int = 1

    def view(self, shape: AxisSplit, segment: int) -> View:
        """Return the view of each segment, where the tensor holds items of that shape."""
        return replace(shape, inner=shape.inner * self.words).segment_view(self.tensor, segment)


@dataclass(frozen=True)
class Reduction:
    """A reduction pairs a problem with the way to accumulate it."""

    problem: kc.Problem[Attrs]
    reducer: Reducer
    subgroups: bool

    def first_team(self, *, split: bool) -> Team:
        """Return the team that reads x, which is the one that the tunables set."""
        x, shape = self.problem["x"], stage_shapes(self.problem)[0]
        longest = max(capacity(self.problem, x) // shape.inner, 1) if split else None
        fold = self._fold(shape) if split else 1
        if fold > 1:
            shape = AxisSplit(shape.outer, kc.ceil_div(shape.length, fold), shape.inner * fold)
            longest = shape.length
        return replace(self._team(shape, vector_width(x), longest, tuned=True), fold=fold)

    def _fold(self, shape: AxisSplit) -> int:
        """Return how many steps down an odd number of float16 columns make one, until the next stage."""
        x = self.problem["x"]
        if shape.inner == 1 or shape.inner % 2 == 0 or x.itemsize > 2 or not fits(self.problem, x):
            return 1
        return 4 if shape.outer == 1 else math.gcd(4, shape.length)

    def passes(self, first: Team) -> list[kc.Pass] | kc.Wrong:
        """Plan every stage, from x to y."""
        teams = list(self._teams(first))
        terms = term_count(self.problem["x"].shape, self.problem.attrs)
        rounds, words = sum(team.rounds for team in teams), self.reducer.words
        if self.reducer.adds_floats and (objection := long_chain_objection(rounds, terms)):
            return objection
        tensors = [StageTensor("x", self.problem["x"])]
        for i, team in enumerate(teams[:-1]):
            extents = (team.shape.outer, team.segments, team.shape.inner, words)
            tensors.append(
                StageTensor("later", kc.Tensor(f"partials{i}", self.reducer.dtype, extents), words)
            )
        tensors.append(StageTensor("y", self.problem["y"]))
        sources = [tensors[0], *(replace(partials, name="earlier") for partials in tensors[1:-1])]
        stages = zip(teams, sources, tensors[1:], strict=True)
        return [one for team, source, target in stages for one in self._stage(team, source, target, terms)]

    def _team(self, shape: AxisSplit, widest: int, longest: int | None, *, tuned: bool = False) -> Team:
        if shape.inner > 1:
            widest = min(widest, 4, COLUMN_WORDS // self.reducer.words)
        lanes = widest if shape.inner > 1 else 1
        largest = largest_workgroup(self.problem.device, 4 * self.reducer.words * lanes)
        return team_for(shape, widest, largest, self.problem.tunables if tuned else DEFAULTS, longest)

    def _teams(self, first: Team) -> Iterator[Team]:
        team, left = first, stage_shapes(self.problem)[1:]
        yield team
        while (parts := team.segments * team.fold) > 1 or left:
            shape = (
                AxisSplit(team.shape.outer, parts, team.shape.inner // team.fold)
                if parts > 1
                else left.pop(0)
            )
            team = self._team(shape, 1, None)
            if team.starves(self.reducer.words):
                team = self._team(shape, 1, shape.length)
            yield team

    def _stage(self, team: Team, source: StageTensor, target: StageTensor, terms: int) -> Iterator[kc.Pass]:
        shape = team.shape
        read_width = team.width * source.words
        native = loads_halves(self.problem.device, source.tensor, read_width)
        write_width = team.lanes if target.name == "y" else target.words
        constants = {
            "in_order": False,
            **self.reducer.constants,
            "reducer": self.reducer.template,
            "scalar": computed_in(self.problem["x"].dtype)[0] + "32",
            "subgroups": self.subgroups and team.slices > 1 and team.columns == 1,
            "along": shape.inner == 1,
            "aligned": shape.inner > 1 or shape.length % team.width == 0,
            "loads": team.loads,
            "slices": team.slices,
            "columns": team.columns,
            "looped": team.rounds > 1,
            "split": team.segments > 1,
            "fold": team.fold,
            "blocked": team.blocks > 1,
        }
        views = {
            source.name: source.view(shape, team.segment),
            target.name: target.view(replace(shape, length=team.segments), 1),
        }
        for box in boxes(self.problem, (shape.outer, team.segments), views):
            outer, segments = box.ranges
            teams = len(outer) * len(segments) * team.blocks
            read, written = box.windows[source.name], box.windows[target.name]
            yield kc.Pass(
                SHADERS / "reduction/stage.wgsl.jinja",
                label=f"to {target.tensor.name}",
                bindings={
                    source.name: kc.read(source.tensor, read_width, read, native=native),
                    target.name: kc.write(target.tensor, write_width, written),
                },
                workgroups=kc.ceil_div(teams * team.slices * team.columns, team.workgroup_size),
                workgroup_size=team.workgroup_size,
                zero_workgroup_memory=False,
                uniforms={
                    **self.reducer.uniforms,
                    "infinity": INFINITY_BITS,
                    "zero": 0,
                    "terms": terms,
                    "count": source.tensor.size,
                    "length": shape.length,
                    "inner": shape.inner // team.lanes,
                    "segment": team.segment,
                    "segments": team.segments,
                    "blocks": team.blocks,
                    "teams": teams,
                    "first_piece": outer.start * team.segments + segments.start,
                    "source_start": read.start // read_width,
                    "target_start": written.start // (team.lanes * target.words),
                },
                constants=constants,
                iterations=team.rounds + team.slices // 16 + FINISH_ITERATIONS,
            )
