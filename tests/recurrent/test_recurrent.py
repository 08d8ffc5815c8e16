import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._worker.check.dataset import case_dataset
from kconsole_ops.recurrent.attributes import GRU, LSTM, PARAMETERS, RNN
from kconsole_ops.recurrent.definition import Sizes, input_shapes
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner

SIZES = st.builds(Sizes, *[st.integers(1, 5)] * 4)
DIRECTIONS = st.sampled_from(["forward", "reverse", "bidirectional"])
OPTIONAL = {RNN: ["sequence_lens", "initial_h"], GRU: ["sequence_lens", "initial_h"]}
OPTIONAL[LSTM] = [*OPTIONAL[RNN], "initial_c", "p"]
SWITCH = {GRU: "linear_before_reset", LSTM: "input_forget"}


def call(registry, layer, sizes, optional=(), **attrs):
    shapes = input_shapes(sizes, layer(**attrs))
    inputs = {name: shapes[name] for name in (*"xwrb", *optional)}
    return registry.op(layer.__name__), inputs, {"hidden_size": sizes.hidden, **attrs}


@pytest.mark.parametrize("layer", [RNN, GRU, LSTM])
@given(
    sizes=SIZES, direction=DIRECTIONS, clip=st.sampled_from([None, 0.4]), switch=st.booleans(), data=st.data()
)
def test_a_layer_is_onnxruntimes(registry, layer, sizes, direction, clip, switch, data):
    attrs = {"direction": direction} | ({"clip": clip} if clip else {})
    attrs |= {SWITCH[layer]: switch} if layer in SWITCH else {}
    optional = data.draw(st.sets(st.sampled_from(OPTIONAL[layer])))
    compare(*call(registry, layer, sizes, sorted(optional), **attrs), atol=1e-5)


@pytest.mark.parametrize("kind", PARAMETERS)
def test_an_activation_takes_its_parameters_in_turn_as_in_onnxruntime(registry, kind):
    attrs = {"activations": ["HardSigmoid", kind, "LeakyRelu"]}
    attrs |= {"activation_alpha": [0.3, 0.6, 0.1], "activation_beta": [0.4, 0.8]}
    compare(*call(registry, LSTM, Sizes(3, 2, 4, 5), **attrs), atol=1e-5)


@pytest.mark.parametrize("layer", [RNN, GRU, LSTM])
def test_the_tolerance_is_far_below_one_lost_term(registry, layer):
    op, inputs, attrs = call(registry, layer, Sizes(60, 2, 40, 256))
    case = make_case(op, inputs, attrs)
    arrays = {name: array.astype(np.float64) for name, array in case_dataset(op, case).inputs.items()}
    lost = arrays | {"r": arrays["r"] * (np.arange(256) < 255)}
    moved = np.abs(op.reference(lost, layer())["y"] - op.reference(arrays, layer())["y"])
    tolerance = op.tolerance(type("Call", (), {"attrs": layer()}), arrays)["y"]
    assert moved.max() > 20 * tolerance.absolute.max()


def test_a_long_sequence_takes_several_passes_within_the_loop_limit(engine):
    case = make_case(*call(engine.registry, GRU, Sizes(25, 2, 3, 4), ["sequence_lens"]))
    with narrowed(engine, maxLoopIterations=150):
        assert [step.label for step in winner(engine, case).plan.steps].count("steps") > 1
        passing_variants(engine, case, "persistent")


@pytest.mark.parametrize(
    ("sizes", "variant"),
    [
        (Sizes(500, 1, 40, 64), "persistent"),
        (Sizes(30, 4, 512, 512), "stepwise"),
        (Sizes(30, 400, 64, 256), "persistent"),
        (Sizes(5000, 1, 8, 512), "persistent"),
    ],
)
def test_the_selector(engine, sizes, variant):
    assert winner(engine, make_case(*call(engine.registry, LSTM, sizes))).variant == variant


@pytest.mark.parametrize("reverse", [0, 1])
def test_a_scan_carries_its_state_from_window_to_window(engine, reverse):
    inputs = {"initial_state": (12,), "scan_input": (500, 12)}
    case = make_case(engine.registry.op("Scan"), inputs, {"reverse": reverse})
    with narrowed(engine, maxStorageBufferBindingSize=1 << 13):
        assert "in_order" in passing_variants(engine, case)


@pytest.mark.parametrize(
    ("inputs", "attrs", "field"),
    [
        ({"x": (3, 4)}, {}, "inputs.x.shape"),
        ({"b": (1, 15)}, {}, "inputs.b.shape"),
        ({}, {"hidden_size": 6}, "attrs.hidden_size"),
        ({}, {"direction": "bidirectional"}, "inputs.w.shape"),
        ({}, {"activations": ["Sigmoid"]}, "must name 2"),
        ({}, {"activations": ["Sigmoid", "Gelu"]}, "'Gelu' is not one of"),
        ({}, {"clip": -1}, "attrs.clip"),
    ],
)
def test_a_call_that_defines_nothing_is_refused(registry, inputs, attrs, field):
    op, valid, _ = call(registry, GRU, Sizes(3, 2, 4, 5))
    with pytest.raises(InputError, match=field):
        make_case(op, valid | inputs, attrs)
