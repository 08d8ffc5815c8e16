from pathlib import Path

import pytest

from kconsole._kit.templates import FOLDER, mentioned_files
from kconsole._plan.shader.templates import TemplateError, render


def test_a_template_anywhere_imports_a_macro_whose_lines_keep_their_own_origin(tmp_path):
    (path := tmp_path / "a.jinja").write_text(
        '{% import "kconsole:_kit/reduce" as reduce %}\n{{ reduce.define("total", "f32", "add", 1) }}'
    )
    lines, origins = render(path, {})
    assert lines[:2] == ["fn total(value: f32, local: u32) -> f32 {", "    return value;"]
    assert Path(origins[1].file) == FOLDER / "reduce.wgsl.jinja"
    assert Path(origins[1].file).read_text().splitlines()[origins[1].line - 1] == lines[1]


def test_a_mistake_inside_a_kit_template_names_its_real_file(tmp_path):
    (path := tmp_path / "a.jinja").write_text('{% include "kconsole:_kit/rows/held" %}')
    with pytest.raises(TemplateError, match=r"common\.wgsl\.jinja:\d+: 'strided' is undefined"):
        render(path, {})


@pytest.mark.parametrize(
    ("name", "hint"),
    [("kconsole:_kit/reduse", ". Did you mean 'reduce'?"), ("kconsole:reduce", ""), ("kconsole:_kit/", ".")],
)
def test_an_unknown_name_is_named(tmp_path, name, hint):
    (path := tmp_path / "a.jinja").write_text(f'fine\n{{% include "{name}" %}}')
    with pytest.raises(TemplateError) as raised:
        render(path, {})
    assert str(raised.value) == f"{path}:2: no such template: {name}{hint}"


@pytest.mark.parametrize(
    ("text", "files"),
    [
        ('{% import "kconsole:_kit/reduce" as reduce %}', {"reduce"}),
        (
            '{% include "kconsole:_kit/rows/interleaved/" ~ stage %}',
            {"rows/interleaved/measure", "rows/interleaved/merge", "rows/interleaved/finish"},
        ),
        ("// reduce the rows", set()),
    ],
)
def test_a_text_mentions_the_templates_that_it_can_name(text, files):
    assert mentioned_files(text) == {FOLDER / f"{file}.wgsl.jinja" for file in files}
