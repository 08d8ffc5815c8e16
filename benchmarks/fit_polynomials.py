"""Fit the polynomials of the unary ops, and write them as the macros that their shaders import.

python benchmarks/fit_polynomials.py
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole_wgsl import SHADERS

Curve = Callable[[kc.Array], kc.Array]
TARGET = SHADERS / "_shared/polynomials.wgsl.jinja"
POINTS = 1500
BELL_HALVING = 1.38629150390625
"""2 ln 2 to 16 bits. The fit `tail` makes up for the rest."""
ODDS_RATE = 2 * math.sqrt(2 / math.pi) * 0.044715 / 16**3
"""The cubic term of Gelu's tanh form, for x in sixteenths."""
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


@dataclass(frozen=True)
class Fit:
    """Make `(P(variable(x)) - curve(x)) * weight(x)` small from `low` to `high`."""

    name: str
    formula: str
    terms: int
    low: float
    high: float
    curve: Curve
    weight: Curve
    variable: Curve = np.positive


def odd(name: str, f: Curve, terms: int, high: float) -> Fit:
    """An odd function of slope 1, whose leading term is left exact."""
    formula = f"f(x) = x + x^3 P(x^2) to {high:.3g}"
    return Fit(
        name, formula, terms, 1e-3, high, lambda x: (f(x) - x) / x**3, lambda x: x**3 / f(x), np.square
    )


def odd_whole(name: str, f: Curve, terms: int, high: float, of: str = "f(x)") -> Fit:
    formula = f"{of} = x P(x^2) to {high:.3g}"
    return Fit(name, formula, terms, 1e-3, high, lambda x: f(x) / x, lambda x: x / f(x), np.square)


def tangent(name: str, f: Curve, terms: int, low: float, high: float) -> Fit:
    """A function that leaves the origin at slope 1."""
    formula = f"f(x) = x + x^2 P(x) from {low:.3g} to {high:.3g}"
    return Fit(name, formula, terms, low, high, lambda x: (f(x) - x) / x**2, lambda x: x**2 / f(x))


def growth(name: str, rate: float, high: float) -> Fit:
    formula = f"exp({rate:.9g} x) = 1 + x P(x) within {high:.3g} of 0"
    return Fit(
        name, formula, 6, -high, high, lambda x: np.expm1(rate * x) / x, lambda x: x / np.exp(rate * x)
    )


def tail(a: kc.Array) -> kc.Array:
    """The chance that a standard normal variable exceeds `a`."""
    return np.asarray(erfc(a / math.sqrt(2)) / 2)


def scaled_tail(a: kc.Array) -> kc.Array:
    return np.asarray((2 + 2 * a) * tail(a) * np.exp2(a * a / BELL_HALVING))


