from pathlib import Path

import pytest

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions, Target
from support.doubling import samples
from support.engines import EngineWithOps

PLUGINS = [Path(__file__).with_name("plugins") / f"{name}.py" for name in ("ports", "launches", "fused")]


class Bench(EngineWithOps):
    def case(self, op, inputs, **keys):
        """An input that is a tuple is a float32 shape."""
        tables = {
            n: {"dtype": "float32", "shape": t} if isinstance(t, tuple) else t for n, t in inputs.items()
        }
        return parse_case({"name": "case", "inputs": tables, **keys}, self.registry.op(op), stem="test")

    def result(self, op, inputs, variant=None, *, timed=False, cache="cold", **keys):
        options = RunOptions(variant=variant, sampling=samples(2) if timed else None, cache=cache)
        (result,) = self.results([self.case(op, inputs, **keys)], options)
        return result

    def passed(self, *arguments, **keys):
        result = self.result(*arguments, **keys)
        assert result.status == "pass", result.reason
        return result


@pytest.fixture(scope="package")
def native():
    with Bench(PLUGINS) as engine:
        yield engine


@pytest.fixture(scope="package")
def chromium():
    with Bench(PLUGINS, Target(adapter="chromium")) as engine:
        yield engine


@pytest.fixture(params=["native", "chromium"])
def either(request):
    return request.getfixturevalue(request.param)
