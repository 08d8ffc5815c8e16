from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._worker.check.dataset import case_dataset
from support.onnx_runtime import compare, make_case, run_case
from support.products import clean_variants, share_refused, wide_inputs
from support.rows import narrowed, passing_variants, winner

SWIGLU = {"activation_type": "swiglu", "swiglu_limit": 1.0, "activation_alpha": 1.702, "activation_beta": 0.5}
KINDS = [{"activation_type": kind} for kind in ("relu", "gelu", "silu", "identity")]
KINDS += [{**SWIGLU, "swiglu_fusion": 1}, {"activation_type": "swiglu", "swiglu_fusion": 1}]


def shapes(tokens, experts, hidden, inter, attrs, extras=""):
    """Those of QMoE where the attributes have `expert_weight_bits`, else those of MoE."""
    bits, block = attrs.get("expert_weight_bits"), attrs.get("block_size")
    layers = {"fc1": (inter * (2 if attrs.get("swiglu_fusion") else 1), hidden), "fc2": (hidden, inter)}
    inputs = {"inputT": (tokens, hidden), "routerT": (tokens, experts)}
    for name, (rows, depth) in (layers | ({"fc3": (inter, hidden)} if "fc3" in extras else {})).items():
        inputs[f"{name}T"] = (experts, rows, depth * bits // 8 if bits else depth)
        if bits:
            inputs[f"{name}ScalesT"] = (experts, rows, depth // block) if block else (experts, rows)
        elif "biases" in extras:
            inputs[f"{name}BiasT"] = (experts, rows)
    return inputs


def op_for(registry, attrs):
    return registry.op("QMoE" if "expert_weight_bits" in attrs else "MoE")


def case_for(registry, *call, **arrays):
    return make_case(op_for(registry, call[4]), shapes(*call) | arrays, call[4])


@st.composite
def calls(draw, kinds=KINDS, extras=("", "biases")):
    experts = draw(st.sampled_from([4, 1, 3, 9]))
    attrs = {"k": draw(st.integers(1, min(experts, 3))), "normalize_routing_weights": draw(st.integers(0, 1))}
    attrs |= draw(st.sampled_from(kinds))
    widths, extra = [8, 1, 7, 20], "" if "swiglu_fusion" in attrs else draw(st.sampled_from(extras))
    if draw(st.booleans()):
        attrs["expert_weight_bits"], widths, extra = draw(st.sampled_from([4, 8])), [8, 2, 6, 20], ""
        if draw(st.booleans()):
            attrs["block_size"], widths = 16, [16, 48]
    hidden, inter = (draw(st.sampled_from(widths)) for _ in range(2))
    return draw(st.sampled_from([5, 1, 2, 21])), experts, hidden, inter, attrs, extra


@settings(max_examples=60)
@given(calls())
def test_references_agree_with_onnxruntime(registry, call):
    compare(op_for(registry, call[4]), shapes(*call), call[4])


@pytest.mark.parametrize(
    ("attrs", "extras"),
    [(SWIGLU, "fc3"), ({**SWIGLU, "swiglu_fusion": 2}, ""), ({"activation_type": "silu"}, "fc3")],
)
def test_other_gated_layouts_agree_with_onnxruntimes_interleaved_one(registry, attrs, extras):
    op, attrs = registry.op("MoE"), {**attrs, "k": 2}
    dataset = case_dataset(op, case_for(registry, 6, 4, 8, 12, attrs, f"{extras} biases"))
    arrays = dict(dataset.inputs)
    for part in ("T", "BiasT"):
        first = arrays[f"fc1{part}"]
        halves = (first, arrays.pop(f"fc3{part}")) if extras else np.split(first, 2, axis=1)
        arrays[f"fc1{part}"] = np.stack(halves, 2).reshape(4, 24, *first.shape[2:])
    interleaved = make_case(op, arrays, {**attrs, "activation_type": "swiglu", "swiglu_fusion": 1})
    theirs = run_case(op, interleaved, arrays)["outputT"]
    np.testing.assert_allclose(dataset.outputs["outputT"].want, theirs, 1e-4, 1e-5)


@settings(max_examples=3)
@given(calls([*KINDS, {**SWIGLU, "swiglu_fusion": 2}], ("biases", "fc3 biases", "")))
def test_any_call_is_right_and_clean(simulated, call):
    assert clean_variants(simulated, case_for(simulated.registry, *call)) == {"by_token", "by_expert"}


def test_a_tie_goes_to_the_higher_expert_and_no_other_is_read(engine):
    """Expert e multiplies by e + 1. Those that must not be chosen hold NaN."""
    factors = np.float32([np.nan, np.nan, 3, 4, np.nan]).reshape(5, 1, 1)
    logits = np.float32([[1, 1, 1, 1, 0], [0.0, 0.0, -0.0, -0.0, -1]])
    arrays = {"inputT": np.ones((2, 1)), "routerT": logits, "fc1T": factors, "fc2T": np.ones((5, 1, 1))}
    case = case_for(engine.registry, 2, 5, 1, 1, {"k": 2, "normalize_routing_weights": 1}, **arrays)
    assert case_dataset(engine.registry.op("MoE"), case).outputs["outputT"].want.tolist() == [[3.5], [3.5]]
    passing_variants(engine, case, "by_token")


@pytest.mark.parametrize(("splits", "variant"), [(2, "by_token"), (16, "by_expert")])
def test_the_epilogue_follows_the_parts_of_a_split_sum(engine, splits, variant):
    """From nine parts on, several invocations add them through workgroup memory."""
    case = case_for(engine.registry, 3, 3, 8, 512, {"k": 2}, "biases")
    passing_variants(engine, replace(case, tunables={"SPLIT_K": splits}), variant)


def test_one_expert_can_get_every_token(engine):
    logits = np.tile(np.float32([0, 0, 5, 0]), (37, 1))
    case = case_for(engine.registry, 37, 4, 8, 8, {}, routerT=logits)
    passing_variants(engine, replace(case, tunables={"GROUP_ROWS": 4}), "by_expert")


@pytest.mark.parametrize("variant", ["by_token", "by_expert"])
def test_weights_past_the_binding_limit_run_a_few_experts_at_a_time(engine, variant):
    case = case_for(engine.registry, 5, 7, 32, 32, {"k": 2})
    whole = len(winner(engine, case).plan.steps)
    with narrowed(engine, maxStorageBufferBindingSize=16_000):
        assert len(winner(engine, case).plan.steps) > whole
        passing_variants(engine, case, variant)


@pytest.mark.parametrize(("tokens", "variant"), [(1, "by_token"), (8, "by_token"), (9, "by_expert")])
def test_the_selector(engine, tokens, variant):
    assert winner(engine, case_for(engine.registry, tokens, 32, 256, 256, {"k": 2})).variant == variant


@pytest.mark.parametrize("fault", ["term", "expert", "share"])
@pytest.mark.parametrize("attrs", [{}, {**SWIGLU, "swiglu_fusion": 1, "expert_weight_bits": 4}])
def test_the_tolerance_refuses_a_lost_term_or_expert_and_a_wrong_share(registry, attrs, fault):
    op, attrs = op_for(registry, attrs), {**attrs, "k": 2}
    case = case_for(registry, 8, 4, 512, 256, attrs)
    inputs = wide_inputs(op, case)
    assert share_refused(op, case, "outputT", op.reference(inputs, op.attrs(**attrs))) == 0
    if fault == "term":
        inputs["inputT"][:, -1] = 0
    elif fault == "expert":
        attrs["k"] = 1
    else:
        inputs["routerT"] *= 1.05
    assert share_refused(op, case, "outputT", op.reference(inputs, op.attrs(**attrs))) > 0.7


@pytest.mark.parametrize(
    ("inputs", "attrs", "message"),
    [
        ({}, {"k": 5}, "attrs.k.*from 1 to the 4 experts"),
        ({}, {"k": 0}, "attrs.k.*from 1 to the 4 experts"),
        ({}, {"use_sparse_mixer": 1}, "attrs.use_sparse_mixer"),
        ({}, SWIGLU, "attrs.swiglu_fusion.*0 with fc3T"),
        ({"inputT": (16,)}, {}, "inputs.inputT.shape.*2 or 3 axes"),
        ({"fc2T": (16, 24)}, {}, "inputs.fc2T.shape.*3 axes"),
        ({"routerT": (3, 5)}, {}, "inputs.routerT.shape"),
        ({"fc1T": (4, 16, 24)}, {}, "inputs.fc1T.shape"),
        ({"fc3BiasT": (4, 24)}, {}, "inputs.fc3BiasT.*needs fc3T"),
        ({"inputT": (3, 15)}, {"expert_weight_bits": 4}, "inputs.inputT.shape.*even"),
        ({}, {"expert_weight_bits": 4, "block_size": 16}, "attrs.block_size.*must divide"),
        ({}, {"expert_weight_bits": 4, "block_size": 8}, "attrs.block_size.*power of two"),
        ({"fc2ScalesT": (4, 24)}, {"expert_weight_bits": 8}, "inputs.fc2ScalesT.shape"),
    ],
)
def test_bad_input_is_refused(registry, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        case_for(registry, 3, 4, 16, 24, attrs, **inputs)
