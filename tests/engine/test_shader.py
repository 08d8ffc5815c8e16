import pytest

from kconsole._plan.shader.templates import TemplateError, render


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
