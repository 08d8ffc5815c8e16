"""The one WGSL parser: a syntax tree with scopes, constant expressions, memory layout and reflection."""

from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.module import Directive, EntryPoint, Module, Override, Resource, parse
from kconsole._wgsl.packing import pack
from kconsole._wgsl.types import Type, binding_size

__all__ = [
    "Directive",
    "EntryPoint",
    "Module",
    "Override",
    "Resource",
    "Type",
    "WgslError",
    "binding_size",
    "pack",
    "parse",
]
