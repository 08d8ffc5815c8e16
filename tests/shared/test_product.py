from pathlib import Path

import pytest

from support import rows
from support.rows import case_of, narrowed, passing_variants, tensor


@pytest.fixture
def hooked(engine):
    with engine.borrowed_for(Path(rows.__file__).with_name("hooked") / "hooked.py"):
        yield engine


def product(engine, batches, m, k, n, splits, **attrs):
    shapes = {"p": (batches, m, k), "q": (batches, k, n), "shift": (m,)}
    inputs = {name: tensor(shape, "int32") for name, shape in shapes.items()}
    outputs = {"r": tensor((batches, m, n), "int32")}
    return case_of(engine, "Hooked", inputs, outputs, attrs=attrs, tunables={"SPLIT_K": splits})


@pytest.mark.parametrize(("along_k", "splits"), [(False, 1), (True, 3)])
def test_hooks_count_from_the_start_whatever_the_split_and_the_windows(hooked, along_k, splits):
    with narrowed(hooked, maxStorageBufferBindingSize=20_000):
        for extents in ((2, 75, 70, 5), (3, 6, 69, 33), (1, 2, 0, 3)):
            case = product(hooked, *extents, splits, along_k=along_k)
            assert passing_variants(hooked, case) == {"tiled", "best"}


@pytest.mark.parametrize("splits", [1, 2])
def test_every_form_takes_an_epilogue_even_with_the_operands_exchanged(hooked, splits):
    case = product(hooked, 2, 21, 40, 3, splits, loads=False)
    assert passing_variants(hooked, case) == {"small", "dots", "columns", "tiled", "best"}
