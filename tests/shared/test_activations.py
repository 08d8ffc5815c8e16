from pathlib import Path

import numpy as np
import pytest

from kconsole_ops._shared.activations import FUNCTIONS, Activation
from support.rows import case_of, passing_variants, tensor

PLUGIN = Path(__file__).with_name("plugin") / "activate.py"


def test_every_function_keeps_within_its_error_from_tiny_to_huge_arguments(engine):
    sizes = np.concatenate(
        [np.geomspace(1e-30, 3e38, 254), np.linspace(0, 16, 640), np.linspace(16, 110, 128)]
    )
    x = [*sizes.tolist(), *(-sizes).tolist(), "NaN", "Infinity", "-Infinity", 0]
    inputs = {"x": tensor([2048], data={"kind": "values", "values": x})}
    settings = [{"kind": kind, "alpha": 0.3, "beta": 0.7} for kind in FUNCTIONS]
    with engine.borrowed_for(PLUGIN):
        for attrs in [*settings, {"kind": "Gelu", "half": True}, {"kind": "Swish", "alpha": -1.702}]:
            case = case_of(
                engine, "test.Activate", inputs, {"y": tensor([2048])}, attrs=attrs, name=attrs["kind"]
            )
            assert passing_variants(engine, case) == {"vector"}


@pytest.mark.parametrize("half", [False, True])
def test_the_error_does_not_cover_the_other_form_of_gelu(half):
    x = np.array([-3.0, -2.0, -1.0])
    gelu = Activation("Gelu")
    assert np.all(gelu.error(x, half=half) < np.abs(gelu(x) - Activation("FastGelu")(x)))


def test_the_error_grows_by_the_slope_times_that_of_the_argument():
    np.testing.assert_allclose(Activation("Relu").error(np.array([-1.0, 1.0]), 0.25), [0, 0.25])
