"""Runs the row kernels, which the normalisations and the softmaxes share."""

import dataclasses
from unittest import mock

from hypothesis import strategies as st

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions

EVERY_VARIANT = RunOptions(variant="all", sampling=None)
DTYPES = st.sampled_from(["float32", "float16"])
EXTENTS = st.sampled_from([1, 2, 3, 4, 6, 8, 9, 16, 33, 40])
TUNABLES = st.fixed_dictionaries(
    {
        "WORKGROUP_SIZE": st.sampled_from([0, 32, 64, 256, 1024]),
        "INVOCATION_ELEMENTS": st.sampled_from([0, 4, 8, 16]),
        "MAX_SPLITS": st.sampled_from([1, 3, 1024]),
        "SPLIT_TARGET_ELEMENTS": st.sampled_from([1, 7, 100, 4096]),
    }
)


def tensor(shape, dtype="float32", **keys):
    return {"dtype": dtype, "shape": list(shape), **keys}


def case_of(engine, op, inputs, outputs, **keys):
    raw = {"name": "rows", "inputs": inputs, "outputs": outputs, **keys}
    return parse_case(raw, engine.registry.op(op), stem="test")


def narrowed(engine, *, features=True, **limits):
    """Plans as for a lesser device. The plans still run on the real one."""
    adapter = engine.adapter()
    device = dataclasses.replace(
        adapter.device,
        features=adapter.device.features if features else frozenset(),
        limits={**adapter.device.limits, **limits},
    )
    return mock.patch.object(engine, "adapter", lambda: dataclasses.replace(adapter, device=device))


def passing_variants(engine, case, variant="all"):
    results = engine.results([case], dataclasses.replace(EVERY_VARIANT, variant=variant))
    assert results
    assert [(result.variant, result.reason) for result in results if result.status != "pass"] == []
    return {result.variant for result in results}


def winner(engine, case):
    planned = engine.plan(case, RunOptions())
    return next(choice for choice in planned.choices if choice.variant in planned.chosen)
