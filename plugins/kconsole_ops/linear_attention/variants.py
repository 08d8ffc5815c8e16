"""Makes an op's variants from kernels that take the description of its call."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import kconsole as kc

T = TypeVar("T")


def variant_of(
    form: Callable[[kc.Problem[Any], T], kc.Answer], describe: Callable[[Mapping[str, kc.Tensor], Any], T]
) -> kc.Variant:
    @functools.wraps(form)
    def variant(problem: kc.Problem[Any]) -> kc.Answer:
        return form(problem, describe(problem.inputs, problem.attrs))

    return variant
