import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._features.trace import parse_element
from kconsole._model.trace import Element
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.trace.element import trace_element
from support.bare_shaders import plan_of

X = np.arange(100, dtype=np.float32)


def trace(body, position, top="", x=X, grid=(4, 1, 1), **changes):
    """`y` is 4 by 8, `top` is on line 3, and `body` starts on line 5."""
    source = f"""@group(0) @binding(0) var<storage> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        {top}
        @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
        {body} }}"""
    plan = plan_of(source, {"x": x, "y": np.zeros((4, 8), np.float32)}, grid)
    options = {"lanes": 4, "iterations": 2, "invocation": None, "large": False} | changes
    return trace_element(plan, Dataset("case", {"x": x}, {}), Element("y", position), **options)


def outline(entries, depth=0):
    """Each row as its line or caption, and its values."""
    for entry in entries:
        name = entry.origin.line if entry.origin else entry.text
        yield f"{'>' * entry.writes}{' ' * depth}{name}: {'; '.join(entry.values + entry.faults)}".rstrip(
            ": "
        )
        yield from outline(entry.children, depth + 1)


@pytest.mark.parametrize("large", [False, True])
def test_it_follows_the_writer_through_branches_and_calls(large):
    body = """let at = 31 - id.x;
        if at % 2 == 0 { y[at] = 0; return; }
        var v = vec2(x[id.x], 1);
        v[at % 2] += half(v.x);
        y[at] = v.y;"""
    found = trace(body, (1, -3), "fn half(a: f32) -> f32 { return a / 2; }", large=large)
    assert (str(found.element), found.got) == ("y[1, 5]", "10.0")
    assert found.invocation == "invocation 2 of workgroup 2"
    assert [*outline(found.entries)] == [
        "5: at = 13",
        "6: not taken",
        "7: read x[18]: 18.0; v = (18.0, 1.0)",
        "8: half gave 9.0; v[1] = 10.0",
        " half: a = 18.0",
        "  3",
        ">9: wrote y[1, 5]: 10.0",
    ]


def test_a_loop_is_folded_around_its_ends_and_what_first_goes_wrong():
    body = """var sum = 0.0;
        for (var k = 0u; k < 110; k++) {
            sum += x[k];
        }
        while id.x > 99 {}
        y[id.x] = sum;"""
    rows = [*outline(trace(body, (0, 0), x=np.where(X == 40, np.inf, X), iterations=1).entries)]
    fault = "is outside x, so the simulator reads zero"
    assert rows[1:] == [
        "6: k = 0; 110 iterations; ends at k = 110",
        *(" iteration 0", "  7: read x[0]: 0.0; sum = 0.0"),
        " iterations 1 to 39, folded",
        *(" iteration 40: k = 40", "  7: read x[40]: inf; sum = inf"),
        " iterations 41 to 99, folded",
        *(" iteration 100: k = 100", f"  7: sum = inf; index 100 {fault}"),
        " iterations 101 to 108, folded",
        *(" iteration 109: k = 109", f"  7: sum = inf; index 109 {fault}"),
        "9: no iteration",
        ">10: wrote y[0, 0]: inf",
    ]


def test_the_iteration_that_writes_stays_in_nested_loops_that_others_run_longer():
    body = """for (var row = 0u; row < 4 + id.x; row++) {
            var column = 0u;
            loop {
                if id.x == 0 { y[row * 8 + column] = 1; }
                continuing { column++; break if column == 8 + id.x; } } }"""
    rows = [*outline(trace(body, (2, 4), iterations=0).entries)]
    assert [row for row in rows if row.startswith(">")] == [
        ">5: row = 0; 4 iterations; ends at row = 4",
        "> iteration 2: row = 2",
        ">  7: 8 iterations",
        ">   iteration 4",
        ">    8: taken; wrote y[2, 4]: 1.0",
    ]


SHARING = """if id.x % 8 < 7 { tile[id.x % 8] = x[id.x]; }
    workgroupBarrier();
    y[id.x] = tile[3] + tile[7];"""


def test_a_read_of_workgroup_memory_names_its_writer_who_can_be_traced_in_turn():
    top = "var<workgroup> tile: array<f32, 8>;"
    reads = trace(SHARING, (2, 0), top).entries[-1].values[:2]
    assert reads == ("read tile[3]: 19.0 from invocation 3", "read tile[7]: 0.0, which nothing wrote")
    other = trace(SHARING, (2, 0), top, invocation=3)
    assert other.entries[0].values == ("taken", "read x[19]: 19.0", "wrote tile[3]: 19.0")
    assert other.notes == ("y[2, 0] is written by invocation 0 of workgroup 2.",)


def test_the_writer_sees_what_earlier_workgroups_left():
    body = "if id.x == 0 { y[0] = 7; } else if id.x == 20001 { y[1] = y[0]; }"
    found = trace(body, (0, 1), grid=(2600, 1, 1))
    assert found.invocation == "invocation 1 of workgroup 2500"
    assert found.entries[0].values[-2:] == ("read y[0, 0]: 7.0", "wrote y[0, 1]: 7.0")


def test_it_says_when_none_or_several_write():
    nothing = trace("if id.x > 0 { y[id.x] = 1; }", (0, 0))
    assert (nothing.invocation, nothing.entries, nothing.got) == (None, (), "nan")
    assert "No invocation writes y[0, 0]" in nothing.notes[0]
    several = trace("y[id.x / 3] = f32(id.x);", (0, 2))
    assert several.got == "8.0"
    assert several.notes == ("3 invocations write y[0, 2]. Here the last is invocation 0 of workgroup 1.",)


@pytest.mark.parametrize("position", [(4, 0), (0, -9), (1,), ()])
def test_an_element_outside_the_tensor_is_refused(position):
    with pytest.raises(InputError, match=r"y has the shape \[4, 8\]"):
        trace("", position)


@given(st.lists(st.integers(-(2**40), 2**40), max_size=5))
def test_an_element_is_read_as_it_is_printed_or_typed(position):
    element = Element("y", tuple(position))
    for text in (
        str(element),
        str(element).replace(" ", ""),
        f" y [ {''.join(f'{n} , ' for n in position)}] ",
    ):
        assert parse_element(text) == element


@pytest.mark.parametrize("text", ["", "[1]", "y[1", "y[1 2]", "y[,]", "y[1.5]", "y[1][2]", "y[a]"])
def test_what_is_no_element_gets_an_example(text):
    with pytest.raises(InputError, match=r"as in 'y\[3,5\]'"):
        parse_element(text)
