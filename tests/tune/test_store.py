import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kconsole._api.problem import Device
from kconsole._base.errors import InputError
from kconsole._load.tunings import Key, Tuning, Tunings, record, source_hash
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Plan, Step

STORED = Path(__file__).parent / "stored" / "format-1.toml"
STORED_ADAPTER = Adapter(
    name="llvmpipe (LLVM 15.0.6, 256 bits)",
    backend="Vulkan",
    type="CPU",
    driver="Mesa 22.3.6 (LLVM 15.0.6)",
    device=Device(frozenset({"subgroups", "shader-f16"}), {}),
)
KEY = Key(device='a "GPU"\n[x]\\', backend="Metal", driver="", features=(), op="my.Op", problem="x -> y")
TUNING = Tuning(variant="v", tunables={"N": 1, "ON": True, "a.b": "é"}, source="0", time_us=1.5, default_us=2)


def test_a_stored_file_of_format_1_applies_to_its_own_problem_alone(racers, case_of):
    tunings, case = Tunings.load(STORED), case_of("Tunable", size=4096)
    assert tunings.lookup(STORED_ADAPTER, case).tunables == {"DETOUR": 0, "UNUSED": 1}
    for change in ({"name": "x"}, {"driver": "x"}, {"backend": "x"}, {"device": Device(frozenset(), {})}):
        assert tunings.lookup(dataclasses.replace(STORED_ADAPTER, **change), case) is None
    for other in (
        case_of("Tunable"),
        case_of("Tunable", size=4096, tunables={"UNUSED": 2}),
        case_of("Best", size=4096),
    ):
        assert tunings.lookup(STORED_ADAPTER, other) is None


def test_the_hash_follows_the_source_and_the_grid_and_outlives_a_release():
    step = Step(
        label="",
        template="here.jinja",
        wgsl="fn main() {}",
        origins=(),
        entry_point="main",
        overrides=(),
        slots=(),
        uniforms=(),
        grid=(4, 1, 1),
        workgroup_size=(64, 1, 1),
        workgroup_bytes=0,
        features=frozenset(),
        prepare=False,
    )

    def hashed(**change):
        return source_hash(Plan((), (dataclasses.replace(step, **change),)))

    assert hashed() == hashed(template="moved.jinja") == "ba924e3d7ea9f165"
    changes = [
        {"wgsl": "fn main() { }"},
        {"grid": (5, 1, 1)},
        {"entry_point": "b"},
        {"overrides": (("a", 1.0),)},
    ]
    assert len({hashed(), *(hashed(**change) for change in changes)}) == 5


def test_entries_come_and_go_and_the_rest_stays(tmp_path):
    path = tmp_path / "tunings.toml"
    path.write_text(STORED.read_text().replace("variant =", "later_key = 7\nvariant ="), encoding="utf-8-sig")
    before = Tunings.load(path).entries
    assert not record(path, KEY, TUNING)
    assert Tunings.load(path).entries == {**before, KEY: TUNING}
    assert record(path, KEY, None)
    assert Tunings.load(path).entries == before
    assert "later_key = 7" in path.read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (STORED.read_bytes()[:200], "not valid TOML"),
        (b"\xff\xfe\xff", "not utf-16"),
        (b"format = 2\nanything = true", "format 2"),
        (b"[project]\nname = 'x'", "not a tuning file"),
        (b"format = 1\n[tunables]", "unknown field `tunables`"),
        (STORED.read_bytes().replace(b"source", b"sauce"), "tunings.0.*source"),
        (STORED.read_bytes().replace(b"DETOUR = 0", b"DETOUR = [0]"), "tunings.0.*tunables"),
    ],
)
def test_a_damaged_or_newer_file_is_reported_and_kept(tmp_path, content, message):
    path = tmp_path / "tunings.toml"
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        Tunings.load(path)
    with pytest.raises(InputError, match=message):
        record(path, KEY, TUNING)
    assert path.read_bytes() == content


def test_an_interrupted_write_loses_nothing(tmp_path, monkeypatch):
    path = tmp_path / "new folder" / "tunings.toml"
    record(path, KEY, TUNING)

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "fsync", interrupt)
        record(path, KEY, None)
    assert Tunings.load(path).entries == {KEY: TUNING}
    assert record(path, KEY, None), "the lock was released"


def test_two_tuners_keep_each_others_entries(tmp_path):
    script = f"""
import dataclasses, pathlib, sys
from kconsole._load.tunings import Key, Tuning, record
print(flush=True), input()
for i in range(15):
    record(pathlib.Path("t.toml"), dataclasses.replace({KEY!r}, problem=f"{{sys.argv[1]}}{{i}}"), {TUNING!r})
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    with (
        subprocess.Popen([sys.executable, "-c", script, "a"], **pipes) as one,
        subprocess.Popen([sys.executable, "-c", script, "b"], **pipes) as other,
    ):
        for tuner in (one, other):
            tuner.stdout.readline()
        for tuner in (one, other):
            tuner.stdin.write(b"\n")
            tuner.stdin.flush()
    assert (one.returncode, other.returncode) == (0, 0)
    assert len(Tunings.load(tmp_path / "t.toml").entries) == 30
