import numpy as np
import pytest

from kconsole._base.errors import InputError
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner
from support.sliding import sliding_call

OWN = {
    "MaxPool": ("storage_order", [0, 1]),
    "AveragePool": ("count_include_pad", [0, 1]),
    "LpPool": ("p", [1, 2, 3]),
}


def pool_call(name, seed, **keys):
    rng = np.random.default_rng(seed)
    lengths, attrs = sliding_call(rng, **keys)
    own, values = OWN[name]
    attrs |= {"ceil_mode": int(rng.integers(2)), own: int(rng.choice(values))}
    return {"x": (2, 3, *lengths)}, attrs, ["y", "indices"] if name == "MaxPool" else ["y"]


@pytest.mark.parametrize("name", OWN)
def test_references_agree_with_onnxruntime(registry, name):
    for seed in range(60):
        inputs, attrs, outputs = pool_call(name, seed, pads_within_kernel=True)
        compare(registry.op(name), inputs, attrs, outputs, seed=seed)


def test_unpooling_agrees_with_onnxruntime(registry):
    rng = np.random.default_rng(0)
    inputs = {"x": (2, 3, 4, 5), "indices": rng.integers(0, 2 * 3 * 8 * 10, (2, 3, 4, 5))}
    attrs = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 0, 0]}
    compare(registry.op("MaxUnpool"), inputs, attrs)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", OWN)
def test_any_window(engine, name, seed):
    case = make_case(engine.registry.op(name), *pool_call(name, seed), dtype=("float32", "float16")[seed % 2])
    assert passing_variants(engine, case) >= {"blocks", "shared"}


def test_indices_count_through_the_windows_past_the_binding_limit(engine):
    attrs = {"kernel_shape": [2, 2], "storage_order": 1}
    case = make_case(engine.registry.op("MaxPool"), {"x": (5, 7, 9, 11)}, attrs, ["y", "indices"])
    with narrowed(engine, maxStorageBufferBindingSize=4096):
        assert len(winner(engine, case).plan.steps) > 3
        passing_variants(engine, case, "blocks")


@pytest.mark.parametrize(
    ("shape", "attrs", "variant"),
    [
        ((8, 64, 112, 112), {"kernel_shape": [3, 3], "strides": [2, 2]}, "blocks"),
        ((8, 64, 64, 64), {"kernel_shape": [13, 13]}, "blocks"),
        ((2, 256, 96, 96), {"kernel_shape": [96, 96]}, "reduced"),
        ((2, 256, 96, 96), {"kernel_shape": [48, 48], "strides": [48, 48]}, "shared"),
    ],
)
def test_the_selector(engine, shape, attrs, variant):
    assert (
        winner(engine, make_case(engine.registry.op("AveragePool"), {"x": shape}, attrs)).variant == variant
    )


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        ("MaxPool", {"x": (1, 1, 4)}, {}, "kernel_shape: must have 1 values"),
        ("MaxPool", {"x": (4, 4)}, {"kernel_shape": [2]}, "spatial axes"),
        ("LpPool", {"x": (1, 1, 4)}, {"kernel_shape": [2], "p": 0}, "above 0"),
        ("GlobalMaxPool", {"x": (4,)}, {}, "a batch and channels"),
        ("MaxUnpool", {"x": (1, 1, 4), "indices": (1, 1, 3)}, {"kernel_shape": [2]}, "that of x"),
    ],
)
def test_bad_calls_are_refused(registry, name, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, attrs)
