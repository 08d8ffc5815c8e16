"""Lists the unary ops."""

import math

import numpy as np

import kconsole as kc
from kconsole_ops._shared import functions
from kconsole_ops.unary import attributes, definitions
from kconsole_ops.unary.attributes import rate
from kconsole_ops.unary.declaration import UnaryOp

SIGNED = (*kc.FLOATS, "int32", "int16", "int8")
NUMBERS = (*kc.FLOATS, *kc.INTEGERS)
NAMED = ("input", "output")

UNIT = (-1.0, 1.0)
POSITIVE = (0.01, 16.0)
ANGLES = (math.pi / 2, -math.pi, 355.0, 131071.0, 131072.0, -1e6, 1e20)
EXPONENTS = (11.0, -17.0, 88.5, -87.25, 89.25, -90.0, -104.0)
NEAR_ONE = (0.5, 0.6, 1 - 2**-24, 2**-11 - 1, 1 + 2**-23)
SUBNORMALS = (1e-45, -1e-40, 1e-38, 2**-24)
HALVES = (0.5, -0.5, 1.5, -2.5, 0.49999997, 8388607.5, *SUBNORMALS)
ALPHAS = ({"alpha": 1.7}, {"alpha": -0.3})

OPS = (
    UnaryOp("Abs", np.abs, ulps=0, dtypes=NUMBERS),
    UnaryOp("Acos", np.arccos, domain=UNIT, specials=NEAR_ONE),
    UnaryOp("Acosh", np.arccosh, domain=(1.0, 8.0), specials=NEAR_ONE),
    UnaryOp("Asin", np.arcsin, domain=UNIT, specials=NEAR_ONE),
    UnaryOp("Asinh", np.arcsinh, heavy=True),
    UnaryOp("Atan", np.arctan),
    UnaryOp("Atanh", np.arctanh, domain=(-0.999, 0.999), specials=NEAR_ONE, heavy=True),
    UnaryOp("BitwiseNot", np.invert, ulps=0, dtypes=kc.INTEGERS),
    UnaryOp("Ceil", np.ceil, ulps=0, specials=HALVES),
    UnaryOp(
        "Celu",
        definitions.celu,
        attrs=attributes.Celu,
        examples=ALPHAS,
        specials=EXPONENTS,
        settings=lambda a: {"alpha": a.alpha, **rate(1 / a.alpha)},
    ),
    UnaryOp("Cos", np.cos, specials=ANGLES, periodic=True),
    UnaryOp("Cosh", np.cosh, specials=EXPONENTS),
    UnaryOp(
        "Elu",
        functions.elu,
        attrs=attributes.Alpha,
        examples=ALPHAS,
        settings=lambda a: {"below": a.alpha, "above": 1.0},
        slope=lambda a: a.alpha,
    ),
    UnaryOp("Erf", functions.erf, slope=lambda a: 2 / math.sqrt(math.pi)),
    UnaryOp("Exp", np.exp, specials=EXPONENTS),
    UnaryOp("Floor", np.floor, ulps=0, specials=HALVES),
    UnaryOp(
        "Gelu",
        functions.gelu,
        attrs=attributes.Gelu,
        examples=[{"approximate": "tanh"}],
        specials=(-5.0, -10.0, -13.0, 13.25),
        heavy=True,
        settings=lambda a: {"approximate": a.approximate == "tanh"},
    ),
    UnaryOp(
        "HardSigmoid",
        lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
        attrs=attributes.HardSigmoid,
        examples=[{"alpha": -0.7, "beta": 0.3}, {"beta": 0.0}],
        specials=(-2.5, 2.5),
        settings=lambda a: {"beta": a.beta, "cancels": a.beta != 0, **rate(a.alpha)},
        slope=lambda a: a.alpha,
    ),
    UnaryOp("HardSwish", lambda x: x * np.clip((x + 3) / 6, 0, 1), specials=(-3.0, -2.9999998, 3.0)),
    UnaryOp(
        "IsInf",
        definitions.is_inf,
        specials=(math.inf, -math.inf),
        ulps=0,
        result="bool",
        attrs=attributes.IsInf,
        examples=[{"detect_negative": 0}, {"detect_positive": 0}],
        settings=lambda a: {"negative": int(a.detect_negative), "positive": int(a.detect_positive)},
    ),
    UnaryOp("IsNaN", np.isnan, ulps=0, specials=(math.nan,), result="bool"),
    UnaryOp(
        "LeakyRelu",
        lambda x, alpha: np.where(x < 0, alpha * x, x),
        ulps=1,
        attrs=attributes.LeakyRelu,
        examples=ALPHAS,
        slope=lambda a: a.alpha,
    ),
    UnaryOp("Log", np.log, domain=POSITIVE, specials=(*NEAR_ONE, *SUBNORMALS)),
    UnaryOp("Mish", lambda x: x * np.tanh(functions.softplus(x)), specials=EXPONENTS),
    UnaryOp("Neg", np.negative, ulps=0, dtypes=SIGNED),
    UnaryOp("Not", np.logical_not, ulps=0, dtypes=("bool",)),
    UnaryOp("Reciprocal", np.reciprocal, specials=SUBNORMALS),
    UnaryOp("Relu", lambda x: np.where(x <= 0, 0, x), ulps=0, dtypes=SIGNED),
    UnaryOp("Round", np.rint, ulps=0, specials=HALVES),
    UnaryOp(
        "Selu",
        lambda x, alpha, gamma: gamma * functions.elu(x, alpha),
        attrs=attributes.Selu,
        examples=[{"alpha": 0.3, "gamma": 2.5}],
        settings=lambda a: {"below": a.gamma * a.alpha, "above": a.gamma},
        slope=lambda a: a.gamma * max(abs(a.alpha), 1),
    ),
    UnaryOp(
        "Shrink",
        definitions.shrink,
        ulps=1,
        dtypes=NUMBERS,
        attrs=attributes.Shrink,
        examples=[
            {"bias": 1.5, "lambd": 1.25},
            {"bias": -70.25, "lambd": 2.0},
            {"bias": 10.0, "lambd": -1.0},
        ],
        specials=(0.5, -0.5, 1.25, 2.0, -2.0),
        settings=attributes.Shrink.settings,
    ),
    UnaryOp("Sigmoid", functions.sigmoid, specials=EXPONENTS),
    UnaryOp("Sign", np.sign, ulps=0, dtypes=NUMBERS, ports=NAMED, specials=SUBNORMALS),
    UnaryOp("Sin", np.sin, specials=ANGLES, periodic=True),
    UnaryOp("Sinh", np.sinh, specials=EXPONENTS),
    UnaryOp("Softplus", functions.softplus, specials=EXPONENTS),
    UnaryOp("Softsign", lambda x: x / (1 + np.abs(x)), ports=NAMED),
    UnaryOp("Sqrt", np.sqrt, domain=POSITIVE, specials=SUBNORMALS),
    UnaryOp(
        "Swish",
        lambda x, alpha: x * functions.sigmoid(alpha * x),
        attrs=attributes.Alpha,
        examples=ALPHAS,
        specials=EXPONENTS,
        settings=lambda a: rate(-a.alpha),
    ),
    UnaryOp("Tan", np.tan, specials=ANGLES, periodic=True),
    UnaryOp("Tanh", np.tanh, specials=(0.015625, 9.1, -44.0)),
    UnaryOp(
        "ThresholdedRelu",
        lambda x, alpha: np.where(x > alpha, x, 0),
        ulps=0,
        attrs=attributes.Alpha,
        examples=ALPHAS,
        specials=(1.7, -0.3),
        domain=(-2.0, 4.0),
    ),
)
