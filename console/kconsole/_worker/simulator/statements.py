"""Compiles blocks and control flow. The arms of a branch run one after another, each under its mask."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kconsole._wgsl import tree
from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import BOOL, I32, U32
from kconsole._wgsl.values import Value, common_scalar
from kconsole._worker.simulator.assignments import (
    Run,
    assignment,
    declaration,
    declare_constant,
    evaluation,
    returning,
)
from kconsole._worker.simulator.code import converted
from kconsole._worker.simulator.context import Context, Jumped, at_line
from kconsole._worker.simulator.events import Mask
from kconsole._worker.simulator.expressions import call, value
from kconsole._worker.simulator.masks import narrow, rejoin, union, without
from kconsole._worker.simulator.observer import AnyLoop


def block(context: Context, *statements: tree.Statement | None) -> Run:
    runs = [*filter(None, [_statement(context, node) for node in statements if node])]
    machine, count = context.machine, len(runs)

    def run(mask: Mask) -> Mask | None:
        machine.steps.taken += count
        left: Mask | None = mask
        for statement in runs:
            if left is None:
                break
            left = statement(left)
        return left

    return run


def _statement(context: Context, node: tree.Statement) -> Run | None:
    with at_line(node.line):
        match node:
            case tree.Block():
                return block(context, *node.statements)
            case tree.ConstAssert():
                return None
            case tree.Variable(keyword="const"):
                declare_constant(context, node)
                return None
            case tree.Variable():
                run = declaration(context, node)
            case tree.Assignment() | tree.Increment():
                run = assignment(context, node)
            case tree.Call():
                run = evaluation(call(context, node, used=False).run)
            case tree.Jump():
                run = _jump(context, node)
            case tree.If():
                run = _if(context, node)
            case tree.Switch():
                run = _switch(context, node)
            case _:
                run = _loop(context, node)
    context.census.statements.add(node)
    machine, listeners = context.machine, context.machine.listeners("statement")

    def reported(mask: Mask) -> Mask | None:
        for observer in listeners:
            observer.statement(machine.site(node.line), node, mask)
        return run(mask)

    return reported if listeners else run


def _jump(context: Context, node: tree.Jump) -> Run:
    if node.keyword == "return":
        return returning(context, node)
    if node.keyword == "break" and context.can_break:
        return lambda mask: None
    if node.keyword != "continue" or (continued := context.continued) is None:
        raise WgslError(f"'{node.keyword}' has no meaning here")

    def run(mask: Mask) -> None:
        continued.mask = union(continued.mask, mask)

    return run


def _chooser(context: Context, node: tree.Node, line: int) -> Callable[[Mask, Data], Mask | None]:
    """As `narrow`, and tells the observers."""
    machine, listeners = context.machine, context.machine.listeners("branch")

    def choose(mask: Mask, condition: Data) -> Mask | None:
        taken = narrow(mask, condition)
        for observer in listeners:
            observer.branch(machine.site(line), node, mask, machine.nobody if taken is None else taken)
        return taken

    return choose if listeners else narrow


def _test(context: Context, node: tree.Node, condition: tree.Expression, negated: bool = False) -> Run:
    with at_line(condition.line):
        evaluate = converted(value(context, condition), BOOL).run
    choose = _chooser(context, node, condition.line)
    if negated:
        return lambda mask: choose(mask, ~evaluate(mask))
    return lambda mask: choose(mask, evaluate(mask))


def _if(context: Context, node: tree.If) -> Run:
    arms = [(_test(context, b, b.condition), block(context, *b.body.statements)) for b in node.branches]
    otherwise = block(context, node.otherwise)

    def run(mask: Mask) -> Mask | None:
        through, rest = [], mask
        for test, body in arms:
            if (taken := test(rest)) is not None:
                through.append(body(taken))
                if taken is rest:
                    return rejoin(mask, through)
                rest = rest & ~taken
        return rejoin(mask, [*through, otherwise(rest)])

    return run


def _switch(context: Context, node: tree.Switch) -> Run:
    selector = value(context, node.selector)
    labels = [[value(context, label) for label in case.selectors if label] for case in node.cases]
    types = [Value(code.type, None) for code in (selector, *(code for codes in labels for code in codes))]
    scalar = common_scalar(types, "switch", (I32, U32))
    evaluate, inner = converted(selector, scalar).run, replace(context, can_break=True)
    labelled = [[converted(code, scalar).run for code in codes] for codes in labels]
    arms = [(case, _chooser(context, case, case.line), block(inner, case.body)) for case in node.cases]
    returned, continued = context.returned, context.continued or Jumped()

    def run(mask: Mask) -> Mask | None:
        data, none = evaluate(mask), np.zeros(1, np.bool_)
        hits = [functools.reduce(np.logical_or, (data == n(mask) for n in ns), none) for ns in labelled]
        for (case, choose, body), hit in zip(arms, hits, strict=True):
            chosen = hit | ~functools.reduce(np.logical_or, hits) if None in case.selectors else hit
            if (taken := choose(mask, chosen)) is not None:
                body(taken)
        return without(mask, union(returned.mask, continued.mask))

    return run


def _loop(context: Context, node: AnyLoop) -> Run:
    machine, census, returned, continued = context.machine, context.census, context.returned, Jumped()
    start = block(context, node.initializer if isinstance(node, tree.For) else None)
    atomics = census.storage_atomics
    condition = None if isinstance(node, tree.Loop) else node.condition
    test = _test(context, node, condition) if condition else None
    body = block(replace(context, continued=continued, can_break=True), *node.body.statements)
    last = node.continuing if isinstance(node, tree.Loop) else getattr(node, "update", None)
    tail = block(replace(context, continued=None, can_break=False), last)
    stay = (
        _test(context, node, node.break_if, True) if isinstance(node, tree.Loop) and node.break_if else None
    )
    census.polls |= census.storage_atomics > atomics
    on_iteration, on_end = machine.listeners("iteration"), machine.listeners("end_loop")

    def run(entered: Mask) -> Mask | None:
        mask, number = start(entered), 0
        while mask is not None and (mask := test(mask) if test else mask) is not None:
            machine.take_step(node.line, "loop", mask)
            for observer in on_iteration:
                observer.iteration(machine.site(node.line), node, number, mask)
            through = body(mask)
            if continued.mask is not None:
                through, continued.mask = rejoin(mask, (through, continued.mask)), None
            mask, number = None if through is None else tail(through), number + 1
            if stay and mask is not None:
                mask = stay(mask)
        for observer in on_end:
            observer.end_loop(machine.site(node.line), node, entered)
        return without(entered, returned.mask)

    return run
