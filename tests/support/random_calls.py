"""Checks that take a family's random calls.

A call is made from a `random.Random`, and is the `inputs`, `attrs` and `outputs` of `make_case`.
"""

import dataclasses
import random

import numpy as np

from kconsole._base.arrays import widen
from kconsole._load.cases.calls import run_reference
from kconsole._worker.check.dataset import case_dataset
from kconsole._worker.check.rule import measure
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner

EXTENTS = (1, 2, 3, 4, 6, 8, 9, 16, 33)


def random_shape(chance, least, most=None):
    """Only the last two axes can be long."""
    rank = chance.randint(least, most or least)
    return tuple(chance.choice(EXTENTS if axis >= rank - 2 else EXTENTS[:4]) for axis in range(rank))


def some_of(chance, tables):
    return {name: table for name, table in tables.items() if chance.random() < 0.5}


def agree_with_onnxruntime(op, make_call, **keywords):
    for seed in range(25):
        compare(op, *make_call(random.Random(seed)), seed=seed, **keywords)


def inputs_and_outputs(op, *call, **keywords):
    """The drawn inputs, and what the reference makes of them."""
    dataset = case_dataset(op, make_case(op, *call, **keywords))
    return dataset.inputs, {name: expected.want for name, expected in dataset.outputs.items()}


def passes_with_any_tunables(engine, name, make_call, chance):
    """In either float, and with the device's features or with none."""
    op = engine.registry.op(name)
    case = make_case(op, *make_call(chance), dtype=chance.choice(["float32", "float16"]))
    tunables = some_of(chance, {t.name: chance.choice(t.search or t.legal) for t in op.tunables})
    with narrowed(engine, features=chance.choice([True, False])):
        passing_variants(engine, dataclasses.replace(case, tunables=tunables), None)


def passes_in_windows(engine, name, *call, limit=4096):
    """Under a binding limit that takes more passes than the device's own."""
    case = make_case(engine.registry.op(name), *call)
    whole = len(winner(engine, case).plan.steps)
    with narrowed(engine, maxStorageBufferBindingSize=limit):
        assert len(winner(engine, case).plan.steps) > whole
        passing_variants(engine, case, None)


def refused_share(op, inputs, attrs, slip, dtype="float32"):
    """The share of the first output that fails its default tolerance, when it is computed with a slip.

    `slip` has other values of attributes, and a function for each input to change.
    """
    case = make_case(op, inputs, attrs, dtype=dtype)
    dataset = case_dataset(op, case)
    name, expected = next(iter(dataset.outputs.items()))
    changed = {port: slip.get(port, np.asarray)(widen(array)) for port, array in dataset.inputs.items()}
    other_attrs = attrs | {key: value for key, value in slip.items() if key not in inputs}
    got = run_reference(op, make_case(op, inputs, other_attrs, dtype=dtype), changed, [name])[name]
    errors = measure(expected.rule, got.astype(expected.want.dtype).ravel(), expected.want.ravel(), np.ravel)
    return np.mean(errors.share > 1)


def rolled(values):
    """An index that is off by one."""
    return np.roll(values, 1)


def last_lost(values):
    return values * (np.arange(values.shape[-1]) < values.shape[-1] - 1)
