"""The race check against the definition of a race, applied to every pair of accesses."""

import itertools
from typing import NamedTuple

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._api.op import NoAttrs
from kconsole._plan.planner import build_plan
from kconsole._wgsl import parse
from kconsole._worker.device.simulated import SimulatedBackend, SimulatedProgram
from kconsole._worker.sanitizer.cells import cell_at, cell_count, locate
from kconsole._worker.sanitizer.log import Log
from kconsole._worker.sanitizer.races import Races
from support.hidden_faults import run

GROUPS, SIZE, CELLS = 3, 4, 12
HEAD = f"""var<workgroup> workgroup_cells: array<u32, {CELLS}>;
@group(0) @binding(0) var<storage, read_write> storage_cells: array<u32>;
@compute @workgroup_size({SIZE})
fn main(@builtin(workgroup_id) g: vec3u, @builtin(local_invocation_index) l: u32) {{
"""
SPACES = st.sampled_from(["workgroup", "storage"])
EVERYONE = 2 ** (GROUPS * SIZE) - 1


class Access(NamedTuple):
    space: str
    writes: bool
    active: int
    """A bit for each invocation."""
    index: tuple[int, int, int]

    def __str__(self):
        cell = "{}_cells[({}u * g.x + {}u * l + {}u) % {}u]".format(self.space, *self.index, CELLS)
        statement = f"{cell} = 1u;" if self.writes else f"_ = {cell};"
        return f"if ((({self.active}u >> (g.x * {SIZE}u + l)) & 1u) == 1u) {{ {statement} }}"


class Barrier(NamedTuple):
    space: str
    groups: int

    def __str__(self):
        return f"if ((({self.groups}u >> g.x) & 1u) == 1u) {{ {self.space}Barrier(); }}"


@st.composite
def programs(draw):
    """Mostly reads of few cells by few invocations, since a program's first race ends what it can show."""
    space = draw(SPACES)
    few = st.sets(st.sampled_from([0, 1, 4, 5, 11]), min_size=1, max_size=2).map(
        lambda n: sum(2**i for i in n)
    )
    indices = st.sampled_from([(0, 0, 0)] * 6 + [(0, 1, 0), (SIZE, 1, 0), (SIZE, 1, 1)])
    reads = st.builds(Access, st.just(space), st.just(False), few | st.just(EVERYONE), indices)
    writes = st.builds(Access, st.just(space), st.just(True), few, indices)
    barriers = st.builds(Barrier, st.just(space) | SPACES, st.sampled_from([1, 6, 7]))
    phase = st.tuples(
        st.lists(reads, max_size=3), st.lists(barriers, max_size=1), st.lists(writes, max_size=1)
    )
    return [
        statement
        for parts in draw(st.lists(phase, min_size=1, max_size=3))
        for part in parts
        for statement in part
    ]


def on_one_cell(space, writes, *invocations):
    return Access(space, writes, sum(2**i for i in invocations), (0, 0, 0))


def racing_lines(program):
    """The number of the later statement of each race."""
    done = [
        (n, access, g, local, (access.index[0] * g + access.index[1] * local + access.index[2]) % CELLS)
        for n, access in enumerate(program)
        if isinstance(access, Access)
        for g, local in itertools.product(range(GROUPS), range(SIZE))
        if access.active >> (g * SIZE + local) & 1
    ]
    lines = set()
    for (n, a, g, local, cell), (m, b, h, other, same) in itertools.combinations(done, 2):
        if (a.space, cell) != (b.space, same) or not (a.writes or b.writes) or (g, local) == (h, other):
            continue
        fenced = any(
            isinstance(s, Barrier) and s.space == a.space and s.groups >> g & 1 for s in program[n:m]
        )
        if not fenced if g == h else a.space == "storage":
            lines.add(m)
    return lines


@settings(max_examples=200)
@given(programs())
@example([on_one_cell("workgroup", False, 0, 1), on_one_cell("workgroup", True, 1)])
@example([on_one_cell("workgroup", True, 0), Barrier("workgroup", 6), on_one_cell("workgroup", False, 1)])
@example(
    [
        *(on_one_cell("storage", False, n) for n in (0, 4, 5)),
        Barrier("storage", 7),
        on_one_cell("storage", True, 4),
    ]
)
def test_it_finds_the_first_race_and_only_true_ones(tmp_path_factory, program):
    path = tmp_path_factory.mktemp("race") / "random.wgsl"
    path.write_text(HEAD + "".join(f"{statement}\n" for statement in program) + "_ = &storage_cells; }")
    cells = kc.Tensor("y", "uint32", (CELLS,))
    step = kc.Pass(path, bindings={"storage_cells": kc.write(cells)}, workgroups=GROUPS, plain=True)
    plan = build_plan([step], kc.Call({}, {"y": cells}, NoAttrs()), SimulatedBackend(None).adapter)
    log = Log()
    SimulatedProgram(plan, observers=[Races(log, plan)]).run()
    found = {finding.line - HEAD.count("\n") - 1 for finding in log.findings(())}
    expected = racing_lines(program)
    assert found <= expected
    assert min(found, default=None) == min(expected, default=None)


def test_a_race_is_found_between_workgroups_of_different_batches(simulator):
    kinds = {f.kind: f.message for f in run(simulator, "limits_first_and_last_race", 40_000).findings}
    assert (
        "invocation 63 of workgroup 624 writes ragged[4], which invocation 0 of workgroup 0 read"
        in kinds["race"]
    )


def test_cells_follow_the_layout_of_a_struct():
    module = parse(
        "struct In { a: f32, b: vec3<f32>, c: mat2x2<f32> } struct Out { n: u32, items: array<In> }"
        "@group(0) @binding(0) var<storage> v: Out;"
    )
    type_ = module.resources["v"].type
    starts = [0, 16, 32, 48, 56, 64, 80, 96, 104]
    assert cell_count(type_) == 5
    assert [locate(type_, cell)[0] for cell in range(9)] == starts
    assert cell_at(type_, np.array([*starts, 40, 60])).tolist() == [*range(9), 2, 4]
