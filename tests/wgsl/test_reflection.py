import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._wgsl import EntryPoint, Override, WgslError, parse

MAIN = "@compute @workgroup_size(1) fn main()"


def workgroup_bytes(declarations, body="_ = &a;", **overrides):
    return parse(f"{declarations}\n{MAIN} {{ {body} }}").entry_point("main", overrides).workgroup_bytes


def test_what_the_tour_declares(tour):
    module = parse(tour)
    assert [(d.kind, d.names, tour[d.start : d.stop][-5:]) for d in module.directives] == [
        ("enable", ("f16",), " f16;"),
        ("requires", ("readonly_and_readwrite_storage_textures",), "res,;"),
        ("diagnostic", ("off", "derivative_uniformity"), "ity);"),
    ]
    assert [
        (r.name, r.group, r.binding, r.space, r.access, str(r.type)) for r in module.resources.values()
    ] == [
        ("counts", 0, 0, "storage", "read_write", "Counts"),
        ("picture", 1, 0, "handle", "read", "texture_2d<f32>"),
        ("filtering", 1, 1, "handle", "read", "sampler"),
        ("canvas", 1, 2, "handle", "read", "texture_storage_2d<rgba8unorm, write>"),
    ]
    assert module.resources["counts"].line == 50
    assert module.overrides == {"side": Override("side", 7, "i32", False, 56)}
    assert (list(module.entry_points), module.features) == (["main"], {"shader-f16"})
    assert {"Tile", "bump", "SIDE"} <= set(module.names) and "pointer" not in module.names
    entry = module.entry_point("main", {"side": 3})
    assert entry == EntryPoint((4, 6, 1), 1024, {"counts", "canvas"}, 6, entry.workgroup_variables)
    assert [(name, type_.size) for name, type_ in entry.workgroup_variables] == [("tile", 1024)]


def test_a_directive_anywhere_has_its_offsets():
    source = "// é;\r\nconst a = 1; /* ; */ diagnostic(off, /* why */\r\n a.b); fn f() {}"
    [directive] = parse(source).directives
    assert source[directive.start : directive.stop] == "diagnostic(off, /* why */\r\n a.b);"
    assert directive.names == ("off", "a.b")


def test_a_declaration_that_recurs_has_the_lines_of_its_own_module():
    for blank in (0, 5):
        assert parse("\n" * blank + "@id(0)\noverride a = 1;").overrides["a"].line == blank + 2
        with pytest.raises(WgslError, match=f"^line {blank + 2}: '/' has no"):
            workgroup_bytes("\n" * blank + "const n = 1 +\n1 / 0; var<workgroup> a: array<u32, n>;")


@pytest.mark.parametrize(
    ("source", "features"),
    [
        ("enable f16, subgroups; // 1.0h subgroupAdd(x)", ""),
        ("fn quadIndex() {} fn subgroupFoo() {} fn f() { quadIndex(); subgroupFoo(); }", ""),
        ("fn f() { subgroupAdd(1); } fn subgroupAdd(a: u32) {}", ""),
        ("struct S { f16: u32, vec2h: u32 } fn f(s: S) { _ = s.f16 + s.vec2h; }", ""),
        ("fn f(f16: u32) { var<function> vec2h = f16; _ = vec2h; }", ""),
        ("alias f16 = f32; var<private> a: vec2<f16>;", ""),
        ("fn f(subgroup_size: u32) { let width = subgroup_size; }", ""),
        ("fn f() { @diagnostic(off, f16) {} }", ""),
        ("fn f() { _ = 1e2h; }", "shader-f16"),
        ("const a = 0x1p0h;", "shader-f16"),
        ("struct S { a: mat2x3h }", "shader-f16"),
        ("fn f(f16: f16) {}", "shader-f16"),
        ("fn f() { let f16 = f16(1); }", "shader-f16"),
        ("fn f() { { let f16 = 1; } var a: f16; }", "shader-f16"),
        ("fn f() { _ = quadSwapX(1); }", "subgroups"),
        ("fn f() { let subgroupAdd = subgroupAdd(1); }", "subgroups"),
        ("fn f(@builtin(subgroup_size) subgroup_size: u32) {}", "subgroups"),
        ("struct In { @builtin(num_subgroups) n: u32 }", "subgroups"),
        (
            "fn f() { _ = subgroupMatrixLoad<subgroup_matrix_left<f16,16,16>, row_major>(&a, 0, 16); }",
            "chromium-experimental-subgroup-matrix shader-f16 subgroups",
        ),
    ],
)
def test_features_follow_scopes(source, features):
    assert parse(source).features == set(features.split())


