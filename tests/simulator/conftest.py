import numpy as np
import pytest

from kconsole._model.options import Target
from kconsole._worker.device.adapters import open_backend
from support.bare_shaders import on_device


@pytest.fixture(scope="session")
def backend():
    return open_backend(Target())


@pytest.fixture(scope="session")
def device_lanes(backend):
    source = """@group(0) @binding(0) var<storage, read_write> size: u32;
        @compute @workgroup_size(128) fn main(@builtin(subgroup_size) lanes: u32) { size = lanes; }"""
    return int(on_device(backend, source, size=np.zeros(1, np.uint32))["size"][0])
