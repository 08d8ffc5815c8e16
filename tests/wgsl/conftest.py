from pathlib import Path

import pytest
import wgpu


@pytest.fixture(scope="session")
def tour():
    return Path(__file__).with_name("tour.wgsl").read_text(encoding="utf-8")


@pytest.fixture(scope="session")
def device():
    adapter = wgpu.gpu.request_adapter_sync()
    return adapter.request_device_sync(required_features=["shader-f16"])


@pytest.fixture(scope="session")
def run(device):
    """Runs `main` once on buffers that start as the given bytes, and returns what the first then holds."""

    def run(source, *contents):
        usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_SRC
        buffers = [device.create_buffer_with_data(data=data, usage=usage) for data in contents]
        stage = {"module": device.create_shader_module(code=source), "entry_point": "main"}
        pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
        entries = [{"binding": n, "resource": {"buffer": buffer}} for n, buffer in enumerate(buffers)]
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(
            0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
        )
        compute.dispatch_workgroups(1)
        compute.end()
        device.queue.submit([encoder.finish()])
        return bytes(device.queue.read_buffer(buffers[0]))

    return run
