import os
import sys
from typing import Literal

import numpy as np
import pytest

from kconsole._base.errors import InputError
from kconsole._load.cases.attributes import declared_attributes
from kconsole._load.plugins.registry import load_registry
from kconsole._load.plugins.variants import variant_name
from support.plugin_files import edit, new_project

OP = "my_op.MyOp"
HOOK = "@kc.hookimpl"
FAMILY = 'kc.Family(ops=[OP], cases=[HERE / "cases"])'
QUOTED = """
import dataclasses, typing

@dataclasses.dataclass
class Quoted:
    mode: "typing.Literal['a', 'b']" = "a"

OP = dataclasses.replace(OP, attrs=Quoted)
"""


@pytest.fixture
def project(tmp_path):
    new_project(tmp_path / "my-op")
    return tmp_path / "my-op"


@pytest.fixture
def source(project):
    return project / "src/kconsole_my_op/__init__.py"


def value_at_3(registry):
    op = registry.ops[OP]
    return op.reference({"x": np.float64(3)}, op.attrs())["y"]


@pytest.mark.parametrize(
    ("old", "new", "at", "words"),
    [
        ("import numpy as np", "import nmupy", None, "ModuleNotFoundError: No module named 'nmupy'"),
        ("import numpy as np", "def (", None, "SyntaxError"),
        ("import numpy as np", "raise SystemExit(3)", None, "SystemExit: 3"),
        ("import numpy as np", "import json; json.loads('{')", None, "JSONDecodeError"),
        (FAMILY, "1 / 0", None, "ZeroDivisionError"),
        (HOOK + "\n", "", None, "under @kconsole.hookimpl"),
        ("kconsole_family()", "kconsole_family(config)", HOOK, "no arguments"),
        (FAMILY, "[OP]", HOOK, "returned a list, not a kconsole.Family"),
        (FAMILY, "kc.Family(ops=OP)", HOOK, "Family.ops must be a list, not an Op"),
        (FAMILY, "kc.Family(ops=[OP, OP])", HOOK, f"repeats the op name '{OP}'"),
        (FAMILY, "kc.Family(cases=['cases'])", HOOK, "Family.cases must hold Paths, not a str"),
        (FAMILY, "kc.Family(ops=[OP], variants={'Tanh': []})", HOOK, "Did you mean 'ai.onnx.Tanh'?"),
        (
            FAMILY,
            f"kc.Family(ops=[OP], variants={{'{OP}': [scalar]}})",
            "def scalar",
            "already has a variant",
        ),
        (f'"{OP}",', '"ai.onnx.Tanh",', HOOK, "ai.onnx.Tanh already belongs to kconsole:unary"),
        (f'"{OP}",', '"my/op",', HOOK, "must be words joined by dots"),
        ("[vector, scalar]", "[scalar, scalar]", "def scalar", "already has a variant named 'scalar'"),
        ("[vector, scalar]", "[]", HOOK, "has no variant"),
        ("[vector, scalar]", "[elementwise]", "def elementwise", "must be a function of (problem)"),
        ("reference=reference", "reference=np.tanh", HOOK, "reference is a ufunc"),
        ("attrs=Attrs", "attrs=Attrs()", HOOK, "not a class made with @dataclass"),
        ("kc.FLOATS", "'float32'", HOOK, "must be a list, not a str"),
        ("kc.FLOATS", "['flaot32']", HOOK, "Did you mean 'float32'?"),
        ('like="x"', 'like="z"', HOOK, "is like 'z'"),
        ('Port("y"', 'Port("y"), kc.Port("y"', HOOK, "repeats the port name 'y'"),
        ('"WORKGROUP_SIZE", 256', '"WORKGROUP_SIZE", 100', HOOK, "100, which is not among its legal values"),
    ],
)
def test_a_plugin_at_fault_is_located_and_registers_nothing(registry, project, source, old, new, at, words):
    line = edit(source, old, new)
    if at:
        line = edit(source, at, at)
    loaded = load_registry([project])
    (notice,) = set(loaded.notices) - set(registry.notices)
    assert notice.kind == "plugin" and words in notice.message
    assert notice.message.startswith(f"plugin kconsole-my-op:my_op did not load: {source}:{line}: ")
    assert (list(loaded.ops), loaded.case_roots) == (list(registry.ops), registry.case_roots)
    assert loaded.ops["ai.onnx.Tanh"].inputs == registry.ops["ai.onnx.Tanh"].inputs


