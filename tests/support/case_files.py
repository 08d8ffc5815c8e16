"""Small ops, cases and files for the tests of the readers."""

import json
from dataclasses import dataclass

import kconsole as kc
from kconsole._load.cases.parse import parse_case
from kconsole._load.plugins.importing import Plugin
from kconsole._load.plugins.registry import Registry
from kconsole._load.plugins.sources import PluginSource


@dataclass(frozen=True)
class Attrs:
    axis: int = -1

    def __post_init__(self):
        if self.axis > 8:
            raise kc.Invalid("attrs.axis", "is too far out.")


TUNABLES = (
    kc.WORKGROUP_SIZE,
    kc.Tunable("UNROLL", False, (False, True)),
    kc.Tunable("MODE", "auto", ("auto", "rows")),
    kc.Tunable("SPLITS", 4, range(1, 1000)),
)


def make_op(name="test.ops.Copy", **changes):
    fields = {
        "inputs": [kc.Port("x", kc.DTYPES)],
        "outputs": [kc.Port("y", like="x")],
        "reference": lambda inputs, attrs: {"y": inputs["x"]},
        "variants": [],
        "attrs": Attrs,
        "tunables": TUNABLES,
    }
    return kc.Op(name=name, **fields | changes)


COPY, NEGATE = make_op(), make_op("test.ops.Negate")


def registry_of(*ops, roots=()):
    registry = Registry()
    source = PluginSource(distribution="test", entry="ops", module="ops", spec=None, declared="ops.py")
    registry.add(Plugin(source, kc.Family(ops=ops or (COPY, NEGATE), cases=roots)))
    return registry


def raw_case(name="c", dtype="float32", shape=(4,), x=None, y=None, **keys):
    tensor = {"dtype": dtype, "shape": list(shape)}
    return {"name": name, "inputs": {"x": tensor | (x or {})}, "outputs": {"y": tensor | (y or {})}} | keys


def case_of(op=COPY, **keys):
    return parse_case(raw_case(**keys), op, stem="test")


def values(*numbers, kind="values"):
    return {"data": {"kind": kind, "values": list(numbers)}}


def write_cases(path, *cases, **keys):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"cases": cases, **keys}))
    return path
