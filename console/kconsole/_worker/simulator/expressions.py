"""Compiles expressions."""

from __future__ import annotations

from kconsole._base.text import suggest
from kconsole._wgsl import tree
from kconsole._wgsl.constructors import PREDECLARED, SHAPES, inferred_type
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import MATRIX_USES
from kconsole._wgsl.values import Value
from kconsole._worker.simulator.accessors import accessed, indexed
from kconsole._worker.simulator.atomics import ATOMICS
from kconsole._worker.simulator.builtin_calls import BUILTIN_FUNCTIONS, builtin_call
from kconsole._worker.simulator.code import Code, Compiled, Effect, Reference, constant, loaded, pointer
from kconsole._worker.simulator.constructors import bitcast, constructed
from kconsole._worker.simulator.context import Context
from kconsole._worker.simulator.errors import Lacking
from kconsole._worker.simulator.operations import chained, prefixed
from kconsole._worker.simulator.subgroup_matrices import MATRIX_FUNCTIONS, matrix_call


def value(context: Context, node: tree.Expression) -> Code:
    return loaded(expression(context, node), node.line)


def expression(context: Context, node: tree.Expression) -> Compiled:
    try:
        match node:
            case tree.Identifier():
                local = context.uses.get(node)
                return context.locals[local] if local else context.globals.named(node)
            case tree.Literal():
                return constant(context.globals.evaluator.value(node))
            case tree.Binary():
                first, *operands = [value(context, operand) for operand in node.operands]
                lines = (operand.line for operand in node.operands[1:])
                return chained(context.machine, first, zip(node.operators, operands, lines, strict=True))
            case tree.Access():
                return accessed(expression(context, node.base), node.member, node.line)
            case tree.Index():
                base = expression(context, node.base)
                return indexed(context.machine, base, value(context, node.index), node.line)
            case tree.Call():
                return call(context, node)
            case tree.Unary(operator="*"):
                return pointer(expression(context, node.operand), "'*'")._replace(is_pointer=False)
            case tree.Unary(operator="&"):
                return reference(context, node.operand)._replace(is_pointer=True)
            case tree.Unary():
                return prefixed(node.operator, value(context, node.operand))
    except WgslError as error:
        error.line = error.line or node.line
        raise


def reference(context: Context, node: tree.Expression) -> Reference:
    found = expression(context, node)
    if not isinstance(found, Reference) or found.is_pointer:
        raise WgslError("expected a variable or a part of one", node.line)
    return found


def call(context: Context, node: tree.Call, used: bool = True) -> Code | Effect:
    """`used` says whether anything takes the result."""
    name, template, line = node.callee.name, node.callee.template, node.line
    module, machine = context.globals.module, context.machine
    declared = name in module.names
    is_type = name in PREDECLARED or name in SHAPES or name in MATRIX_USES or name == "array"
    if not (
        declared or is_type or name in BUILTIN_FUNCTIONS or name in MATRIX_FUNCTIONS or name == "bitcast"
    ):
        if name.startswith(("texture", "subgroupMatrix")):
            raise Lacking(f"the simulator has no {name}")
        raise WgslError(f"there is no function {name}.{suggest(name, [*module.names, *BUILTIN_FUNCTIONS])}")
    arguments = [expression(context, argument) for argument in node.arguments]
    if name in module.functions:
        return context.call(name, arguments, line)
    if name in BUILTIN_FUNCTIONS and not declared:
        code = builtin_call(machine, name, arguments, line)
        if used and name in ATOMICS and pointer(arguments[0], name).space == "storage":
            context.census.storage_atomics += 1
        return code
    if name in MATRIX_FUNCTIONS and not declared:
        words = [
            each.name
            if isinstance(each, tree.Identifier) and each.name.endswith("_major")
            else context.type(each)
            for each in template
        ]
        return matrix_call(machine, name, words, arguments, line)
    operands = [loaded(argument, line) for argument in arguments]
    if name == "bitcast" and not declared:
        if not len(template) == len(operands) == 1:
            raise WgslError("bitcast takes one type and one value")
        return bitcast(context.type(template[0]), operands[0])
    if declared or template or name in PREDECLARED:
        return constructed(machine, context.type(node.callee), operands, line)
    return constructed(machine, inferred_type(name, [Value(o.type, None) for o in operands]), operands, line)
