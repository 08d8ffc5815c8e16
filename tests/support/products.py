"""What the tests of the ops on the shared product share."""

from dataclasses import replace

import numpy as np

from kconsole._base.arrays import widen
from kconsole._worker.check.dataset import case_dataset
from kconsole._worker.check.rule import measure
from support.hidden_faults import SANITIZE


def wide_inputs(op, case):
    """The case's inputs as a reference gets them, in copies that a test may change."""
    return {name: np.array(widen(array)) for name, array in case_dataset(op, case).inputs.items()}


def share_refused(op, case, port, results):
    """The share of the results that the op's default tolerance does not take for that output."""
    expected = case_dataset(op, case).outputs[port]
    got = np.asarray(results[port]).astype(expected.want.dtype)
    return np.mean(measure(expected.rule, got.ravel(), expected.want.ravel(), np.ravel).share > 1)


def clean_variants(engine, case, lanes=(8,)):
    """The variants that can run the case. Each must be right, and give the sanitizer nothing to find."""
    results = engine.results([case], replace(SANITIZE, variant="all", lanes=lanes))
    assert results
    assert [(r.variant, r.reason, r.findings) for r in results if r.status != "pass" or r.findings] == []
    return {result.variant for result in results}
