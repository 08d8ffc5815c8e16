"""Random WGSL programs that end, have no race, and leave the same bytes on every device."""

import contextlib
import itertools
import random

from kconsole._wgsl.types import BOOL, F32, I32, U32, Array, Matrix, Scalar, Struct, Vector, struct_of
from kconsole._wgsl.values import scalar_of, with_scalar
from support.random_expressions import SCALARS, Expressions, Name, preamble

SIZE, GRID = 32, (3, 2, 1)
INVOCATIONS = SIZE * GRID[0] * GRID[1]
MARKS = 16
"""Each invocation hashes what it computes into this many words."""
COUNTERS = 20


class Program(Expressions):
    """Binds `marks`, `counters`, `records` (one `record` for each invocation) and `words` (random bits)."""

    def __init__(self, seed):
        super().__init__(random.Random(seed))
        self.lines, self._numbers = preamble(), itertools.count()
        self._structs, self._functions, self._jumps = [], [], []
        self.record = self._struct(SCALARS[:4], 2)
        self._struct(SCALARS, 1)
        kept, shared = self._type(), self._type()
        self.lines += [
            "@group(0) @binding(0) var<storage, read_write> marks: array<u32>;",
            "@group(0) @binding(1) var<storage, read_write> counters: array<atomic<u32>>;",
            f"@group(1) @binding(0) var<storage, read_write> records: array<{self.record}>;",
            "@group(1) @binding(1) var<storage> words: array<vec4u>;",
            f"override SIZE = {SIZE}u;",
            f"var<private> kept: {kept};",
            "var<private> me: u32;",
            f"var<workgroup> exchange: array<{shared}, SIZE>;",
            f"fn mark(n: u32, word: u32) {{ let at = me * {MARKS} + n; marks[at] = marks[at] * 31 + word; }}",
        ]
        self._globals = [Name("kept", kept, True), Name("records[me]", self.record, True), Name("seed", U32)]
        self._globals += [Name("words[me]", Vector(U32, 4))]
        for _ in range(2):
            self._function()
        self._main(shared)
        self.source = "\n".join(self.lines)

    def _fresh(self):
        return f"n{next(self._numbers)}"

    def _type(self, scalars=SCALARS, depth=1):
        roll = self.random.random()
        if roll < 0.1:
            return Matrix(Vector(F32, self.random.randint(2, 4)), self.random.randint(2, 4))
        if roll < 0.3 and depth:
            return Array(self._type(scalars, depth - 1), self.random.randint(1, 3))
        if roll < 0.4 and self._structs and depth:
            return self.random.choice(self._structs)
        return self.basic_type(scalars)

    def _struct(self, scalars, depth):
        fields, members = [], []
        if depth > 1:
            self._struct(scalars, depth - 1)
        for _ in range(self.random.randint(2, 3)):
            name, type_ = self._fresh(), self._type(scalars, depth)
            size, align = self.random.choice([(None, None)] * 3 + [(type_.size + 8, None), (None, 64)])
            align = align if depth > 1 else None  # wgpu misplaces a nested struct that has one.
            fields.append((name, type_, size, align))
            members.append(
                f"{f'@size({size}) ' * bool(size)}{f'@align({align}) ' * bool(align)}{name}: {type_}"
            )
        self._structs.append(struct := struct_of(self._fresh(), fields))
        self.lines.append(f"struct {struct} {{ {', '.join(members)} }}")
        return struct

    def _mark(self, name):
        text, type_, _ = name
        if isinstance(type_, Scalar):
            word = text if type_ == U32 else f"u32(i32({text}))"
            self.lines.append(f"mark({self.random.randrange(MARKS)}, {word});")
        elif isinstance(type_, Struct):
            for member in type_.members:
                self._mark(Name(f"{text}.{member.name}", member.type))
        else:
            self._mark(Name(f"{text}[{self.index(type_.count)}]", type_.element))

    @contextlib.contextmanager
    def _block(self, head, jumps=None, tail="}"):
        count, outer = len(self.names), self._jumps
        self._jumps = outer if jumps is None else jumps
        self.lines.append(f"{head} {{")
        yield
        self.lines.append(tail)
        self.names, self._jumps = self.names[:count], outer

    def _declare(self, keyword, type_, value):
        self.lines.append(f"{keyword} {(name := self._fresh())} = {value};")
        self.names.append(Name(name, type_, keyword == "var"))
        self._mark(self.names[-1])
        return name

    def _assign(self):
        target = self.part(self.random.choice([name for name in self.names if name.writable]))
        text, type_ = target.text, target.type
        if self.random.random() < 0.2 and text.endswith("]") and not isinstance(type_, Scalar):
            self.lines.append(f"let {(pointer := self._fresh())} = &{text};")
            self.names.append(Name(text := f"(*{pointer})", type_, True))
        symbol, value = "", self.of(type_)
        if scalar_of(type_) in (U32, I32) and not isinstance(type_, Array):
            symbol = self.random.choice(["", "+", "-", "*", "/", "%", "^", "|", "&"])
        step = type_ in (U32, I32) and self.random.random() < 0.2
        self.lines.append(
            f"{text}{self.random.choice(['++', '--'])};" if step else f"{text} {symbol}= {value};"
        )
        self._mark(Name(text, type_))

    def _call(self):
        name, pointed, given, result = self.random.choice(self._functions)
        variable = self._declare("var", pointed, self.of(pointed, 1))
        self._declare("let", result, f"{name}({self.of(U32, 1)}, &{variable}, {self.of(given, 1)})")
        self._mark(Name(variable, pointed))

    def _atomic(self):
        kind, operation = self.random.choice([*enumerate(["Add", "Max", "Or", "Xor"]), (0, "Sub")])
        self.lines.append(
            f"atomic{operation}(&counters[{kind} * 5 + {self.of(U32, 1)} % 5], {self.of(U32, 1)});"
        )

    def _jump(self):
        with self._block(f"if {self.of(BOOL, 2)} && ({self.of(U32, 1)} % 3 == 0)"):
            self.lines.append(self.random.choice(self._jumps)())

    def _if(self, depth):
        heads = ["if", *["else if"] * self.random.randint(0, 2)]
        for head in [f"{head} {self.of(BOOL, 2)}" for head in heads] + ["else"] * self.random.randint(0, 1):
            with self._block(head):
                self._statements(depth)

    def _switch(self, depth):
        labels = self.random.sample(["0", "1", "2", "3", "default"], 5)
        with self._block(f"switch {self.of(self.random.choice([U32, I32]), 1)} % 5"):
            for case in (labels[:2], labels[2:3], labels[3:]):
                with self._block(f"case {', '.join(case)}", [*self._jumps, lambda: "break;"]):
                    self._statements(depth)

    def _loop(self, depth):
        name, limit = self._fresh(), self._declare("let", U32, f"{self.of(U32, 1)} % 4")
        head, tail = self.random.choice(
            [
                (f"for (var {name} = 0u; {name} < {limit}; {name}++)", "}"),
                (f"for (var {name} = 0u; {name} < 3; {name} += 1)", "}"),
                (f"var {name} = 0u; while {name} < {limit} {{ {name}++;", "} }"),
                (f"var {name} = 0u; loop", f"continuing {{ {name}++; break if {name} > {limit}; }} }}"),
            ]
        )
        with self._block(head, [*self._jumps, lambda: "break;", lambda: "continue;"], tail):
            self.names.append(Name(name, U32))
            self._statements(depth)
            self._jump()
            self._assign()

    def _statements(self, depth):
        for _ in range(self.random.randint(1, 2)):
            type_ = self._type()
            simple = [self._assign, self._assign, self._atomic]
            simple += [
                lambda t=type_, k=keyword: self._declare(k, t, self.of(t)) for keyword in ("let", "var")
            ]
            simple += [self._call] * bool(self._functions) + [self._jump] * bool(self._jumps)
            if depth and self.random.random() < 0.6:
                self.random.choice([self._if, self._switch, self._loop])(depth - 1)
            else:
                self.random.choice(simple)()

    def _function(self):
        name, pointed, given, result = self._fresh(), self._type(), self._type(), self._type()
        self.names = [*self._globals, Name("(*p)", pointed, True), Name("given", given)]
        head = f"fn {name}(seed: u32, p: ptr<function, {pointed}>, given: {given}) -> {result}"
        with self._block(head, [lambda: f"return {self.of(result, 1)};"]):
            self._statements(1)
            self.lines.append(f"return {self.of(result, 2)};")
        self._functions.append((name, pointed, given, result))

    def _subgroup(self):
        type_ = with_scalar(self.basic_type(), self.random.choice([U32, I32]))
        names = (
            "Add Mul Max Min And Or Xor InclusiveAdd ExclusiveAdd InclusiveMul ExclusiveMul BroadcastFirst"
        )
        forms = [f"subgroup{name}({{}})" for name in names.split()]
        forms += ["subgroupShuffleXor({}, 3u)", "subgroupShuffle({}, seed % 4)", "subgroupBroadcast({}, 2u)"]
        self._declare("let", type_, self.random.choice(forms).format(self.of(type_, 1)))

    def _main(self, shared):
        inputs = "@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32"
        self.names = [*self._globals, Name("id", Vector(U32, 3)), Name("local", U32)]
        with self._block(f"@compute @workgroup_size(SIZE) fn main({inputs})", []):
            self.lines += [f"me = id.x + id.y * SIZE * {GRID[0]};", "let seed = words[me].x;"]
            self._statements(2)
            self._subgroup()
            self.lines += [f"exchange[local] = {self.of(shared, 1)};", "workgroupBarrier();"]
            self.names.append(Name(f"exchange[(local + {self.random.randrange(SIZE)}) % SIZE]", shared))
            self._mark(self.names[-1])
            self._jumps = [lambda: "return;"]
            self._statements(2)
            self._call()
            for name in self.names:
                self._mark(name)
