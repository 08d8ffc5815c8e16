"""`.npy` data in case files."""

import io

import numpy as np
import pytest

from kconsole._base.errors import InputError
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.cases.data import make_inputs, pinned
from kconsole._model.options import Selection
from support.case_files import COPY, registry_of, write_cases

DATA = {"data": {"kind": "npy", "file": "data/x.npy"}}


def saved(array, save=np.save):
    stream = io.BytesIO()
    save(stream, array)
    return stream.getvalue()


def header(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return stream.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(content, **x):
        (tmp_path / "data").mkdir()
        if content is not None:
            (tmp_path / "data/x.npy").write_bytes(content)
        case = {"name": "c", "inputs": {"x": DATA | x}, "outputs": {"y": DATA}}
        file = write_cases(tmp_path / "test.json", case, op="Copy")
        return load_catalog(Selection(paths=(file,)), registry_of())

    return load


@pytest.mark.parametrize("array", [np.int8([[1, -2]]), np.float16(3), np.zeros((0, 2), "bool")])
def test_the_file_gives_the_dtype_the_shape_and_the_elements(load, tmp_path, array):
    (case,) = load(saved(array)).cases
    np.testing.assert_array_equal(make_inputs(case, COPY)["x"], array, strict=True)
    np.testing.assert_array_equal(pinned(case, "y"), array, strict=True)
    assert set(case.data_files) == {tmp_path / "data/x.npy"}


@pytest.mark.parametrize(
    ("content", "x", "words"),
    [
        (None, {}, "cannot be read: No such file"),
        (b"", {}, "is not a .npy file"),
        (b"1,2,3\n", {}, "is not a .npy file"),
        (saved(np.ones(2), np.savez), {}, "is not a .npy file of one array"),
        (saved(np.ones(9))[:-8], {}, "is cut short"),
        (header((2**40,)), {}, "is cut short"),
        (header((2**40, 2**40)), {}, "x.npy is "),
        (saved(np.array([{}], object)), {}, "pickled objects, which are never loaded"),
        (saved(np.ones(2, complex)), {}, "must hold real numbers"),
        (saved(np.ones((1,) * 33)), {}, "past the limit of 32"),
        (saved(np.ones(2)), {"shape": [3]}, "has the shape [2], not [3]"),
        (saved(np.array([np.nan])), {"dtype": "int32"}, "holds nan, but int32 takes whole numbers"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_named_with_its_fault(load, content, x, words):
    (notice,) = load(content, **x).notices
    assert "case 'c': inputs.x." in notice.message
    assert words in notice.message


def test_a_file_that_changed_shape_since_it_was_loaded_is_refused(load, tmp_path):
    (case,) = load(saved(np.ones(2))).cases
    np.save(tmp_path / "data/x.npy", np.ones(3))
    with pytest.raises(InputError, match=r"now has the shape \[3\]"):
        make_inputs(case, COPY)
