"""Gives the form of this family's passes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import kconsole as kc
from kconsole_wgsl import SHADERS


def launch(
    problem: kc.Problem[Any],
    template: str,
    bindings: Mapping[str, kc.Binding],
    invocations: int,
    uniforms: Mapping[str, Any],
    **more: Any,
) -> kc.Pass:
    """Return a pass with at least so many invocations. `more` has further fields of the pass."""
    size = problem.tunables["WORKGROUP_SIZE"]
    return kc.Pass(
        SHADERS / "recurrent" / f"{template}.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(invocations, size),
        workgroup_size=size,
        uniforms=uniforms,
        zero_workgroup_memory=False,
        **more,
    )
