"""The product on subgroup matrices. The simulator stands in for devices with other shapes and lanes."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._model.options import RunOptions
from support import rows
from support.hidden_faults import SANITIZE
from support.rows import case_of, narrowed, passing_variants, tensor, winner

HOOKED = Path(rows.__file__).with_name("hooked") / "hooked.py"
MATRICES = [(16, 16, 16, 32, 32), (8, 8, 8, 8, 8), (8, 16, 16, 16, 32), (16, 8, 8, 64, 64)]
EXTENTS = st.sampled_from([1, 7, 8, 12, 24, 37, 72, 136])


def offering(engine, shape):
    adapter = engine.adapter()
    device = replace(adapter.device, subgroup_matrices=(kc.SubgroupMatrix("f16", "f32", *shape),))
    return mock.patch.object(engine, "adapter", lambda: replace(adapter, device=device))


def gemm(engine, m, k, n, trans_a=False, trans_b=False, **tunables):
    shapes = {"a": (k, m) if trans_a else (m, k), "b": (n, k) if trans_b else (k, n), "bias": (n,)}
    inputs = {name: tensor(shape, "float16") for name, shape in shapes.items()}
    attrs = {"transA": int(trans_a), "transB": int(trans_b), "alpha": 0.5}
    return case_of(engine, "Gemm", inputs, {"y": tensor((m, n), "float16")}, attrs=attrs, tunables=tunables)


@settings(max_examples=16, phases=[Phase.generate])
@given(
    st.sampled_from(MATRICES),
    st.tuples(EXTENTS, EXTENTS, EXTENTS, st.booleans(), st.booleans()),
    st.fixed_dictionaries(
        {
            "TILE_M": st.sampled_from([0, 32, 64]),
            "TILE_N": st.sampled_from([0, 32, 64]),
            "MATRIX_K": st.sampled_from([0, 16, 32]),
            "MATRIX_PADDING": st.sampled_from([0, 8]),
            "STAGES": st.sampled_from([0, 1, 2]),
            "SPLIT_K": st.sampled_from([0, 1, 3]),
        }
    ),
)
def test_it_is_right_and_clean_at_any_matrix_layout_and_tile(simulated, shape, call, tunables):
    with offering(simulated, shape):
        (result,) = simulated.results(
            [gemm(simulated, *call, **tunables)], replace(SANITIZE, variant="matrices")
        )
    assert (result.status, result.reason, result.findings) == ("pass", None, ())
    assert (min(result.lanes), max(result.lanes)) == shape[-2:]


def test_the_tile_of_a_large_product_is_right_on_dawn(dawn):
    side = 8 * dawn.adapter().device.subgroup_matrices[0].m
    case = gemm(dawn, side + 8, 104, side + 16, TILE_M=side, TILE_N=side, SPLIT_K=1)
    assert passing_variants(dawn, case, "matrices")


@pytest.mark.parametrize(("along_k", "splits"), [(False, 1), (True, 3)])
def test_hooks_count_from_the_start_whatever_the_split_and_the_windows(simulated, along_k, splits):
    def whole_numbers(*shape):
        values = np.random.default_rng(shape).integers(-3, 4, shape).ravel().tolist()
        return tensor(shape, "float16", data={"kind": "values", "values": values})

    with simulated.borrowed_for(HOOKED), narrowed(simulated, maxStorageBufferBindingSize=10_000):
        for batches, m, k, n in ((2, 75, 70, 5), (3, 6, 69, 33)):
            inputs = {
                "p": whole_numbers(batches, m, k),
                "q": whole_numbers(batches, k, n),
                "shift": whole_numbers(m),
            }
            outputs = {"r": tensor((batches, m, n), "float16", tolerance=0)}
            keys = {"attrs": {"along_k": along_k}, "tunables": {"SPLIT_K": splits}}
            assert passing_variants(
                simulated, case_of(simulated, "Hooked", inputs, outputs, **keys), "matrices"
            )


@pytest.mark.parametrize(
    ("m", "variant"), [(2048, "matrices"), (16, "matrices"), (8, "matrices"), (2, "columns")]
)
def test_it_is_chosen_from_eight_rows_and_else_the_reason_names_dawn(simulated, engine, m, variant):
    assert winner(simulated, gemm(simulated, m, 2048, 2048)).variant == variant
    choices = engine.plan(gemm(engine, m, 2048, 2048), RunOptions()).choices
    assert "--adapter dawn" in next(choice.reason for choice in choices if choice.variant == "matrices")


@pytest.mark.parametrize(
    ("extents", "launched"), [((2048, 2048, 2048), (256, 128, 16)), ((32, 4096, 4096), (256, 128, 4))]
)
def test_one_pass_fills_a_large_gpu(simulated, extents, launched):
    with narrowed(simulated, maxComputeWorkgroupStorageSize=48 << 10):
        (step,) = winner(simulated, gemm(simulated, *extents)).plan.steps
    assert (step.workgroup_size[0], step.grid[0], step.wgsl.count("= Sums();")) == launched


@pytest.mark.parametrize(
    ("call", "tile", "splits"),
    [
        pytest.param((24, 192, 40), (128, 256), 2, id="whole lines of a, and a part that ends within one"),
        pytest.param((24, 128, 40, True, True), (256, 128), 1, id="whole lines of b"),
        pytest.param((20, 380, 40), (32, 32), 1, id="matrices that are multiplied at once"),
        pytest.param((9, 1664, 40), (16, 32), 1, id="13 steps through 12 sets of registers"),
    ],
)
def test_operands_that_are_fetched_far_ahead_are_right_and_clean(simulated, call, tile, splits):
    case = gemm(simulated, *call, TILE_M=tile[0], TILE_N=tile[1], SPLIT_K=splits)
    with narrowed(simulated, maxComputeWorkgroupStorageSize=48 << 10):
        (result,) = simulated.results([case], replace(SANITIZE, variant="matrices"))
    assert (result.status, result.reason, result.findings) == ("pass", None, ())


@pytest.mark.parametrize("call", [(1030, 67, 69), (65, 72, 1024, True, True)], ids=["b", "a"])
def test_a_much_used_operand_with_odd_rows_is_first_copied_to_whole_lines(simulated, call):
    case = gemm(simulated, *call, SPLIT_K=1)
    choices = simulated.plan(case, RunOptions()).choices
    assert len(next(choice for choice in choices if choice.variant == "matrices").plan.steps) == 2
    (result,) = simulated.results([case], replace(SANITIZE, variant="matrices"))
    assert (result.status, result.reason, result.findings) == ("pass", None, ())


def test_a_tile_side_that_is_no_power_of_two_is_refused(simulated):
    choices = simulated.plan(gemm(simulated, 512, 512, 512, TILE_M=96), RunOptions()).choices
    assert "powers of two" in next(choice.reason for choice in choices if choice.variant == "matrices")