@pytest.mark.parametrize(
    ("declarations", "size"),
    [
        ("var<workgroup> a: u32; var<workgroup> unused: atomic<i32>;", 16),
        ("var<workgroup> a: array<vec3f, 10>;", 160),
        ("var<workgroup> a: array<vec2<f16>, 100>;", 400),
        ("var<workgroup> a: array<mat3x3<f32>, 2>;", 96),
        ("var<workgroup> a: array<bool, 5>;", 32),
        ("const N: u32 = 8u; const M = N * (N + 2u) / 4u; var<workgroup> a: array<array<f32, N>, M>;", 640),
        ("alias T = vec4<f32>; var<workgroup> a: array<T, max(3u, 1u << 2u)>;", 64),
        ("struct S { a: f32, b: vec4<f32>, c: array<u32, 3>, } var<workgroup> a: array<S, 2>;", 96),
        ("var<workgroup> a: array<f32, 4>; alias f32 = vec4u;", 64),
        ("var<workgroup> a: vec3; struct vec3 { @size(100) x: u32 }", 112),
        ("const N = 64; var<workgroup> a: array<f32, N>; fn f() { const N = 1; }", 256),
        ("fn f() { const N = 1 << 20; } var<workgroup> a: array<f32, N>; const N = 64;", 256),
        ("const unneeded = determinant(mat2x2f()); var<workgroup> a: u32;", 16),
    ],
)
def test_workgroup_memory_follows_the_layout_rules(declarations, size):
    assert workgroup_bytes(declarations) == size


@pytest.mark.parametrize(
    ("body", "size"),
    [
        ("", 0),
        ("a = 1; atomicStore(&b, 1);", 32),
        ("outer();", 16),
        ("let outer = 1; _ = outer;", 0),
        ("var a = S(); a.b = 1;", 0),
        ("let a = a;", 16),
        ("for (var a = 0; a < 2; a++) {} a = 1;", 16),
        ("hides(1);", 0),
    ],
)
def test_only_what_the_entry_point_reaches_counts(body, size):
    declarations = """
        var<workgroup> a: u32; var<workgroup> b: atomic<i32>; struct S { b: u32 }
        fn outer() { inner(); inner(); } fn inner() { a++; } fn hides(a: u32) { _ = a; }
    """
    assert workgroup_bytes(declarations, body) == size


OVERRIDES = """
override rows: u32; override per_row = 64 / (rows - 1); override wide = false; override scale = 1.5;
@id(1 + 2) override half = f16(scale); override unused: i32;
alias Tile = array<f32, rows * per_row * select(1u, 4u, wide)>;
var<workgroup> a: Tile;
"""


def test_an_override_without_a_type_has_that_of_its_initializer():
    assert [(o.scalar, o.required, o.id) for o in parse(OVERRIDES).overrides.values()] == [
        *[("u32", True, None), ("u32", False, None), ("bool", False, None), ("f32", False, None)],
        *[("f16", False, 3), ("i32", True, None)],
    ]


