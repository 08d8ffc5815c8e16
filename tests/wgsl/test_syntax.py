import re

import pytest

from kconsole._wgsl import WgslError, parse, tree
from kconsole._wgsl.scopes import resolve, walk
from kconsole._wgsl.source import MAX_CHARACTERS


def statements(body):
    return parse(f"fn f() {{ {body} }}").functions["f"].body.statements


def expression(text):
    return statements(f"_ = {text};")[0].value


def spelt(node):
    """With each operation in parentheses."""
    match node:
        case tree.Literal():
            return str(node.value).lower() + {"u32": "u", "f32": "f"}.get(node.scalar, "")
        case tree.Identifier():
            return node.name + (f"<{', '.join(map(spelt, node.template))}>" if node.template else "")
        case tree.Call():
            return f"{spelt(node.callee)}({', '.join(map(spelt, node.arguments))})"
        case tree.Index():
            return f"({spelt(node.base)})[{spelt(node.index)}]"
        case tree.Access():
            return f"({spelt(node.base)}).{node.member}"
        case tree.Unary():
            return f"({node.operator}{spelt(node.operand)})"
    rest = (f" {o} {spelt(operand)}" for o, operand in zip(node.operators, node.operands[1:], strict=True))
    return f"({spelt(node.operands[0])}{''.join(rest)})"


def test_the_tour_is_valid_and_has_every_kind_of_node(tour, device):
    device.create_shader_module(code=tour)
    kinds = {type(node) for declaration in parse(tour).declarations for node in walk(declaration)}
    assert kinds == set(tree.Node.__subclasses__()) - {tree.Directive}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\v", "\f", "\x85", "\u2028", "\u2029"])
def test_each_name_knows_its_line_whatever_ends_lines(tour, ending):
    lines = tour.split("\n")
    nodes = [node for declaration in parse(ending.join(lines)).declarations for node in walk(declaration)]
    named = [node for node in nodes if hasattr(node, "name")]
    assert len(named) > 150
    assert [node for node in named if node.name not in lines[node.line - 1]] == []


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a + b * c - d", "(a + (b * c) - d)"),
        ("a < b || c > d", "((a < b) || (c > d))"),
        ("a < b && c >= d + 1", "((a < b) && (c >= (d + 1)))"),
        ("f(a < b, (c > d))", "f((a < b), (c > d))"),
        ("a[b < c] > d", "((a)[(b < c)] > d)"),
        ("a << b > c", "((a << b) > c)"),
        ("a<b>(c)", "a<b>(c)"),
        ("a<b<c>>()", "a<b<c>>()"),
        ("a<b<c>>>d", "(a<b<c>> > d)"),
        ("array<u32, (8 >> 2),>(1, 2,)", "array<u32, (8 >> 2)>(1, 2)"),
        ("array<u32, 1 << 2>()", "array<u32, (1 << 2)>()"),
        ("array<u32, select(1, 2, a > b)>()", "array<u32, select(1, 2, (a > b))>()"),
        ("subgroup_matrix_left<f16,16,16>()", "subgroup_matrix_left<f16, 16, 16>()"),
        ("a--b", "(a - (-b))"),
        ("0x1e+2", "(30 + 2)"),
        ("a * *p & &q", "((a * (*p)) & (&q))"),
        ("-a.b[c]", "(-((a).b)[c])"),
        ("a\u200e/*/ */+\u200fb", "(a + b)"),
    ],
)
def test_expressions_group_as_the_language_says(text, meaning):
    assert spelt(expression(text)) == meaning


@pytest.mark.parametrize(
    ("text", "value", "scalar"),
    [
        ("0", 0, "abstract-int"),
        ("0XfFu", 255, "u32"),
        ("0x1f", 31, "abstract-int"),
        ("12i", 12, "i32"),
        ("0h", 0.0, "f16"),
        ("01.5", 1.5, "abstract-float"),
        ("1.e+2f", 100.0, "f32"),
        ("01e2", 100.0, "abstract-float"),
        (".25h", 0.25, "f16"),
        ("0x1.8f", 1 + 0x8F / 256, "abstract-float"),
        ("0x.8P+2h", 2.0, "f16"),
        ("0xAp-1f", 5.0, "f32"),
        ("true", True, "bool"),
    ],
)
def test_literals(text, value, scalar):
    assert repr(expression(text)) == repr(tree.Literal(1, value, scalar))


def test_attributes_on_statements():
    mark = "@diagnostic(off, chromium.subgroup_matrix_uniformity)"
    found = statements(
        "@ {} @ if a @ {} else @ {} @ switch a @ { default @ {} } @ loop @ { continuing @ {} } "
        "@ for (;;) @ {} @ while a @ {}".replace("@", mark)
    )
    assert [type(s).__name__ for s in found] == ["Block", "If", "Switch", "Loop", "For", "While"]
    assert [sum(isinstance(n, tree.Attribute) for n in walk(s)) for s in found] == [1, 3, 3, 3, 2, 2]


