"""A plain shader as a kernel file sees it: its declarations, and the dtypes that its bindings can hold."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kconsole._api.tensor import SCALAR_DTYPES, STORED_DTYPES
from kconsole._base.errors import InputError
from kconsole._base.files import read_text
from kconsole._wgsl import Module, Resource, Type, WgslError, parse
from kconsole._wgsl.source import blanked
from kconsole._wgsl.types import Opaque, Scalar, Struct


class BadShader(InputError):
    """The message begins with the file and line."""

    cause = "compile"


@dataclass(frozen=True)
class PlainShader:
    path: Path
    text: str
    module: Module

    def where(self, resource: Resource) -> str:
        return f"{self.path}:{resource.line}"

    def resources(self, entry: str) -> list[Resource]:
        """Those that an entry point uses, in the order of their bindings. Raises `BadShader` at a texture."""
        with blamed(self.path):
            used = self.module.statically_used(entry)
        found = [resource for name, resource in self.module.resources.items() if name in used]
        for resource in (resource for resource in found if resource.space == "handle"):
            raise BadShader(
                f"{self.where(resource)}: {resource.name} is a {resource.type}, and kconsole binds only "
                "buffers. Declare it as a var<storage> array."
            )
        return sorted(found, key=lambda resource: (resource.group, resource.binding))

    def dtypes(self, resource: Resource, *, moves_data: bool = False) -> list[str]:
        """What a binding can hold. Words hold floats where the shader converts them, or only moves them."""
        held = {SCALAR_DTYPES[name] for name in scalars(resource.type) if name in SCALAR_DTYPES}
        if held & {"int32", "uint32"}:
            code = blanked(self.text)
            held |= {dtype for dtype in STORED_DTYPES if moves_data or not dtype.startswith("float")}
            held |= {"float32"} if "bitcast" in code else set()
            held |= {"float16"} if "2x16float" in code or ("bitcast" in code and "f16" in code) else set()
        return [dtype for dtype in STORED_DTYPES if dtype in held]


def scalars(type_: Type) -> Iterator[str]:
    """The names of the scalar types in a type."""
    pending, seen = [type_], set[int]()
    while pending:
        if isinstance(part := pending.pop(), Scalar):
            yield part.name
        elif not isinstance(part, Opaque) and id(part) not in seen:
            seen.add(id(part))
            pending += (
                [member.type for member in part.members] if isinstance(part, Struct) else [part.element]
            )


@contextlib.contextmanager
def blamed(path: Path) -> Iterator[None]:
    """Turns what the parser raises into a `BadShader`."""
    try:
        yield
    except WgslError as error:
        raise BadShader(f"{path}{f':{error.line}' if error.line else ''}: {error.message}") from None


def read_shader(path: Path) -> PlainShader:
    """Raises `InputError`."""
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110
        raise InputError(f"{path}: is not a regular file.")
    text = "".join(f"{line}\n" for line in read_text(path)[0].splitlines())
    with blamed(path):
        module = parse(text)
    if not module.entry_points:
        raise BadShader(f"{path}: has no function marked @compute.")
    return PlainShader(path, text, module)
