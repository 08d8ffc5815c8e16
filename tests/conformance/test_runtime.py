"""Each op's reference against onnxruntime's CPU provider, on the op's `examples`."""

import dataclasses

import pytest

from kconsole import Device
from kconsole._features.probe.space import ORDINARY_SIZE, Point, Space
from kconsole._model.adapter import Adapter
from kconsole._plan.selector import Selector
from support.onnx_nodes import installed_ops, known_difference
from support.onnx_runtime import Refused, compare, compare_case


@pytest.mark.parametrize("name", installed_ops())
def test_examples(name, registry):
    op, refusals = registry.op(name), []
    adapter = Adapter(name="none", backend="", type="CPU", driver="", device=Device(frozenset(), {}))
    space = Space(op, Selector(adapter, registry.op))
    for example in space.examples:
        if reason := known_difference("runtime", f"{name}/{example}"):
            refusals.append(reason)
            continue
        drafts = (space.draft(Point(mix, example, ORDINARY_SIZE)) for mix in space.mixes)
        try:
            compare_case(op, next(filter(None, drafts)).case(op))
        except Refused as reason:
            refusals.append(str(reason))
        except AssertionError as error:
            error.add_note(f"This is the example {name}/{example}.")
            raise
    if len(refusals) == len(space.examples):
        pytest.skip(f"{name}: {refusals[0][-200:]}")


def test_a_wrong_reference_is_caught(registry):
    op = registry.op("CumSum")
    compare(op, {"x": (3, 5)}, {"axis": 1, "reverse": 1})
    wrong = dataclasses.replace(op, reference=lambda inputs, attrs: {"y": inputs["x"].cumsum(1)})
    with pytest.raises(AssertionError):
        compare(wrong, {"x": (3, 5)}, {"axis": 1, "reverse": 1})
