"""A plugin under which wgpu compiles every shader regrouped, as Metal's fast-math may.

FAST_MATH=by-sign PYTHONPATH=tests kconsole --plugin tests/support/fast_math.py --variant all
"""

import os

from wgpu.backends.wgpu_native import GPUDevice

import kconsole as kc
from support.fast_math_shader import regrouped

_as_written = GPUDevice.create_shader_module


def _create_shader_module(device, *, code, **keywords):
    return _as_written(device, code=regrouped(code, os.environ["FAST_MATH"]), **keywords)


@kc.hookimpl
def kconsole_family():
    GPUDevice.create_shader_module = _create_shader_module
    return kc.Family()
