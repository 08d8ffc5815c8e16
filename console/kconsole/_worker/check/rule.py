"""The rule that each element of an output must meet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kconsole._api.op import Tolerance
from kconsole._api.tensor import FLOATS, Array, Tensor
from kconsole._model.case import CaseTensor
from kconsole._worker.check import layout

_EXPONENT = np.uint64(0x7FF << 52)
_NOTHING = 1e-200
"""Stands for an allowance of 0 in a division: it is far below the step of any dtype."""


@dataclass(frozen=True, kw_only=True)
class Rule:
    """An element passes within `absolute + relative * |want| + ulps * ulp(want)`."""

    dtype: str
    absolute: float = 0.0
    each: Array | None = None
    """A further absolute allowance for each element, in the output's shape."""
    kept: Array | None = None
    """True where an op that writes in place leaves its input as it was. No error is allowed there."""
    relative: float = 0.0
    ulps: float = 0.0
    one_ulp_floor: bool = False
    flush: bool = False
    """Whether zero may stand for a subnormal."""
    same_bits: bool = False
    nan: bool = True
    """Whether a NaN passes where one is expected."""
    origin: str

    def __str__(self) -> str:
        terms = [
            f"{self.absolute:.3g}" if self.absolute else "",
            "a bound for each element" if self.each is not None else "",
            f"{self.relative:.3g} * |want|" if self.relative else "",
            f"{self.ulps:.3g} ULP" if self.ulps else "",
        ]
        text = " + ".join(filter(None, terms)) or ("the same bits" if self.same_bits else "equal values")
        return f"{text}{', at least 1 ULP' if self.one_ulp_floor else ''} ({self.origin})"


@dataclass(frozen=True)
class Errors:
    """For each of some elements. A wrong NaN or infinity is infinitely far off."""

    error: Array
    ulps: Array
    allowed: Array
    share: Array
    """The error over what is allowed: above 1 is wrong."""


def is_stated(port: CaseTensor) -> bool:
    return port.tolerance is not None or port.rel_tolerance is not None


def stated_rule(port: CaseTensor, nan: bool) -> Rule:
    """The rule of an output whose case gives `tolerance` or `relTolerance`."""
    dtype = port.tensor.dtype
    return Rule(
        dtype=dtype,
        absolute=port.tolerance or 0.0,
        relative=port.rel_tolerance or 0.0,
        one_ulp_floor=dtype in FLOATS and bool(port.tolerance) and port.rel_tolerance is None,
        nan=nan,
        origin="stated by the case",
    )


def default_rule(tensor: Tensor, tolerance: Tolerance | None, nan: bool) -> Rule:
    """The rule of an output whose case states none. `tolerance` is the op's, if it has one."""
    dtype = tensor.dtype
    if dtype not in FLOATS:
        return Rule(dtype=dtype, origin="integers are exact")
    origin = "the op's default"
    tolerance = tolerance or Tolerance(ulps=4 if dtype == "float32" else 1)
    if tolerance.exact:
        return Rule(dtype=dtype, same_bits=True, nan=nan, origin=origin)
    absolute = np.asarray(tolerance.absolute)
    return Rule(
        dtype=dtype,
        absolute=0.0 if absolute.ndim else float(np.fmax(absolute, 0)),
        each=np.broadcast_to(absolute, tensor.shape) if absolute.ndim else None,
        relative=float(tolerance.relative),
        ulps=float(tolerance.ulps),
        flush=True,
        nan=nan,
        origin=origin,
    )


def widened(rule: Rule, port: CaseTensor) -> Rule:
    """A default rule, with whatever the case states on top."""
    if not (port.tolerance or port.rel_tolerance):
        return rule
    return replace(
        rule,
        absolute=rule.absolute + (port.tolerance or 0.0),
        relative=rule.relative + (port.rel_tolerance or 0.0),
        same_bits=False,
        origin="the op's default plus the case's",
    )


def measure(rule: Rule, got: Array, want: Array, part: Callable[[Array], Array]) -> Errors:
    """Compare flat arrays in the device's dtype. `part` takes the same elements of an array of the rule."""
    with np.errstate(all="ignore"):
        wide = want.astype(np.float64)
        if rule.dtype == "int64":  # A float64 cannot tell large neighbours apart, but holds their distance.
            error = layout.bits(np.maximum(got, want) - np.minimum(got, want)).astype(np.float64)
        else:
            error = got.astype(np.float64)
            error -= wide
            np.abs(error, out=error)
        ulp = _ulp(wide, rule.dtype)
        allowed = ulp * rule.ulps
        if rule.relative:
            allowed += np.abs(wide) * rule.relative
        if rule.each is not None:
            allowed += np.fmax(part(rule.each), 0)
        if rule.absolute or not rule.ulps:
            allowed += rule.absolute or _NOTHING
        if rule.one_ulp_floor:
            np.maximum(allowed, ulp, out=allowed)
        if rule.kept is not None:
            allowed[part(rule.kept)] = _NOTHING
        errors = Errors(error, np.divide(error, ulp, out=ulp), allowed, error / allowed)
        if rule.dtype in FLOATS and (rule.same_bits or not errors.share.max() <= 1):
            _settle_specials(rule, got, want, errors)
    return errors


def allowance(errors: Errors, index: int) -> float:
    """What one element is allowed, as the user should read it."""
    allowed = float(errors.allowed[index])
    return allowed if allowed > 2 * _NOTHING else 0.0


def _ulp(wide: Array, dtype: str) -> Array:
    """The gap from each value to the next one of `dtype` away from zero."""
    if dtype not in FLOATS:
        return np.ones_like(wide)
    info = np.finfo(dtype)
    power: Array = (wide.view(np.uint64) & _EXPONENT).view(np.float64)
    np.maximum(power, float(info.smallest_normal), out=power)
    power *= float(info.eps)
    return power


def _settle_specials(rule: Rule, got: Array, want: Array, errors: Errors) -> None:
    """Decide what subtraction cannot: NaN, infinity, a flushed subnormal and the sign of a zero."""
    if rule.same_bits:
        errors.share[layout.bits(got) != layout.bits(want)] = np.inf
    doubtful = np.flatnonzero(~(errors.share <= 1))
    got, want = got[doubtful], want[doubtful]
    special = ~(np.isfinite(got) & np.isfinite(want))
    right = special & (got == want)
    if rule.nan:
        right |= np.isnan(got) & np.isnan(want)
    if rule.flush:
        least = np.abs(want) - errors.allowed[doubtful]
        right |= ~special & (got == 0) & (least < float(np.finfo(rule.dtype).smallest_normal))
    errors.allowed[doubtful[~np.isfinite(want)]] = 0
    for measures in (errors.error, errors.ulps, errors.share):
        measures[doubtful[special]] = np.inf
        measures[doubtful[right]] = 0
