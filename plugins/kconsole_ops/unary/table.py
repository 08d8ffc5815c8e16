"""The unary ops."""

import math

import numpy as np

from kconsole_ops.unary.row import Row

ANGLES = (math.pi / 2, -math.pi, 355.0, 8191.0, 8192.0, -1e6, 1e20)

ROWS = (
    Row("Tan", np.tan, specials=ANGLES),
    Row("Tanh", np.tanh, specials=(0.015625, 9.1, -44.0)),
)