FITS = (
    tangent("expm1", np.expm1, 5, -0.35, 0.35),
    tangent("log1p", np.log1p, 8, -0.293, 0.415),
    tangent("log1p_unit", np.log1p, 9, 1e-4, 1),
    tangent("log1p_unit_half", np.log1p, 4, 1e-4, 1),
    odd("sin", np.sin, 3, 0.8),
    Fit(
        "cos",
        "cos x = 1 + x^2 P(x^2) to 0.8",
        4,
        1e-3,
        0.8,
        lambda x: (np.cos(x) - 1) / x**2,
        lambda x: x**2 / np.cos(x),
        np.square,
    ),
    odd("tan", np.tan, 6, 0.8),
    odd_whole("sin_half", lambda x: np.sin(np.pi * x), 4, 0.503, "sin(pi x)"),
    odd_whole("tan_half", lambda x: np.tan(np.pi / 2 * x), 4, 0.505, "tan(pi x / 2)"),
    odd("asin", np.arcsin, 6, 0.6),
    odd("asin_half", np.arcsin, 2, 0.5),
    Fit(
        "acos_half",
        "acos x = sqrt(1 - x) P(x) to 1",
        4,
        0,
        0.9999,
        lambda x: np.arccos(x) / np.sqrt(1 - x),
        np.ones_like,
    ),
    odd("atan", np.arctan, 8, 1),
    odd("atan_half", np.arctan, 4, 1),
    odd("sinh", np.sinh, 3, 1),
    odd("tanh", np.tanh, 7, 1),
    Fit(
        "erf",
        "erf x = x + x P(x^2) to 1",
        7,
        1e-3,
        1,
        lambda x: erf(x) / x - 1,
        lambda x: x / erf(x),
        np.square,
    ),
    Fit(
        "log2_erfc",
        "log2 erfc x = P(x - 1) from 1 to 4",
        7,
        1,
        4,
        lambda x: np.log2(erfc(x)),
        lambda x: erfc(x) * math.log(2),
        lambda x: x - 1,
    ),
    Fit(
        "log2_erfc_half",
        "log2 erfc x = x P(x) to 3.5",
        4,
        1e-3,
        3.5,
        lambda x: np.log2(erfc(x)) / x,
        lambda x: x * erfc(x) / erf(x) * math.log(2),
    ),
    growth("bell", math.log(2) / BELL_HALVING, 0.75),
    Fit(
        "tail",
        f"(2 + 2 x) Phi(-x) 2^(x^2 / {BELL_HALVING}) = 1 + P(x / (x + 4.25) - 0.5) to 13.15",
        9,
        0,
        13.15,
        lambda x: scaled_tail(x) - 1,
        lambda x: 1 / scaled_tail(x),
        lambda x: x / (x + 4.25) - 0.5,
    ),
    growth("odds", ODDS_RATE, 0.35 / ODDS_RATE),
    Fit(
        "log2_tail_half",
        "log2 Phi(-x) = P(x) to 5.8",
        6,
        0,
        5.8,
        lambda x: np.log2(tail(x)),
        lambda x: np.minimum(1, x * 1e4 * tail(x) + (x < 1)) * math.log(2),
    ),
)


def minimax(basis: kc.Array, values: kc.Array) -> kc.Array:
    """Lawson's method: least squares, again and again, with more weight wherever the error was large."""
    weights, norms = np.ones(len(values)), np.linalg.norm(basis, axis=0)
    for _ in range(60):
        roots = np.sqrt(weights)
        solution = np.linalg.lstsq(basis / norms * roots[:, None], values * roots, rcond=None)[0] / norms
        weights *= np.abs(basis @ solution - values) + 1e-30
        weights /= weights.sum()
    return np.asarray(solution)


def solve(fit: Fit) -> tuple[list[np.float32], float]:
    """The coefficients from the constant up, and the worst weighted error.

    Each is rounded to float32 before the rest are fitted again, so that they make up for its rounding.
    """
    x = fit.low + (fit.high - fit.low) * (1 - np.cos(np.linspace(0, np.pi, POINTS))) / 2
    weight = np.abs(fit.weight(x))
    basis = np.vander(fit.variable(x), fit.terms, increasing=True) * weight[:, None]
    rest = fit.curve(x) * weight
    coefficients = []
    for term in range(fit.terms):
        coefficients.append(np.float32(minimax(basis[:, term:], rest)[0]))
        rest = rest - basis[:, term] * float(coefficients[-1])
    return coefficients, float(np.abs(rest).max())


def macro(fit: Fit) -> str:
    coefficients, error = solve(fit)
    *outer, horner = (str(c) for c in coefficients)
    for depth, coefficient in enumerate(reversed(outer)):
        horner = f"{coefficient} + {{{{ v }}}} * " + (f"({horner})" if depth else horner)
    return f"{{# {fit.formula}, within {error:.1e} #}}\n{{% macro {fit.name}(v) %}}{horner}{{% endmacro %}}\n"


if __name__ == "__main__":
    header = "{# Written by benchmarks/fit_polynomials.py. A macro is P; errors are relative. #}\n"
    TARGET.write_text(header + "".join(map(macro, FITS)))
