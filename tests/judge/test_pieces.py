"""A case that is checked in pieces expects what it would as a whole."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes

import kconsole as kc
from kconsole._base.errors import PluginError
from kconsole._features.probe.space import Space
from kconsole._load.cases import pieces as cutting
from kconsole._load.cases.parse import parse_case
from kconsole._worker.check import dataset
from support.flawed.plugin import DOUBLE

ROWS = replace(DOUBLE, batch_axes=lambda call: range(len(call["y"].shape) - 1))


@pytest.fixture(scope="module", autouse=True)
def small_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "PIECE_ELEMENTS", 24)
        yield


def case_of(op, shape, **outputs):
    raw = {"name": "a", "inputs": {"x": {"dtype": "float32", "shape": list(shape)}}}
    return parse_case(raw | ({"outputs": outputs} if outputs else {}), op, stem="test")


def assert_like_the_whole(op, case):
    cut = dataset.case_dataset(op, case)
    whole = dataset._dataset(replace(op, batch_axes=None), case, cut.inputs, "case")
    for name, expected in whole.outputs.items():
        got, want = cut.outputs[name], expected.rule
        np.testing.assert_array_equal(got.want, expected.want, err_msg=case.id, strict=True)
        allowed = [rule.absolute if rule.each is None else rule.each for rule in (got.rule, want)]
        np.testing.assert_allclose(*np.broadcast_arrays(*allowed), rtol=1e-6, atol=1e-44, err_msg=case.id)
        np.testing.assert_array_equal(got.rule.kept, want.kept)
        assert (got.rule.ulps, got.rule.relative, got.ambiguous) == (
            want.ulps,
            want.relative,
            expected.ambiguous,
        )


def test_each_built_in_op_declares_its_batch_axes_rightly(registry, engine):
    for op in (op for op in registry.ops.values() if op.batch_axes):
        space = Space(op, engine.selector)
        cases = [space.draft(point).case(op, str(point)) for point in space.points(space.mixes[0], 27)]
        assert any(len(cutting.pieces(op, case)) > 1 for case in cases), op.name
        for case in cases:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(cutting, "PIECE_ELEMENTS", max(t.size for t in case.tensors) // 3)
                assert_like_the_whole(op, case)


@given(array_shapes(min_dims=1, max_dims=4, max_side=9))
def test_the_pieces_cover_each_element_once_and_are_as_small_as_rows_allow(shape):
    counts = np.zeros(shape, int)
    for piece in cutting.pieces(ROWS, case_of(ROWS, shape)):
        part = piece.of({"y": counts})["y"]
        part += 1
        assert (part.shape, part.shape[-1]) == (piece.case.outputs["y"].tensor.shape, shape[-1])
        assert part.size <= 24
    assert (counts == 1).all()


def test_the_pieces_are_drawn_apart():
    op = replace(ROWS, draw=lambda call, rng: {"x": rng.random(call["x"].shape)})
    assert np.unique(dataset.case_dataset(op, case_of(op, (8, 20))).inputs["x"]).size == 160


def test_pinned_values_and_writes_in_place_are_cut_too():
    pins = {"data": {"kind": "linspace", "start": 0, "end": 1}}
    assert_like_the_whole(ROWS, case_of(ROWS, (8, 20), y=pins))
    in_place = replace(
        ROWS,
        outputs=[kc.Port("y", like="x", shares="x")],
        reference=lambda inputs, attrs: {"y": inputs["x"] + (np.arange(20) == 3)},
    )
    assert_like_the_whole(in_place, case_of(in_place, (8, 20)))


def test_each_piece_keeps_its_own_absolute_tolerance():
    op = replace(ROWS, tolerance=lambda call, inputs: {"y": kc.Tolerance(absolute=abs(inputs["x"]).max())})
    data = dataset.case_dataset(op, case_of(op, (8, 20)))
    assert (data.outputs["y"].rule.each == abs(data.inputs["x"]).max(axis=1, keepdims=True)).all()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"batch_axes": lambda call: [{"z": 0}]}, "'z', which is not a port"),
        ({"batch_axes": lambda call: [{"x": 0}]}, "not the output y"),
        ({"batch_axes": lambda call: [{"x": 0, "y": 1}]}, "has the extents"),
        ({"batch_axes": lambda call: [0, -2]}, "twice"),
        ({"batch_axes": lambda call: 0}, "not iterable"),
        ({"tolerance": lambda call, x: {"y": kc.Tolerance(ulps=abs(x["x"]).max())}}, "for one piece"),
    ],
)
def test_a_bad_declaration_is_the_plugins_fault(parts, words):
    op = replace(ROWS, **parts)
    with pytest.raises(PluginError, match=words):
        dataset.case_dataset(op, case_of(op, (8, 20)))
