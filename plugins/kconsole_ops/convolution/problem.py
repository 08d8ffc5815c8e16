"""Describes a convolution as its kernels see it, whichever op asked for it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import kconsole as kc
from kconsole_ops._shared.sliding import SlidingAxis, sliding_axes, without_unit_axes
from kconsole_ops.convolution.definition import activation_of
from kconsole_ops.convolution.geometry import TransposeAttrs, transposed_axes
from kconsole_wgsl import SHADERS


def template(name: str) -> Path:
    return SHADERS / "convolution" / f"{name}.wgsl.jinja"


@dataclass(frozen=True)
class Finish:
    """This turns a sum into an element of y. `finish.wgsl.jinja` has each kind."""

    kind: str
    per_filter: Mapping[str, kc.Tensor] = field(default_factory=dict)
    """Each has an element for every channel of y, or one for all."""
    residual: kc.Tensor | None = None
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    activation: str = "Identity"

    @property
    def constants(self) -> dict[str, str]:
        return {"finish_kind": self.kind, "activation_kind": self.activation}


@dataclass(frozen=True)
class Convolution:
    x: kc.Tensor
    w: kc.Tensor
    y: kc.Tensor
    groups: int
    axes: tuple[SlidingAxis, ...]
    """They slide over x, or over y where the convolution is transposed."""
    finish: Finish
    x_zero: int = 0
    w_zero: kc.Tensor | None = None
    """Integer operands count from these. That of w has an element for every filter, or one for all."""

    @property
    def images(self) -> int:
        return self.x.shape[0]

    @property
    def channels(self) -> int:
        """A group has this many channels of x."""
        return self.x.shape[1] // self.groups

    @property
    def filters(self) -> int:
        """A group has this many channels of y."""
        return self.y.shape[1] // self.groups

    @property
    def x_plane(self) -> int:
        return math.prod(self.x.shape[2:])

    @property
    def y_plane(self) -> int:
        return math.prod(self.y.shape[2:])

    @property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.axes)

    @property
    def pointwise(self) -> bool:
        return all(axis.pointwise for axis in self.axes)

    @property
    def integers(self) -> bool:
        return self.x.dtype not in kc.FLOATS


def float_convolution(call: kc.Call[Any]) -> Convolution:
    """Return the work of a convolution of floats."""
    x, w, attrs = call["x"], call["w"], call.attrs
    if isinstance(attrs, TransposeAttrs):
        axes = transposed_axes(attrs, x.shape[2:], w.shape[2:])
    else:
        axes = sliding_axes(attrs, x.shape[2:], w.shape[2:])
    activation = activation_of(attrs)
    bias = {"addend": call["bias"]} if "bias" in call.inputs else {}
    finish = Finish("float", bias, call.inputs.get("zResidual"), activation.uniforms, activation.kind)
    return Convolution(x, w, call["y"], attrs.group, without_unit_axes(axes), finish)
