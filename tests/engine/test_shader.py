import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._plan.shader.templates import TemplateError, render
from kconsole._plan.shader.workgroup_memory import workgroup_bytes


def test_each_line_knows_its_template_and_line(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "part.jinja").write_text(
        "{# a\ncomment #}\n{% macro m(x) %}\nin {{ x }}\n{% endmacro %}"
    )
    (main := tmp_path / "main.jinja").write_text(
        '{% import "lib/part.jinja" as part %}\nfirst\n'
        "{% for n in (1, 2) %}\n{{ part.m(n) -}}\n{% endfor %}\nlast"
    )
    lines, origins = render(main, {})
    assert [
        (line, o.file.removeprefix(str(tmp_path)), o.line) for line, o in zip(lines, origins, strict=True)
    ] == [
        ("first", "/main.jinja", 2),
        ("in 1", "/lib/part.jinja", 4),
        ("in 2", "/lib/part.jinja", 4),
        ("last", "/main.jinja", 6),
    ]


def test_a_template_is_read_again_once_saved_even_as_windows_saves_it(tmp_path):
    (path := tmp_path / "a.jinja").write_text("one\ntwo")
    assert render(path, {})[0] == ["one", "two"]
    path.write_bytes(b"\xef\xbb\xbfsix\r\nten\r\n")
    lines, origins = render(path, {})
    assert (lines, [origin.line for origin in origins]) == (["six", "ten"], [1, 2])


@pytest.mark.parametrize("mistake", ["{% if %}", "{{ missing }}", "{{ 1 // 0 }}", '{% include "gone" %}'])
def test_a_mistake_in_a_template_names_its_line(tmp_path, mistake):
    (path := tmp_path / "a.jinja").write_text(f"fine\n{mistake}\n")
    with pytest.raises(TemplateError, match=f"^{path}:2: "):
        render(path, {})


@pytest.mark.parametrize(
    ("wgsl", "size"),
    [
        ("var<workgroup> a: u32; var<workgroup> b: atomic<i32>;", 32),
        ("var<workgroup> a: array<vec3f, 10>;", 160),
        ("var<workgroup> a: array<vec2<f16>, 100>;", 400),
        ("var<workgroup> a: array<mat3x3<f32>, 2>;", 96),
        ("const N: u32 = 8u; const M = N * (N + 2u) / 4u; var<workgroup> a: array<array<f32, N>, M>;", 640),
        ("alias T = vec4<f32>; var<workgroup> a: array<T, max(3u, 1u << 2u)>;", 64),
        ("struct S { a: f32, b: vec4<f32>, c: array<u32, 3>, } var<workgroup> a: array<S, 2>;", 96),
    ],
)
def test_workgroup_memory_follows_the_layout_rules(wgsl, size):
    assert workgroup_bytes(wgsl) == size


@given(st.text("array<>,()*/0123456789uN vec4f32", max_size=30))
def test_any_declaration_gets_a_size_or_is_left_to_the_driver(text):
    assert workgroup_bytes(f"const N = N; var<workgroup> a: {text};") % 16 == 0
