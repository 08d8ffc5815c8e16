"""Finds or drafts the kernel file of each shader that the user names, and checks them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kconsole._base.errors import InputError, Notice
from kconsole._load.kernels.kernel_file import GUESS, OPEN, kernel_file_of
from kconsole._load.kernels.shaders import read_shader
from kconsole._worker.requests import Request

if TYPE_CHECKING:
    from kconsole._worker.service import Service


@dataclass(frozen=True)
class DraftKernel(Request[Notice]):
    """Writes the kernel file of a shader that has none, and says what is left to do."""

    shader: Path
    ops: tuple[str, ...]
    echoes = True

    def serve(self, service: Service) -> Notice:
        from kconsole._features.draft.text import draft_text

        shader, path = read_shader(self.shader), kernel_file_of(self.shader)
        if len(self.ops) != 1:
            remedy = "Name the op that it computes with one --op, and kconsole drafts that file."
            raise InputError(
                f"{self.shader}: has no {path.name} beside it.", f"{remedy} `kconsole ops` lists them."
            )
        text = draft_text(shader, service.registry.named_op(self.ops[0], "--op"))
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}.") from None
        unfilled, guesses = text.count(f"\n# {OPEN}:"), text.count(f"\n{GUESS}")
        left = [f"fill in each {OPEN} ({unfilled})"] * bool(unfilled)
        left += [f"check each GUESS ({guesses}), and delete its comment"] * bool(guesses)
        return Notice("info", f"Drafted {path}.", f"Left to do: {'; '.join(left)}." if left else "")


@dataclass(frozen=True)
class CheckKernels(Request[None]):
    """Raises `InputError` where a kernel file or its shader is at fault, whatever the case."""

    def serve(self, service: Service) -> None:
        faults = []
        for kernel in service.registry.kernels:
            try:
                kernel.check()
            except InputError as error:
                faults.append(str(error))
        if faults:
            raise InputError("\n".join(faults))


def lacks_kernel_file(path: Path) -> bool:
    return path != kernel_file_of(path) and not os.path.lexists(kernel_file_of(path))
