"""Runs WGSL with no op around it. Each keyword is an array for the binding of that name."""

import numpy as np

from kconsole._api.tensor import Tensor
from kconsole._model.plan import Buffer, Origin, Plan, Slot, Step, Uniform
from kconsole._wgsl import parse
from kconsole._worker.simulator.dispatch import simulate


def plan_of(source, arrays, grid=(1, 1, 1), overrides=None):
    module, overrides = parse(source), overrides or {}
    buffers, slots, uniforms = [], [], []
    for name, array in arrays.items():
        if name == grid:
            continue
        resource = module.resources[name]
        place, writable = (resource.group, resource.binding), resource.access == "read_write"
        if resource.space == "uniform":
            uniforms.append(Uniform(*place, array.tobytes()))
        else:
            tensor = Tensor(name, array.dtype.name, array.shape)
            buffers.append(Buffer(tensor, "scratch" if writable else "input", array.nbytes))
            slots.append(Slot(*place, name, 0, array.nbytes, writable, array.nbytes))
    entry = module.entry_point("main", overrides)
    keys = {o.name: o.name if o.id is None else str(o.id) for o in module.overrides.values()}
    step = Step(
        label="",
        template="test.wgsl",
        wgsl=source,
        origins=tuple(Origin("test.wgsl", n) for n in range(1, source.count("\n") + 2)),
        entry_point="main",
        overrides=tuple((keys[name], value) for name, value in overrides.items()),
        slots=tuple(slots),
        uniforms=tuple(uniforms),
        grid=grid,
        workgroup_size=entry.workgroup_size,
        workgroup_bytes=entry.workgroup_bytes,
        features=module.features,
        prepare=False,
    )
    return Plan(tuple(buffers), (step,))


def as_bytes(arrays):
    return {name: array.reshape(-1).view(np.uint8) for name, array in arrays.items()}


def simulated(source, grid=(1, 1, 1), overrides=None, options=None, **arrays):
    """The arrays after the run. `options` go to `simulate`."""
    arrays = {name: array.copy() for name, array in arrays.items()}
    simulate(plan_of(source, arrays, grid, overrides).steps[0], as_bytes(arrays), **options or {})
    return arrays


def on_device(backend, source, grid=(1, 1, 1), overrides=None, **arrays):
    plan = plan_of(source, arrays, grid, overrides)
    program = backend.load(plan)
    for buffer in plan.buffers:
        program.write(buffer.name, 0, arrays[buffer.name].tobytes())
    program.run()
    for buffer in plan.buffers:
        like = arrays[buffer.name]
        data = bytes(program.read(buffer.name, 0, like.nbytes))
        arrays[buffer.name] = np.frombuffer(data, like.dtype).reshape(like.shape)
    program.release()
    return arrays
