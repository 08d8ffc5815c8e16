"""What kernel files mean for the selection of cases."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from kconsole._base.errors import InputError
from kconsole._load.kernels.kernel_file import kernel_file_of
from kconsole._model.options import Selection

if TYPE_CHECKING:
    from kconsole._load.plugins.registry import Registry


def with_kernel_ops(selection: Selection, registry: Registry) -> Selection:
    """Their ops stand in for `--op`. Raises `InputError` where a kernel that was named could not run."""
    if not registry.kernels:
        return selection
    named = [registry.named_op(name, "--op").name for name in selection.ops]
    for kernel, op in registry.kernels.items():
        if named and op not in named:
            remedy = "Leave --op out, or change the file."
            raise InputError(f"{kernel.path}: op: is {op}, but --op names {', '.join(named)}.", remedy)
        launched = set(map(os.path.realpath, kernel.shaders))
        for path in (path for path in selection.kernels if path != kernel_file_of(path) and launched):
            beside = os.path.realpath(kernel_file_of(path)) == os.path.realpath(kernel.path)
            if beside and os.path.normcase(os.path.realpath(path)) not in map(os.path.normcase, launched):
                others = ", ".join(dict.fromkeys(shader.name for shader in kernel.shaders))
                raise InputError(f"{kernel.path}: passes: none has the shader {path.name}, only {others}.")
    return replace(selection, ops=tuple(dict.fromkeys(named or registry.kernels.values())))
