import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support.copies import run, shapes
from support.onnx_runtime import compare, make_case


@given(shapes(4, 4), st.integers(1, 3), st.sampled_from(["DCR", "CRD"]))
def test_the_references_agree_with_onnxruntime(registry, shape, side, mode):
    n, c, h, w = shape
    compare(registry.op("DepthToSpace"), {"input": (n, c * side**2, h, w)}, {"blocksize": side, "mode": mode})
    compare(registry.op("SpaceToDepth"), {"input": (n, c, h * side, w * side)}, {"blocksize": side})


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth"])
@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_both_orders_of_the_channels(engine, op, mode):
    assert run(engine, op, {"input": (2, 12, 6, 10)}, {"blocksize": 2, "mode": mode}) == {"transposed"}


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth"])
def test_a_shape_that_does_not_divide_is_refused(registry, op):
    with pytest.raises(InputError, match="into blocks of 2 by 2"):
        make_case(registry.op(op), {"input": (1, 6, 4, 5)}, {"blocksize": 2})