def test_each_identifier_resolves_to_the_declaration_in_scope():
    source = """fn f(a: a) {
        let b = b + a;
        { var b = b; b++; }
        for (var a = a; a < b; a++) {
            let a = a; }
        loop { let c = a;
            continuing { let d = c;
                break if d; } }
        _ = c + d;
    }"""
    found = [
        (use.name, use.line, local and local.line) for use, local in resolve(parse(source).functions["f"])
    ]
    assert found == [
        *[("a", 1, None), ("b", 2, None), ("a", 2, 1), ("b", 3, 2), ("b", 3, 3)],
        *[("a", 4, 1), ("a", 4, 4), ("b", 4, 2), ("a", 4, 4), ("a", 5, 4)],
        *[("a", 6, 1), ("c", 7, 6), ("d", 8, 7), ("c", 9, None), ("d", 9, None)],
    ]


@pytest.mark.parametrize(
    ("source", "line", "message"),
    [
        ("const a = 1\nconst b = 2;", 1, "expected ';' after '1'"),
        ("\nconst a = 1", 2, "expected ';' at the end of the shader"),
        ("const a = ;", 1, "expected an expression, found ';'"),
        ("struct S {\na: u32;\n}", 2, "expected ',' or '}', found ';'"),
        ("fn f() {}\n}", 2, "expected a declaration, found '}'"),
        ("\nfn f() {\n{}", 2, "this '{' is never closed"),
        ("\n/* /* */", 2, "this comment is never closed"),
        ("var<private> a: array<u32, 4;", 1, "this '<' is never closed"),
        ("const a = b<c>d;", 1, "found 'd'"),
        ("fn f() {\n#if\n}", 2, "the character '#' has no meaning"),
        ("const a\u20ac = 1;", 1, "the character '\u20ac' has no meaning"),
        ("const a = 012;", 1, "'012' is not a number"),
        ("const a = 0x1.8h;", 1, "is not a number"),
        ("const a = 1.0u;", 1, "is not a number"),
        ("let a = 1;", 1, "use 'const' at module scope"),
        ("const a: u32;", 1, "const a needs an initializer"),
        ("const a = 1;\n@must_use\nfn a() {}", 3, "a is declared twice"),
        pytest.param(f"const {'a' * 9000}: u32;", 1, f"const {'a' * 100}... needs an", id="long name"),
        ("enable 1;", 1, "a directive takes only names"),
        ("\nfn f() {\nf() = 1; }", 3, "cannot be assigned to"),
        ("fn f() { a; }", 1, "an expression is no statement"),
        ("fn f() { override a = 1; }", 1, "'override' is for module scope"),
        ("fn f() { for (;; var a = 1) {} }", 1, "cannot be a declaration"),
        ("fn f() { loop { continuing {} a++; } }", 1, "'continuing' must come last"),
        ("fn f() { while a { continuing {} } }", 1, "'continuing' must come last"),
        ("fn f() { loop { continuing { { break if a; } } } }", 1, "'break if' must come last"),
    ],
)
def test_bad_source_gets_a_line_and_a_message(source, line, message):
    with pytest.raises(WgslError, match=re.escape(message)) as raised:
        _ = parse(source).declarations
    assert raised.value.line == line


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("_ = " + "(" * 300 + "1" + ")" * 300, "nested more than 256 deep"),
        ("_ = " + "- " * 300 + "1", "nested more than 256 deep"),
        ("_ = " + "-(" * 150 + "1" + ")" * 150, "nested more than 256 deep"),
        ("_ = a" + ".yx" * 300, "nested more than 256 deep"),
        ("_ = a" + "[0]" * 300, "nested more than 256 deep"),
        ("var a: " + "array<" * 300 + "u32" + ", 1>" * 300, "nested more than 256 deep"),
        ("{" * 127 + "}" * 127, "nested more than 127 deep"),
        ("_ = a" + "+a" * 10_001, "a chain of more than 10,000 operators"),
        ("_ = f(a" + "+a" * 6000 + ", 1)" + "-a" * 6000, "a chain of more than 10,000 operators"),
        ("if a {}" + "else if a {}" * 5001, "5,000 'else' branches"),
        (" " * MAX_CHARACTERS, "past the limit of 2,097,152"),
    ],
    ids=range(11),
)
def test_what_would_crash_a_compiler_is_refused_even_in_a_body(body, message):
    with pytest.raises(WgslError, match=message):
        parse(f"fn f() {{ {body}; }}")


def test_long_chains_and_deep_nesting_within_the_limits_work():
    source = [f"const c{n + 1} = c{n} + 1;" for n in range(1500)]
    source += [
        "const c0 = " + "+".join(["1"] * 2000) + ";",
        "const deep = " + "1 | 1 & 1 << 1 + 0 * (" * 250 + "1" + ")" * 250 + ";",
        "var<workgroup> a: u32;",
        "@compute @workgroup_size(c1500, deep) fn main() {",
        "if true {}" + "else if true {}" * 2000 + "{" * 126 + "let a = 1;" + "}" * 126,
        "_ = 1 + 1;" * 20,
        "}",
    ]
    module = parse("\n".join(source))
    entry = module.entry_point("main", {})
    assert (entry.workgroup_size, entry.workgroup_bytes) == ((3500, 1, 1), 0)
    assert len(module.functions["main"].body.statements[0].branches) == 2001
