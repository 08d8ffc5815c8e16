"""What the compiler knows of the module, and of the function that it is in."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from kconsole._wgsl import tree
from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.scopes import Local, walk
from kconsole._wgsl.types import Opaque, Type
from kconsole._worker.simulator.code import Code, Compiled, Effect, Reference
from kconsole._worker.simulator.errors import Lacking
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.globals import Globals
from kconsole._worker.simulator.machine import Machine

Caller: TypeAlias = Callable[[str, Sequence[Compiled], int], Code | Effect]
"""Compiles a call of one of the shader's functions, from its name, arguments and line."""


@dataclass
class Jumped:
    """The invocations that have left by a `return` or a `continue`, and the value that they returned."""

    mask: Mask | None = None
    data: Data = None


@dataclass
class Census:
    """What the compiler has met so far."""

    statements: set[tree.Node] = field(default_factory=set)
    values_bytes: int = 0
    """What the named values and variables of one invocation take."""
    storage_atomics: int = 0
    """Counts the atomics on storage whose result is used, and the calls of functions that have some."""
    polls: bool = False
    """Whether a loop has such an atomic, and so may wait for another workgroup."""


@dataclass
class Context:
    machine: Machine
    globals: Globals
    census: Census
    call: Caller
    function: tree.Function
    uses: dict[tree.Identifier, Local | None]
    result: Type | None = None
    locals: dict[Local, Code | Reference] = field(default_factory=dict)
    returned: Jumped = field(default_factory=Jumped)
    continued: Jumped | None = None
    """That of the innermost loop."""
    can_break: bool = False

    def type(self, node: tree.Expression) -> Type:
        """The type that an expression names, which local constants may size."""
        for use in walk(node):
            if isinstance(use, tree.Identifier) and (local := self.uses.get(use)):
                named = self.locals[local]
                if not isinstance(named, Code) or named.constant is None:
                    raise WgslError(f"{use.name} is not a constant, so no type can depend on it")
                self.globals.evaluator.bind(use, named.constant)
        if isinstance(type_ := self.globals.evaluator.type(node), Opaque):
            raise Lacking(f"the simulator has no type {type_}")
        return type_


@contextlib.contextmanager
def at_line(line: int) -> Iterator[None]:
    """Gives that line to an error that has none yet."""
    try:
        yield
    except WgslError as error:
        error.line = error.line or line
        raise
