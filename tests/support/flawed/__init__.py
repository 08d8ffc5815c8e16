"""Runs the ops of `plugin.py`."""

from pathlib import Path

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions

PLUGIN = Path(__file__).with_name("plugin.py")


def values(*numbers):
    return {"data": {"kind": "values", "values": list(numbers)}}


def run(engine, op, variant, shape, *, dtype="float32", x=(), y=(), sampling=None, **keys):
    """The result of one case. `x` and `y` are further keys of those tensors."""
    tensor = {"dtype": dtype, "shape": shape}
    raw = {"name": "case", "inputs": {"x": tensor | dict(x)}, "outputs": {"y": tensor | dict(y)}, **keys}
    case = parse_case(raw, engine.registry.op(op), stem="test")
    (result,) = engine.results([case], RunOptions(variant=variant, sampling=sampling))
    return result
