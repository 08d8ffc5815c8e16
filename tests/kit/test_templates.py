import re
from pathlib import Path

import pytest

from kconsole import kit
from kconsole._plan.shader.templates import TemplateError, render
from kconsole.kit._templates import FOLDER, mentioned_files


def test_a_template_anywhere_imports_a_macro_whose_lines_keep_their_own_origin(tmp_path):
    (path := tmp_path / "a.jinja").write_text(
        '{% import "kconsole:reduce" as reduce %}\n{{ reduce.define("total", "f32", "add", 1) }}'
    )
    lines, origins = render(path, {})
    assert lines[:2] == ["fn total(value: f32, local: u32) -> f32 {", "    return value;"]
    assert Path(origins[1].file) == FOLDER / "reduce.wgsl.jinja"
    assert Path(origins[1].file).read_text().splitlines()[origins[1].line - 1] == lines[1]


def test_a_mistake_inside_a_macro_names_its_real_file(tmp_path):
    (path := tmp_path / "a.jinja").write_text(
        '{% from "kconsole:unravel" import unravel %}{{ unravel("i") }}'
    )
    with pytest.raises(TemplateError, match=r"unravel\.wgsl\.jinja:\d+: parameter 'rank' was not provided"):
        render(path, {})


@pytest.mark.parametrize(
    ("name", "hint"),
    [("kconsole:reduse", ". Did you mean 'kconsole:reduce'?"), ("kconsole:../wgsl/reduce", ".")],
)
def test_an_unknown_name_is_named(tmp_path, name, hint):
    (path := tmp_path / "a.jinja").write_text(f'fine\n{{% include "{name}" %}}')
    with pytest.raises(TemplateError) as raised:
        render(path, {})
    assert str(raised.value).startswith(f"{path}:2: no such template: {name}{hint}")


@pytest.mark.parametrize(
    ("text", "files"),
    [('{% import "kconsole:reduce" as reduce %}', {"reduce"}), ("// reduce the rows", set())],
)
def test_a_text_mentions_the_templates_that_it_can_name(text, files):
    assert mentioned_files(text) == {FOLDER / f"{file}.wgsl.jinja" for file in files}


def test_the_page_names_all_of_the_kit():
    page = (Path(__file__).parents[2] / "docs/kit.md").read_text("utf-8")
    named = {word for code in re.findall(r"`([^`\n]+)`", page) for word in re.findall(r"\w+", code)}
    files = list(FOLDER.iterdir())
    macros = {name for file in files for name in re.findall(r"{% macro ([a-z]\w*)", file.read_text())}
    assert {*kit.__all__, *macros, *(file.name.partition(".")[0] for file in files)} - named == set()
