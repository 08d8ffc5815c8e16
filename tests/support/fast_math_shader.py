"""Rewrites a shader with its float arithmetic regrouped. It sees through calls, variables and members."""

import itertools
from dataclasses import replace

from kconsole._wgsl import parse, tree
from kconsole._wgsl.source import split
from support.fast_math_algebra import Value, product, total

SIGNS = {"+": 1, "-": -1, "*": 1, "/": -1}
NOT_FLOAT = ("pack2x16float", "any", "all", "bool", "i32", "u32")
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")


def regrouped(wgsl, order):
    """The same shader, for those who take floats for real numbers."""
    module = parse(wgsl)
    writer = Writer(module, order)
    spans = [span.text for span in split(wgsl)]
    for text, node in zip(spans, [None] * len(module.directives) + list(module.declarations), strict=True):
        if isinstance(node, tree.Function):
            writer.lines.append(text[: text.index("{")])
            writer.block(node.body, {p.name: Value(p.name, writer.kind(p.type)) for p in node.parameters})
        else:
            writer.lines.append(text)
    return "\n".join(writer.lines)


def _returns(node):
    if isinstance(node, tuple):
        return sum(map(_returns, node))
    if isinstance(node, tree.Jump):
        return node.keyword == "return"
    return _returns(tuple(vars(node).values())) if isinstance(node, tree.Node) else 0


def _joined(values):
    return "float" if any(v.kind == "float" for v in values) else values[0].kind


class Variable(Value):
    """A reference to memory, which is not read yet."""


