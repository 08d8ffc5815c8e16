import json
import shutil
from pathlib import Path

import pytest

from kconsole._load.cases.parse import parse_case
from support.engines import EngineWithOps

PLUGIN = Path(__file__).parent / "plugin"


def raw_case(name="a", size=2048, **keys):
    tensor = {"dtype": "float32", "shape": [size]}
    return {"name": name, "inputs": {"x": tensor}, "outputs": {"y": tensor}, **keys}


@pytest.fixture(scope="package")
def racers():
    """An engine that has the ops of plugin/racers.py."""
    with EngineWithOps([PLUGIN / "racers.py"]) as engine:
        engine.adapter()
        yield engine


@pytest.fixture
def case_of(racers):
    return lambda op, **keys: parse_case(raw_case(**keys), racers.registry.op(op), stem="bench")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Makes a working folder with a copy of the plugin and a case of each op. Gives their arguments."""

    def make(*ops):
        shutil.copytree(PLUGIN, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        for op in ops:
            Path(f"{op}.json").write_text(json.dumps({"op": f"race.{op}", "cases": [raw_case()]}))
        return [*(f"{op}.json" for op in ops), "--plugin", "racers.py", "--tuning", "tunings.toml"]

    return make
