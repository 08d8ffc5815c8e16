"""Passes of a few statements, so that each plugin here shows only what is particular to it."""

from pathlib import Path

import kconsole as kc

HERE = Path(__file__).parent


def each(count, body, bindings, uniforms=(), **keywords):
    return kc.Pass(
        HERE / "each.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(count, 64),
        workgroup_size=64,
        uniforms={"count": count, **dict(uniforms)},
        constants={"body": body},
        **keywords,
    )


def named(name, function):
    function.__name__ = name
    return function
