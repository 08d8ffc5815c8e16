import json
import re

import numpy as np
import pytest


def test_the_table_of_ops_is_current(script):
    table = script("op_table")
    assert table.PAGE.read_text(encoding="utf-8") == table.page(), "run: python benchmarks/op_table.py"


def test_the_stored_errors_are_within_the_bounds(script):
    accuracy = script("accuracy")
    for adapter in json.loads(accuracy.FIGURES.read_text()).values():
        assert adapter["ulps"]
        assert {name for name, (single, half) in adapter["ulps"].items() if single > 4 or half > 1} == set()


def test_the_shaders_hold_the_fitted_polynomials(script):
    """The last digits of a fit depend on the BLAS, so the two are compared as functions."""
    fitter = script("fit_polynomials")
    stored = dict(re.findall(r"macro (\w+)\(v\) %}(.*){% endmacro", fitter.TARGET.read_text()))
    assert list(stored) == [fit.name for fit in fitter.FITS]
    for fit in fitter.FITS:
        x = np.linspace(fit.low, fit.high, 100)
        coefficients = [np.float32(number) for number in re.findall(r"-?\d[\d.e-]*", stored[fit.name])]
        error = (np.polyval(coefficients[::-1], fit.variable(x)) - fit.curve(x)) * fit.weight(x)
        assert error == pytest.approx(0, abs=1e-4 if fit.name.endswith("_half") else 2**-24), fit.name
