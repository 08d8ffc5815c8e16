import os

import pytest

from kconsole._base.errors import InputError
from kconsole._base.files import write_atomic
from kconsole._load.project import load_project, save_overrides
from kconsole._model.options import Overrides
from support.case_files import registry_of

OP, CASE = "test.ops.Copy", 'test.ops.Copy/bench/a "b"/c'


def load(folder):
    layer = load_project(folder, registry_of().manifest())
    return layer.ops, layer.cases


def save(folder, ops=None, cases=None):
    return save_overrides(folder, Overrides(source="console", ops=ops or {}, cases=cases or {}))


def test_the_nearest_file_applies(tmp_path):
    (inner := tmp_path / "a/b").mkdir(parents=True)
    assert load(inner) == ({}, {})
    (tmp_path / "kconsole.toml").write_text("format = 1\n[tunables.Negate]\nSPLITS = 2\n")
    (tmp_path / "a/kconsole.toml").write_text(
        '[tunables.Copy]\nSPLITS = 3\n[tunables."not.loaded.Op"]\nX = 1\n'
    )
    assert load(inner) == ({OP: {"SPLITS": 3}}, {})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format = 2", "format: must be 1"),
        ("[tunable.Copy]", "Did you mean 'tunables'"),
        ("[tunables.test.ops.Copy]\nSPLITS = 2", "under a quoted name"),
        ("[tunables]\nSPLITS = 2", "under a quoted name"),
        ('[tunables."test.ops.Cpoy"]', "Did you mean 'test.ops.Copy'"),
        ("[tunables.Copy]\nSPLIT = 2", "Did you mean 'SPLITS'"),
        ('[cases."Copy/test/c"]\nSPLITS = 0', "SPLITS must be a whole number"),
        ("[cases.Copy]", "OP/FILE-STEM/NAME"),
        ("[cases", "not valid TOML"),
    ],
)
def test_a_fault_names_the_file(tmp_path, text, words):
    (tmp_path / "kconsole.toml").write_text(text)
    with pytest.raises(InputError, match=f"kconsole.toml: .*{words}"):
        load(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        None,
        "format = 1",
        "[tunables.Copy]\nSPLITS = 9",
        'tunables = { "test.ops.Copy" = { SPLITS = 9 } }\ncases = {}',
        'tunables."test.ops.Copy".SPLITS = 9\nformat = 1',
        '[tunables]\n"test.ops.Copy".SPLITS = 9\n"x.A".B = 1\n"test.ops.Copy".UNROLL = false',
        'tunables."not.loaded.Op".X = 9\nformat = 1',
        '[tunables."x.A"]\n[cases."x.A/b/c"]\n[tunables."x.B"]\n[cases."x.B/b/c"]',
    ],
)
def test_what_is_saved_is_read_back_however_the_file_is_laid_out(tmp_path, text):
    if text:
        (tmp_path / "kconsole.toml").write_text(text)
    ops, cases = {OP: {"SPLITS": 2, "UNROLL": True}}, {CASE: {"MODE": "rows"}}
    save(tmp_path, ops, cases)
    assert load(tmp_path) == (ops, cases)


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_saving_leaves_the_rest_alone(tmp_path, encoding, newline):
    text = f"# größe\nformat=1\n\n[tunables.'{OP}']  # ours\nSPLITS   = 3 # measured\nUNROLL = true\n"
    (file := tmp_path / "kconsole.toml").write_text(text, encoding, newline=newline)
    (tmp_path / "below").mkdir()
    assert save(tmp_path / "below", {OP: {"SPLITS": 5, "UNROLL": None}}) == file
    want = text.replace("= 3", "= 5").replace("UNROLL = true\n", "")
    assert file.read_bytes() == want.replace("\n", newline).encode(encoding)


def test_a_file_that_is_not_understood_is_not_overwritten(tmp_path):
    (file := tmp_path / "kconsole.toml").write_text("format = 2")
    with pytest.raises(InputError):
        save(tmp_path, {OP: {"SPLITS": 5}})
    assert file.read_text() == "format = 2"


def test_a_write_keeps_links_and_modes(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    write_atomic(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)


def test_a_write_that_fails_loses_nothing(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (file := tmp_path / "results.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_atomic(file, "new")
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])
