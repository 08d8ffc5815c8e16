import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support.rows import case_of, narrowed, passing_variants, tensor, winner

SHAPES = st.lists(st.sampled_from([2, 3, 4, 5, 8, 24, 37]), min_size=2, max_size=5).filter(
    lambda shape: math.prod(shape) < 50_000
)


def transpose(engine, shape, perm, dtype="float32", **keys):
    y = tensor([shape[axis] for axis in perm], dtype)
    return case_of(
        engine, "Transpose", {"x": tensor(shape, dtype)}, {"y": y}, attrs={"perm": list(perm)}, **keys
    )


@settings(max_examples=30)
@given(SHAPES, st.data(), st.sampled_from(["float32", "float16", "int64"]), st.sampled_from([32, 256, 1024]))
def test_any_permutation(engine, shape, data, dtype, size):
    perm = data.draw(st.permutations(range(len(shape))[::-1]))
    passing_variants(engine, transpose(engine, shape, perm, dtype, tunables={"WORKGROUP_SIZE": size}))


@pytest.mark.parametrize(
    ("shape", "perm", "dtype", "variants"),
    [
        ((120, 88), (1, 0), "float32", {"blocks", "tiled"}),
        ((3, 71, 93), (0, 2, 1), "float16", {"tiled"}),
        ((21, 19, 24), (1, 0, 2), "int32", {"rows", "tiled"}),
        ((62, 50), (1, 0), "int64", {"blocks", "tiled"}),
        ((5, 3, 61, 3, 5), (4, 3, 2, 1, 0), "float32", {"tiled"}),
    ],
)
def test_tensors_past_the_binding_limit_run_in_windows(engine, shape, perm, dtype, variants):
    with narrowed(engine, features=False, maxStorageBufferBindingSize=16_000):
        assert passing_variants(engine, transpose(engine, shape, perm, dtype)) == variants


@pytest.mark.parametrize(
    ("shape", "perm", "variant"),
    [
        ((1024, 1024), (1, 0), "blocks"),
        ((1023, 1025), (1, 0), "tiled"),
        ((20, 4000), (1, 0), "tiled"),
        ((64, 12, 64), (1, 0, 2), "rows"),
        ((1, 4096, 1), (2, 1, 0), "rows"),
        ((9999, 3, 5), (0, 2, 1), "gather"),
    ],
)
def test_the_selector(engine, shape, perm, variant):
    assert winner(engine, transpose(engine, shape, perm)).variant == variant


@pytest.mark.parametrize("shape", [(1, 1027, 3), (3, 300, 14), (2, 136, 35), (1, 9, 64)])
def test_narrow_matrices_of_halves(engine, shape):
    assert "narrow" in passing_variants(engine, transpose(engine, shape, (0, 2, 1), "float16"))


@pytest.mark.parametrize("perm", [(0,), (0, 0), (-1, 0), (1, 0, 1)])
def test_a_perm_that_is_no_permutation_is_refused(engine, perm):
    with pytest.raises(InputError, match=r"attrs\.perm.*each of the 2 axes"):
        transpose(engine, (2, 2), perm)
