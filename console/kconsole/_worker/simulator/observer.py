"""The interface through which a check watches a simulated dispatch."""

from __future__ import annotations

from typing import TypeAlias

from kconsole._wgsl import tree
from kconsole._worker.simulator.events import Access, Batch, Bound, Dispatch, Mask, OutOfRange, Site

AnyLoop: TypeAlias = tree.Loop | tree.For | tree.While


class Observer:
    """Override the hooks that you need. The simulator prepares no event for a hook that nobody overrides.

    Events come in the order of execution. The invocations of a batch run each statement together, the arms of
    a branch one after another, and a loop until the last has left it. An exception from a hook ends the
    dispatch, and reaches the caller of `simulate`.
    """

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        """Comes before all else."""

    def end_dispatch(self) -> None:
        """The last batch has ended."""

    def begin_batch(self, batch: Batch) -> None:
        """The masks and data up to `end_batch` are those of this batch. Its workgroup memory is zero."""

    def end_batch(self) -> None:
        """All of the batch's invocations have returned."""

    def access(self, access: Access) -> None:
        """Storage, uniform or workgroup memory was read or written."""

    def out_of_range(self, fault: OutOfRange) -> None:
        """Comes before the `access` of the other invocations, and whether or not the value is used."""

    def barrier(self, site: Site, name: str, mask: Mask) -> None:
        """`name` is `workgroupBarrier`, `storageBarrier`, `textureBarrier` or `subgroupBarrier`.

        Or it is `workgroupUniformLoad`, which comes twice, around its read. The simulator goes on where only
        a part of a workgroup is in the mask.
        """

    def subgroup(self, site: Site, name: str, mask: Mask, undefined: Mask | None) -> None:
        """A subgroup or quad built-in ran. `undefined`, if any, read a lane that is inactive or absent.

        Those get NaN, or an integer with a pattern of bits, which is harmless if they discard it. For a
        subgroup matrix, `undefined` made the call without their whole subgroup, or with other arguments.
        """

    def overflow(self, site: Site, operation: str, mask: Mask) -> None:
        """Finite operands gave an infinite float16 in those invocations.

        `operation` is an operator, a built-in such as `pack2x16float`, or the type that was converted to.
        """

    def statement(self, site: Site, node: tree.Statement, mask: Mask) -> None:
        """A statement is about to run. Blocks, `const` and `const_assert` are left out."""

    def bound(self, bound: Bound) -> None:
        """A declaration, assignment, parameter or `return` has its value. Pointers are left out."""

    def branch(self, site: Site, node: tree.Node, mask: Mask, taken: Mask) -> None:
        """`mask` tested the condition of a `tree.Branch` or a loop, or a `tree.Case`.

        `taken`, which may be all false, enters the body or stays in the loop.
        """

    def iteration(self, site: Site, loop: AnyLoop, number: int, mask: Mask) -> None:
        """Those invocations begin a loop's body, after its condition. `number` counts from 0."""

    def end_loop(self, site: Site, loop: AnyLoop, mask: Mask) -> None:
        """All have left the loop, in whatever way. `mask` came to it, and its `statement` was its start."""

    def call(self, site: Site, function: tree.Function, mask: Mask) -> None:
        """The arguments are evaluated, and a function of the shader is entered from `site`."""

    def end_call(self, site: Site, function: tree.Function, mask: Mask) -> None:
        """All have returned. The arguments are those of `call`."""
