"""The kernels under the regrouping that Metal's fast-math allows. docs/platforms.md has the whole audit."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from wgpu.utils.compute import compute_with_buffers

from support.fast_math_algebra import ORDERS
from support.fast_math_shader import regrouped

TESTS = Path(__file__).parents[1]
DELICATE = ("LogSoftmax", "LayerNormalization", "Pow", "ReduceProd", "ReduceL2", "Range", "Tan", "Gelu")
SHADER = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
struct Pair { one: f32, other: f32 }
fn apart(pair: Pair) -> f32 { return pair.one - pair.other; }
@compute @workgroup_size(1) fn main() {
    var near = apart(Pair(x[0], x[1]));
    y[0] = near - x[2];
    y[1] = min(near, 0.0) - x[2];
    y[2] = (x[0] * x[3]) * x[4];
}
"""


@pytest.mark.parametrize(
    ("order", "results"),
    [
        (None, [-1, -1, 1]),
        ("from-the-right", [0, -1, 0]),
        ("ends-first", [0, -1, 1]),
        ("by-sign", [0, -1, 1]),
    ],
)
def test_the_imitation_sees_through_calls_members_and_variables_but_not_through_min(order, results):
    x = np.float32([2.0**120, 2.0**120, 1, 2.0**-100, 2.0**-100])
    wgsl = regrouped(SHADER, order) if order else SHADER
    y = np.frombuffer(compute_with_buffers({0: x}, {1: (3, "f")}, wgsl, n=1)[1], np.float32)
    assert (y * [1, 1, 2.0**80]).tolist() == results


@pytest.mark.slow
@pytest.mark.parametrize("order", ORDERS)
def test_the_edge_cases_of_the_ops_whose_order_matters_pass(order):
    command = [sys.executable, "-m", "kconsole", "--headless", "--check-only", "--preset", "edge"]
    command += ["--plugin", TESTS / "support" / "fast_math.py", *(f"--op={op}" for op in DELICATE)]
    environment = os.environ | {"FAST_MATH": order, "PYTHONPATH": str(TESTS)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