def test_an_installed_plugin_that_raises_stops_no_other(registry, project, tmp_path, monkeypatch):
    (info := tmp_path / "site/aaa_broken-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: aaa-broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kconsole]\nunary = aaa_broken\ngone = aaa_gone\n")
    (module := tmp_path / "site/aaa_broken.py").write_text("\nraise RuntimeError('no licence')\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    loaded = load_registry([project])
    raised, gone = (n.message for n in loaded.notices if n not in registry.notices)
    assert raised == f"plugin aaa-broken:unary did not load: {module}:2: RuntimeError: no licence"
    assert "aaa-broken:gone" in gone and "No module named 'aaa_gone'" in gone
    assert set(loaded.ops) == {*registry.ops, OP}


@pytest.mark.parametrize(
    "path", [".", "pyproject.toml", "src/kconsole_my_op", "src/kconsole_my_op/__init__.py"]
)
def test_each_way_to_name_a_project(project, path):
    assert value_at_3(load_registry([project / path, project / path])) == 9


def test_a_lone_file_can_have_any_name_and_import_its_neighbours(registry, tmp_path, capsys):
    (tmp_path / "my_kernels.py").write_text("def rival(problem): ...\n")
    (file := tmp_path / "random.py").write_text(
        "import kconsole as kc, my_kernels, random\nprint(random.Random)\n"
        "@kc.hookimpl\n"
        "def kconsole_family(): return kc.Family(variants={'ai.onnx.Tanh': [my_kernels.rival]})\n"
    )
    assert variant_name(load_registry([file]).ops["ai.onnx.Tanh"].variants[-1]) == "rival"
    assert capsys.readouterr().out == "<class 'random.Random'>\n"
    edit(tmp_path / "my_kernels.py", "def rival(problem): ...", "def other(problem): ...\nrival = other")
    variants = load_registry([file]).ops["ai.onnx.Tanh"].variants
    assert [*map(variant_name, variants)] == [
        *map(variant_name, registry.ops["ai.onnx.Tanh"].variants),
        "other",
    ]


def test_each_load_gives_the_code_on_disk(project, source):
    (helper := source.with_name("factor.py")).write_text("FACTOR = 1\n")
    edit(source, "HERE =", "from .factor import FACTOR\nHERE =")
    edit(source, "attrs.alpha * x", "FACTOR * x")
    first = load_registry([project])
    assert load_registry([project]).ops[OP].reference is first.ops[OP].reference
    status = helper.stat()
    helper.write_text("FACTOR = 2\n")
    os.utime(helper, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert value_at_3(load_registry([project])) == 18
    edit(source, "HERE =", "1 / 0\nHERE =")
    assert OP not in load_registry([project]).ops
    edit(source, "1 / 0\n", "")
    helper.write_text("FACTOR = 3\n")
    assert value_at_3(load_registry([project])) == 27


def test_a_path_that_is_no_plugin_is_bad_usage(tmp_path):
    with pytest.raises(InputError, match=r"neither a \.py file nor a folder with a pyproject\.toml"):
        load_registry([tmp_path])
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "x"\n')
    with pytest.raises(InputError, match="declares no kconsole plugin"):
        load_registry([tmp_path])


def test_an_ops_attributes_outlive_its_module(project, monkeypatch):
    """A saved file drops all of a package's modules, also those of the families that are in use."""
    edit(next((project / "src").iterdir()) / "__init__.py", HOOK, f"{QUOTED}\n\n{HOOK}")
    op = load_registry([project]).op(OP)
    monkeypatch.delitem(sys.modules, op.attrs.__module__)
    assert declared_attributes(op)["mode"][0] == Literal["a", "b"]
