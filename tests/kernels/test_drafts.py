"""What a draft infers, guesses and leaves open."""

import tomllib

import pytest

import kconsole
from kconsole._features.draft.text import draft_text
from kconsole._load.kernels.shaders import read_shader
from support.kernels import EXAMPLES, write_leaky

ADD = """
struct P { total_elements: u32, n: u32, pad0: u32, unread: u32, strides: vec4<u32> }
@group(0) @binding(2) var<storage, read_write> out: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> rhs: array<vec4<f32>>;
@group(0) @binding(0) var<storage, read_write> lhs: array<vec4<f32>>;
@group(0) @binding(3) var<storage, read> p: P;
fn put(i: u32) { let to = &out[i]; *to = lhs[i] + rhs[i]; }
@compute @workgroup_size(32)
fn add(@builtin(global_invocation_id) id: vec3u) {
    if (4 * id.x < p.n && id.x < arrayLength(&lhs)) { put(id.x); } }
"""
ROWS_ALONG_X = """
struct Dims { m: u32, n: u32, k: u32 }
@group(0) @binding(0) var<uniform> größe: Dims;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage> a: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;
@compute @workgroup_size(8, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let row = id.x;
    if (row >= größe.m || id.y >= größe.n) { return; }
    var sum = 0.0;
    for (var i = 0u; i < größe.k; i++) { sum += a[row * größe.k + i] * b[i * größe.n + id.y]; }
    c[row * größe.n + id.y] = sum;
}
"""


def drafted(folder, registry, text, op):
    (folder / "k.wgsl").write_text(text, "utf-8")
    return draft_text(read_shader(folder / "k.wgsl"), registry.op(op))


def test_what_is_written_tells_inputs_from_outputs(tmp_path, registry):
    text = drafted(tmp_path, registry, ADD, "Add")
    (launch,) = tomllib.loads(text)["passes"]
    assert launch["bindings"] == {"lhs": "a", "rhs": "b", "out": "c"}
    assert launch["workgroups"] == ["ceilDiv(numel(shapes.c), 128)"]
    assert launch["uniforms"]["p"] == {
        "total_elements": 0,
        "n": "numel(shapes.a)",
        "unread": 0,
        "strides": "TODO",
    }
    assert "# TODO: its vec4<u32>, as a list." in text
    assert tomllib.loads(text)["when"].endswith("shapes.b == shapes.a and numel(shapes.a) % 4 == 0")


@pytest.mark.parametrize("access", ["read", "read_write"])
def test_loading_a_subgroup_matrix_is_no_write(tmp_path, registry, access):
    shader = f"""enable f16; enable chromium_experimental_subgroup_matrix;
        @group(0) @binding(0) var<storage, {access}> A: array<f16>;
        @group(0) @binding(1) var<storage, {access}> B: array<f16>;
        @group(0) @binding(2) var<storage, read_write> Y: array<f16>;
        @compute @workgroup_size(32) fn main() {{
            let a = subgroupMatrixLoad<subgroup_matrix_left<f16, 8, 8>, row_major>(&A, 0, 8);
            let b = subgroupMatrixLoad<subgroup_matrix_right<f16, 8, 8>, row_major>(&B, 0, 8);
            subgroupMatrixStore<row_major>(&Y, 0, subgroupMatrixMultiply<f16>(a, b), 8);
        }}"""
    (launch,) = tomllib.loads(drafted(tmp_path, registry, shader, "MatMul"))["passes"]
    assert launch["bindings"] == {"A": "a", "B": "b", "Y": "y"}


def test_a_draft_follows_names_and_the_axis_of_the_rows(tmp_path):
    (tmp_path / 'my "k".wgsl').write_text(ROWS_ALONG_X, "utf-8")
    run = kconsole.run(
        tmp_path / 'my "k".wgsl', op="MatMul", shape={"a": [70, 5], "b": [5, 9]}, check_only=True
    )
    assert [(r.status, r.variant) for r in run.results[1:]] == [("pass", 'my "k"')]


def test_a_verdict_says_guessed_until_each_such_comment_is_gone(tmp_path):
    (file := write_leaky(tmp_path)).unlink()
    arguments = {"op": "LeakyRelu", "shape": {"x": [999]}, "variant": "leaky", "check_only": True}
    (result,) = kconsole.run(tmp_path / "leaky.wgsl", **arguments).results
    lines = file.read_text().splitlines()
    marked = [number for number, line in enumerate(lines, 1) if line.startswith("# GUESS")]
    assert (result.status, f"lines {marked[0]}, {marked[1]} of" in result.warnings[0]) == ("pass", True)
    file.write_text("\n".join(line for number, line in enumerate(lines, 1) if number not in marked))
    (result,) = kconsole.run(tmp_path / "leaky.wgsl", **arguments).results
    assert (result.status, result.warnings) == ("pass", ())


def test_an_attribute_that_the_shader_is_not_given_is_held_at_its_default(tmp_path, registry):
    text = drafted(tmp_path, registry, (EXAMPLES / "rms_norm.wgsl").read_text(), "RMSNormalization")
    when = tomllib.loads(text)["when"]
    assert (when.endswith("attrs.stash_type == 1"), "epsilon" in when, "axis ==" in when) == (
        True,
        False,
        False,
    )


def test_every_op_gets_a_draft_that_is_toml(tmp_path, registry):
    for name in registry.ops:
        assert tomllib.loads(drafted(tmp_path, registry, ROWS_ALONG_X, name))["op"] == name


def test_a_buffer_that_is_changed_in_place_is_left_open(tmp_path, registry):
    source = "@group(0) @binding(0) var<storage, read_write> v: array<f32>;"
    text = drafted(tmp_path, registry, source + "@compute @workgroup_size(1) fn f() { v[0] = -v[0]; }", "Neg")
    assert (tomllib.loads(text)["passes"][0]["bindings"], "in place" in text) == ({"v": "TODO"}, True)


@pytest.mark.parametrize(
    ("text", "op", "message"),
    [
        (ADD, (), "has no k.kernel.toml beside it"),
        (ADD, "Ad", "--op: unknown op 'Ad'"),
        ("", "Add", "k.wgsl: has no function marked @compute"),
        (ADD.replace("put(id.x);", "put(id.x)"), "Add", "k.wgsl:10: "),
        (None, "Add", "k.wgsl: cannot be read"),
    ],
    ids=range(5),
)
def test_nothing_is_drafted_from_bad_input(tmp_path, text, op, message):
    if text is not None:
        (tmp_path / "k.wgsl").write_text(text)
    with pytest.raises(kconsole.KconsoleError, match=message):
        kconsole.run(tmp_path / "k.wgsl", op=op)
    assert not (tmp_path / "k.kernel.toml").exists()