def test_overrides_size_arrays():
    assert workgroup_bytes(OVERRIDES, rows=3) == 384
    assert workgroup_bytes(OVERRIDES, rows=np.int64(1), per_row=8.0, wide=np.True_) == 128
    assert workgroup_bytes(OVERRIDES, body="") == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({}, "line 2: main needs a value for the override rows"),
        ({"row": 2}, "there is no override 'row'. Did you mean 'rows'?"),
        ({"rows": -1}, "the override rows is -1, which u32 cannot hold"),
        ({"rows": 2.5}, "the override rows is 2.5"),
        ({"rows": [2]}, "the override rows is [2]"),
        ({"rows": 2, "half": 1e5}, "which f16 cannot hold"),
        ({"rows": 1}, "line 2: '/' has no u32 result for 64 and 0"),
        ({"rows": 100}, "line 4: an array cannot have 0 elements"),
    ],
)
def test_a_bad_override_is_named(overrides, message):
    with pytest.raises(WgslError, match=re.escape(message)):
        workgroup_bytes(OVERRIDES, **overrides)


BOUND = "@group(0) @binding(0)"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@vertex fn main() {} @compute fn mian() {}", "no compute entry point 'main'. Did you mean 'mian'?"),
        ("@compute fn main() {}", "main needs a @workgroup_size"),
        ("@compute @workgroup_size(4, 0) fn main() {}", "a workgroup size of 4 by 0 by 1"),
        ("@compute @workgroup_size(1.0) fn main() {}", "expected an integer, found abstract-float"),
        ("var<private> n = 1; @compute @workgroup_size(n) fn main() {}", "n is a variable, so this is not"),
        ("fn min() {} @compute @workgroup_size(min(1, 2)) fn main() {}", "min is a function, so this is not"),
        ("const a = b; const b = a; @compute @workgroup_size(a) fn main() {}", "itself: a -> b -> a"),
        (f"struct S {{ a: array<S, 1> }} {BOUND} var<uniform> s: S;", "S depends on itself"),
        (f"override n = 1; {BOUND} var<storage> a: array<u32, n>;", "depends on an override"),
        (
            f"struct Params {{ a: u32 }} {BOUND} var<uniform> a: Param;",
            "no type Param. Did you mean 'Params'?",
        ),
        (f"{BOUND} var<storage> a: vec5<f32>;", "vec5<f32>, which has no layout"),
        (f"{BOUND} var<storage> a: mat2x2<u32>;", "there is no type mat2x2<u32>"),
        (f"{BOUND} var<storage, write> a: u32;", "cannot have the access mode 'write'"),
        (f"{BOUND} var a: u32;", "needs an address space"),
        ("@group(0) var<storage> a: u32;", "needs a @group and a @binding"),
        (f"struct S {{ a: array<u32>, b: u32 }} {BOUND} var<storage> s: S;", "only as its own last member"),
        (f"struct S {{ @size(2) a: u32 }} {BOUND} var<storage> s: S;", "S.a has @size(2)"),
        (f"struct S {{ @align(12) a: u32 }} {BOUND} var<storage> s: S;", "no power of two"),
        (f"{BOUND} var<storage> a: {'array<' * 65}u32{', 1>' * 65};", "nested more than 64 deep"),
        (f"var<workgroup> a: array<u32>; {MAIN} {{ a[0] = 1; }}", "its array needs a size"),
        ("@compute @workgroup_size(array<u32, 1 << 30>()[0]) fn main() {}", "take more than 4,194,304 bytes"),
    ],
)
def test_what_cannot_be_reflected_says_why(source, message):
    with pytest.raises(WgslError, match=re.escape(message)):
        parse(source).entry_point("main", {})


@given(
    st.lists(st.sampled_from([*"<>,()*/-N2", "array<", "4u", "vec4", "f32", "array<f32,", "3>"]), max_size=9)
)
def test_any_declaration_gets_a_size_or_an_error(words):
    try:
        assert workgroup_bytes(f"const N = N; var<workgroup> a: {' '.join(words)};") % 16 == 0
    except WgslError as error:
        assert error.line == 1
