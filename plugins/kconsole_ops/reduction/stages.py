"""From spans to passes: a stage for each span, and one more where an axis was split."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import kconsole as kc
from kconsole_ops._chains import too_serial
from kconsole_ops._views import WINDOW_START, room
from kconsole_ops._workgroups import largest_workgroup
from kconsole_ops.reduction.axes import Attrs, Span, spans, term_count
from kconsole_ops.reduction.reducers import INFINITY_BITS, Reducer, computed_in
from kconsole_ops.reduction.teams import DEFAULTS, Team, team_for
from kconsole_wgsl import SHADERS

COLUMN_WORDS = 8
"""The most words of accumulators in one invocation, so that the largest workgroup's fit in its memory."""
FINISH_ITERATIONS = 4 * 32
"""The long division or square root of an integer result, on each of four lanes."""


@dataclass(frozen=True)
class End:
    """What a stage reads or writes: a port, or accumulators of `words` elements each."""

    name: str
    tensor: kc.Tensor
    words: int = 1

    def window(self, items: range) -> range:
        """The elements of those items, widened to a legal window."""
        start, stop = items.start * self.words, items.stop * self.words
        stop = min(kc.ceil_div(stop, WINDOW_START) * WINDOW_START, self.tensor.size)
        return range(start // WINDOW_START * WINDOW_START, stop)


@dataclass(frozen=True)
class Reduction:
    """A problem, and the way to accumulate it."""

    problem: kc.Problem[Attrs]
    reducer: Reducer
    subgroups: bool

    def first_team(self, *, split: bool) -> Team:
        """The team that reads x, which is the one that the tunables set."""
        x, span = self.problem["x"], spans(self.problem)[0]
        longest = max(self._room(End("x", x)) // span.inner, 1) if split else None
        return self._team(span, 8 if x.dtype == "float16" else 4, longest, tuned=True)

    def passes(self, first: Team) -> list[kc.Pass] | kc.Wrong:
        """Every stage, from x to y."""
        teams = list(self._teams(first))
        terms = term_count(self.problem["x"].shape, self.problem.attrs)
        if self.reducer.adds_floats and (objection := too_serial(sum(t.rounds for t in teams), terms)):
            return objection
        ends = [End("x", self.problem["x"])]
        for i, team in enumerate(teams[:-1]):
            shape = (team.span.outer, team.segments, team.span.inner, self.reducer.words)
            ends.append(
                End("later", kc.Tensor(f"partials{i}", self.reducer.dtype, shape), self.reducer.words)
            )
        ends.append(End("y", self.problem["y"]))
        return [
            one
            for i, team in enumerate(teams)
            for one in self._stage(team, replace(ends[i], name="earlier" if i else "x"), ends[i + 1], terms)
        ]

    def _team(self, span: Span, widest: int, longest: int | None, *, tuned: bool = False) -> Team:
        if span.inner > 1:
            widest = min(widest, 4, COLUMN_WORDS // self.reducer.words)
        lanes = widest if span.inner > 1 else 1
        largest = largest_workgroup(self.problem.device, 4 * self.reducer.words * lanes)
        return team_for(span, widest, largest, self.problem.tunables if tuned else DEFAULTS, longest)

    def _teams(self, first: Team) -> Iterator[Team]:
        team, left = first, spans(self.problem)[1:]
        yield team
        while team.segments > 1 or left:
            span = replace(team.span, length=team.segments) if team.segments > 1 else left.pop(0)
            team = self._team(span, 1, None)
            if team.starves(self.reducer.words):
                team = self._team(span, 1, span.length)
            yield team

    def _room(self, end: End) -> int:
        """The items that surely fit in one window, wherever they start."""
        fits = room(self.problem, end.tensor)
        return (fits if fits == end.tensor.size else fits - 2 * WINDOW_START) // end.words

    def _runs(self, team: Team, source: End, target: End) -> list[range]:
        """The pieces, each a segment at one outer index, in runs that fit the binding limit."""
        pieces = step = team.span.outer * team.segments
        for end, each in ((source, team.segment * team.span.inner), (target, team.span.inner)):
            if (fits := self._room(end)) * end.words < end.tensor.size:
                step = min(step, fits // each or pieces)
        return [range(start, min(start + step, pieces)) for start in range(0, pieces, step)]

    def _stage(self, team: Team, source: End, target: End, terms: int) -> Iterator[kc.Pass]:
        span = team.span
        read_width = team.width * source.words
        write_width = team.lanes if target.name == "y" else target.words
        constants = {
            "in_order": False,
            **self.reducer.constants,
            "reducer": self.reducer.template,
            "scalar": computed_in(self.problem["x"].dtype)[0] + "32",
            "subgroups": self.subgroups and team.slices > 1 and team.columns == 1,
            "along": span.inner == 1,
            "aligned": span.inner > 1 or span.length % team.width == 0,
            "loads": team.loads,
            "slices": team.slices,
            "columns": team.columns,
            "looped": team.rounds > 1,
            "split": team.segments > 1,
            "blocked": team.blocks > 1,
        }

        def first_item(piece: int) -> int:
            outer, segment = divmod(piece, team.segments)
            return (outer * span.length + segment * team.segment) * span.inner

        for run in self._runs(team, source, target):
            read = source.window(range(first_item(run.start), first_item(run.stop)))
            written = target.window(range(run.start * span.inner, run.stop * span.inner))
            yield kc.Pass(
                SHADERS / "reduction/stage.wgsl.jinja",
                bindings={
                    source.name: kc.read(source.tensor, read_width, read),
                    target.name: kc.write(target.tensor, write_width, written),
                },
                workgroups=kc.ceil_div(
                    len(run) * team.blocks * team.slices * team.columns, team.workgroup_size
                ),
                workgroup_size=team.workgroup_size,
                uniforms={
                    **self.reducer.uniforms,
                    "infinity": INFINITY_BITS,
                    "zero": 0,
                    "terms": terms,
                    "length": span.length,
                    "inner": span.inner // team.lanes,
                    "segment": team.segment,
                    "segments": team.segments,
                    "blocks": team.blocks,
                    "teams": len(run) * team.blocks,
                    "first_piece": run.start,
                    "source_start": read.start // read_width,
                    "target_start": written.start // (team.lanes * target.words),
                },
                constants=constants,
                iterations=team.rounds + team.slices // 16 + FINISH_ITERATIONS,
            )
