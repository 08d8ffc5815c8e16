"""An op's own functions can be at fault. That is an error with a place, and no verdict on the kernel."""

import re

import pytest


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("ReferenceRaises", "KeyError: 'oops'"),
        ("ReferenceIsBare", "not a dict by output name"),
        ("ReferenceMisnames", "returned no 'y', only ['z']"),
        ("ReferenceMisshapes", "shape [1], not [4]"),
        ("ReferenceGivesNone", "no array of real numbers"),
        ("ReferenceWritesInput", "read-only"),
        ("ToleranceRaises", "KeyError: 'oops'"),
        ("ToleranceIsFloat", "not a kconsole.Tolerance"),
        ("ToleranceMisnames", "names 'Y'"),
        ("ToleranceIsNan", "`ulps` is not one finite number"),
        ("ToleranceMisshapes", "does not broadcast to [4]"),
        ("DrawRaises", "KeyError: 'oops'"),
    ],
)
def test_the_fault_is_placed(run, op, words):
    result = run(op, "sound", [4])
    assert result.status == "error"
    assert words in result.reason
    assert re.search(r"plugin\.py:\d+", result.reason)
