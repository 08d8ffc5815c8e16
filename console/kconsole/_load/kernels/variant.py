"""A kernel file as a variant: it works out the file's expressions for a problem, and gives passes."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.op import Op, Tunable
from kconsole._api.passes import Answer, Binding, Pass, Wrong, read, write
from kconsole._api.problem import Problem
from kconsole._api.tensor import Tensor, table
from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid, PluginError
from kconsole._base.text import show
from kconsole._load.cases.calls import as_data
from kconsole._load.cases.metrics import tensor_names
from kconsole._load.kernels.kernel_file import Document, Kernel, parse_kernel
from kconsole._load.kernels.linking import Linked, link
from kconsole._wgsl import pack


class _Unfit(Exception):
    """Why the kernel cannot run this problem."""


class KernelVariant:
    """A file that is at fault gives a variant too, which errs. So no run can pass without it."""

    def __init__(self, document: Document, op: Op, name: str) -> None:
        """`op` has the variants and tunables that came before. A name that is taken gets a prefix."""
        self.path, self.name, self._op, self._document = document.path, name, op, document
        self.__name__, self.__doc__ = name, f"The kernel of {document.path.name}."
        declared: tuple[Tunable, ...] = ()
        self.shaders: tuple[Path, ...] = ()
        self._kernel: Kernel | None = None
        with contextlib.suppress(Invalid):
            self._kernel = parse_kernel(document)
            declared, self.shaders = self._kernel.tunables, tuple(each.shader for each in self._kernel.passes)
        taken, prefix = {t.name for t in op.tunables}, "".join(c if c.isalnum() else "_" for c in name)
        self.tunables = {
            t.name: dataclasses.replace(
                t, name=f"{prefix}_{t.name}" if t.name in taken else t.name, doc=f"From {self.path.name}."
            )
            for t in declared
        }
        """By their names in the file."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """What each of its verdicts must say."""
        if not (lines := self._document.guesses):
            return ()
        where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))} of {self.path.name}"
        return (f"this verdict rests on what was guessed at {where}",)

    def check(self) -> None:
        """Raise `InputError` where the file or a shader is at fault, whatever the case."""
        with self._located():
            link(self._kernel or parse_kernel(self._document), self._op)

    def __call__(self, problem: Problem[Any]) -> Answer:
        try:
            with self._located():
                return self._passes(self._kernel or parse_kernel(self._document), problem)
        except _Unfit as unfit:
            return Wrong(str(unfit))
        except InputError as error:
            fault = PluginError(str(error))
            fault.cause = error.cause
            raise fault from None

    @contextlib.contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except Invalid as fault:
            raise InputError(f"{self.path}: {fault}") from None

    def _passes(self, kernel: Kernel, problem: Problem[Any]) -> list[Pass]:
        linked, ports = link(kernel, self._op), {**problem.outputs, **problem.inputs}
        self._require_ports(linked, kernel, ports)
        attrs = {f.name: as_data(getattr(problem.attrs, f.name)) for f in dataclasses.fields(problem.attrs)}
        names = {
            **tensor_names(ports),
            "attrs": attrs,
            "values": {name: tensor.values for name, tensor in ports.items() if tensor.values is not None},
            "tunables": {name: problem.tunables[tunable.name] for name, tunable in self.tunables.items()},
        }
        if kernel.when is not None and not _value(kernel.when, names, "when"):
            raise _Unfit(f"{self.path.name}: when: {_false_part(kernel.when, names)} is false")
        scratch = {
            name: Tensor(name, each.dtype, _extents(each.shape, names, f"scratch.{name}.shape"))
            for name, each in kernel.scratch.items()
        }
        return [self._pass(each, problem, {**ports, **scratch}, names) for each in linked]

    def _require_ports(self, linked: Sequence[Linked], kernel: Kernel, ports: Mapping[str, Tensor]) -> None:
        bound = set(kernel.scratch)
        for each in linked:
            for name, resource in each.tensors.items():
                bound.add(target := each.launch.bindings[name])
                if target in kernel.scratch:
                    continue
                if target not in ports:
                    raise _Unfit(f"{self.path.name} binds {target}, which this case lacks")
                dtype, where = ports[target].dtype, f"{each.shader.path.name}:{resource.line}"
                if dtype not in each.shader.dtypes(resource, moves_data=self._op.moves_data):
                    raise _Unfit(f"{where}: {name} is {resource.type}, but {target} is {dtype}")
        for port in (*self._op.inputs, *self._op.outputs):
            if (
                port.optional
                and not port.host
                and port.name in ports
                and not bound & {port.name, port.shares}
            ):
                raise _Unfit(f"{self.path.name} does not bind {port.name}, which this case has")

    def _pass(
        self, linked: Linked, problem: Problem[Any], tensors: Mapping[str, Tensor], names: Mapping[str, Any]
    ) -> Pass:
        launch, field = linked.launch, linked.launch.field
        grid = _extents(launch.workgroups, names, f"{field}.workgroups")
        if max(grid, default=0) > (limit := problem.device.limits["maxComputeWorkgroupsPerDimension"]):
            raise _Unfit(
                f"{self.path.name}: {field}.workgroups: has {max(grid):,} in one dimension, "
                f"past maxComputeWorkgroupsPerDimension ({limit:,})"
            )
        bindings: dict[str, Binding] = {}
        for name, resource in linked.tensors.items():
            target = launch.bindings[name]
            writes = resource.access == "read_write" and tensors[target].values is None
            bindings[name] = (write if writes else read)(tensors[target])
        uniforms = {}
        for name, resource in linked.values.items():
            value = _value(launch.uniforms[name], names, where := fields.child(f"{field}.uniforms", name))
            try:
                data = pack(resource.type, value, where)
            except ValueError as error:
                raise InputError(f"{self.path}: {error}") from None
            if resource.space == "uniform":
                uniforms[name] = value
            else:
                bindings[name] = read(table(np.frombuffer(data + bytes(-len(data) % 4), np.uint32)))
        overrides = _value(launch.overrides, names, f"{field}.overrides")
        for name, value in overrides.items():
            fields.number(value, fields.child(f"{field}.overrides", name))
        return Pass(
            launch.shader,
            plain=True,
            entry_point=linked.entry,
            label=launch.shader.stem if linked.entry == "main" else linked.entry,
            workgroups=grid,
            bindings=bindings,
            uniforms=uniforms,
            overrides=overrides,
            prepare=launch.prepare,
            zero_workgroup_memory=launch.zero_workgroup_memory,
        )


def _value(written: Any, names: Mapping[str, Any], field: str) -> Any:
    """With each expression in it worked out."""
    from kconsole._load.cases.expressions import evaluate  # Jinja is slow to import.

    if isinstance(written, Mapping):
        return {key: _value(part, names, fields.child(field, key)) for key, part in written.items()}
    if isinstance(written, list):
        return [_value(part, names, f"{field}[{n}]") for n, part in enumerate(written)]
    return evaluate(written, names, field) if isinstance(written, str) else written


def _false_part(condition: str, names: Mapping[str, Any]) -> str:
    """Of a false condition that is only a run of `and`, the first part that is false."""
    with contextlib.suppress(Invalid, StopIteration):
        if " or " not in condition and " if " not in condition:
            return next(part for part in condition.split(" and ") if not _value(part, names, "when"))
    return condition


def _extents(written: Sequence[Any], names: Mapping[str, Any], field: str) -> tuple[int, ...]:
    """An expression that gives a whole shape stands for all of its extents."""
    extents: list[int] = []
    for index, part in enumerate(written):
        value = _value(part, names, where := f"{field}[{index}]")
        if isinstance(value, float) and not value.is_integer():
            raise Invalid(where, f"{show(part)} is {value:g}, not a whole number. ceilDiv(a, b) rounds up.")
        extents += (fields.whole(n, where, 0) for n in (value if isinstance(value, tuple) else [value]))
    return tuple(extents)