class Writer:
    """Every operation gets a `let` of its own, so a regrouped sum can name its terms wherever they arose."""

    def __init__(self, module, order):
        self.order, self.lines, self.numbers = order, [], itertools.count()
        self.declared = {node.name: node for node in module.declarations if hasattr(node, "name")}
        self.known = {}
        """What variables hold, since the last branch."""

    def kind(self, name):
        node = self.declared.get(name.name)
        if isinstance(node, tree.Alias):
            return self.kind(node.type)
        if name.template:
            return self.kind(name.template[0])
        return (
            name.name
            if isinstance(node, tree.Struct)
            else "float"
            if name.name in ("f32", "f16")
            else "other"
        )

    def declare(self, keyword, value, type=None):
        name = f"t{next(self.numbers)}_"
        typed = f": {self.value(type, {}).text}" if type else ""
        self.lines.append(f"{keyword} {name}{typed}{f' = {value.text}' if value else ''};")
        return name

    def named(self, value, type=None):
        """A constant stays as it is written until it is given a type."""
        if value.constant and type is None:
            return value
        kind = self.kind(type) if type else value.kind
        return replace(value, text=self.declare("let", value, type), kind=kind, constant=False)

    def value(self, node, scope):
        found = self.place(node, scope)
        if not isinstance(found, Variable):
            return found
        return self.known.get(found.text) or self.named(Value(found.text, found.kind))

    def place(self, node, scope):
        match node:
            case tree.Literal(value=value, scalar=scalar):
                suffix = {"f32": "f", "f16": "h", "i32": "i", "u32": "u"}.get(scalar, "")
                text = str(value).lower() if scalar == "bool" else f"{value!r}{suffix}"
                return Value(text, "float" if isinstance(value, float) else "other", True)
            case tree.Identifier():
                return scope.get(node.name) or self.outer(node)
            case tree.Index(base=base, index=index):
                base, index = self.place(base, scope), self.value(index, scope)
                return type(base)(f"{base.text}[{index.text}]", base.kind, base.constant and index.constant)
            case tree.Access(base=base, member=member):
                base = self.place(base, scope)
                if part := self.known.get(base.text, base).parts.get(member):
                    return part
                members = getattr(self.declared.get(base.kind), "members", ())
                kind = next((self.kind(m.type) for m in members if m.name == member), base.kind)
                return type(base)(f"{base.text}.{member}", kind, base.constant)
            case tree.Unary(operator="&", operand=operand):
                return Value(f"&{self.place(operand, scope).text}", "other")
            case tree.Unary(operator=operator, operand=operand):
                inner = self.value(operand, scope)
                terms = total([(-1, inner)], self.order).terms if inner.kind == "float" else ()
                return self.named(Value(f"({operator}{inner.text})", inner.kind, inner.constant, terms))
            case tree.Binary(operators=operators, operands=(first, *others)):
                result = self.value(first, scope)
                for operator, operand in zip(operators, others, strict=True):
                    result = self.binary(result, operator, self.value(operand, scope))
                return result
        return self.call(node, scope)

    def outer(self, name):
        node = self.declared.get(name.name)
        if not isinstance(node, tree.Variable):
            template = ", ".join(self.value(each, {}).text for each in name.template)
            return Value(name.name + (f"<{template}>" if template else ""), self.kind(name), True)
        kind = self.kind(node.type) if node.type else self.value(node.initializer, {}).kind
        return Variable(name.name, kind) if node.keyword == "var" else Value(name.name, kind, True)

    def binary(self, a, operator, b):
        kind, constant = "other" if operator in COMPARISONS else _joined([a, b]), a.constant and b.constant
        if kind != "float" or constant or operator not in SIGNS:
            return self.named(Value(f"({a.text} {operator} {b.text})", kind, constant))
        if a.parts and a.parts.keys() == b.parts.keys():
            parts = {lane: self.binary(a.parts[lane], operator, b.parts[lane]) for lane in a.parts}
            lanes = ", ".join(part.text for part in parts.values())
            return self.named(Value(f"vec{len(parts)}({lanes})", kind, parts=parts))
        regroup = total if operator in "+-" else product
        return self.named(regroup([(1, a), (SIGNS[operator], b)], self.order))

    def call(self, node, scope, *, statement=False):
        arguments = [self.value(each, scope) for each in node.arguments]
        callee, declared = self.outer(node.callee), self.declared.get(node.callee.name)
        text = f"{callee.text}({', '.join(each.text for each in arguments)})"
        if statement:
            self.lines.append(f"{text};")
            self.known = {}
            return None
        if isinstance(declared, tree.Function):
            kind, last = self.kind(declared.result), declared.body.statements[-1]
            if kind != "other" and isinstance(last, tree.Jump) and _returns(declared.body) == 1:
                return self.inlined(declared, arguments)
            return self.named(Value(text, kind))
        if declared or node.callee.template or callee.text in (*NOT_FLOAT, "f32", "f16"):
            kind = callee.kind
        else:
            kind = "float" if callee.text == "unpack2x16float" else _joined(arguments[:2])
        names = self.part_names(node.callee)
        whole = len(names) == len(arguments) and kind != "other"
        parts = {n: a for n, a in zip(names, arguments, strict=False) if whole and not a.constant}
        parts = parts if len(parts) == len(names) or kind != "float" else {}
        return self.named(Value(text, kind, all(each.constant for each in arguments), parts=parts))

    def part_names(self, name):
        node = self.declared.get(name.name)
        if isinstance(node, tree.Alias):
            return self.part_names(node.type)
        if isinstance(node, tree.Struct):
            return [member.name for member in node.members]
        return "xyzw"[: int(name.name[3])] if name.name in ("vec2", "vec3", "vec4") else ""

    def inlined(self, function, arguments):
        pairs = zip(function.parameters, arguments, strict=True)
        scope = {p.name: self.named(a, p.type) if a.constant else a for p, a in pairs}
        *statements, last = function.body.statements
        for statement in statements:
            self.statement(statement, scope)
        result = self.value(last.value, scope)
        return self.named(result, function.result) if result.constant else result

    def block(self, node, scope):
        before, scope = dict(self.known), dict(scope)
        self.lines.append("{")
        for statement in node.statements:
            self.statement(statement, scope)
        self.lines.append("}")
        self.known = {name: value for name, value in before.items() if self.known.get(name) is value}

    def assign(self, target, value):
        self.lines.append(f"{target.text} = {value.text};")
        self.known.pop(target.text.replace("[", ".").split(".")[0], None)
        if target.text.endswith("_") and not value.constant:
            self.known[target.text] = value

    def statement(self, node, scope):
        match node:
            case tree.Variable(keyword=keyword, name=name, type=type, initializer=initializer):
                value = initializer and self.value(initializer, scope)
                if keyword == "var":
                    kind = self.kind(type) if type else value.kind
                    scope[name] = Variable(self.declare("var", value, type), kind)
                    if value and not value.constant:
                        self.known[scope[name].text] = value
                else:
                    concrete = keyword == "let" and value.constant
                    scope[name] = self.named(replace(value, constant=False), type) if concrete else value
            case tree.Assignment(target=target, operator=operator, value=value):
                if operator != "=":
                    value = tree.Binary(node.line, (operator[:-1],), (target, value))
                value = self.value(value, scope)
                known, self.known = self.known, {}
                target = self.place(target, scope)
                self.known = known
                self.assign(target, value)
            case tree.Increment(target=target, operator=operator):
                one = tree.Literal(node.line, 1, "abstract-int")
                self.statement(tree.Assignment(node.line, target, f"{operator[0]}=", one), scope)
            case tree.Call():
                self.call(node, scope, statement=True)
            case tree.Jump(keyword=keyword, value=value):
                self.lines.append(f"{keyword} {self.value(value, scope).text if value else ''};")
            case tree.Block():
                self.block(node, scope)
            case tree.If(branches=(branch, *rest), otherwise=otherwise):
                self.lines.append(f"if {self.value(branch.condition, scope).text}")
                self.block(branch.body, scope)
                if rest or otherwise:
                    self.lines.append("else")
                    later = tree.Block(node.line, (), (replace(node, branches=tuple(rest)),))
                    self.block(later if rest else otherwise, scope)
            case _:
                self.loop(node, dict(scope))

    def loop(self, node, scope):
        """A `loop` or a `for`, neither with `continue` or `continuing`."""
        statements = (node.body,)
        if isinstance(node, tree.For):
            if node.initializer:
                self.statement(node.initializer, scope)
            leave = tree.Block(node.line, (), (tree.Jump(node.line, "break", None),))
            test = tree.Branch(node.line, tree.Unary(node.line, "!", node.condition), leave)
            statements = (tree.If(node.line, (), (test,), None), node.body, node.update)
        self.known = {}
        self.lines.append("loop")
        self.block(tree.Block(node.line, (), statements), scope)
