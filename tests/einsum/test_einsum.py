import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._load.cases.calls import call_of
from kconsole_ops.einsum.equation import parse
from support.onnx_runtime import compare, make_case
from support.products import clean_variants, share_refused, wide_inputs
from support.rows import DTYPES, narrowed, passing_variants, winner


@st.composite
def calls(draw, extents=(1, 2, 3, 4, 5, 8), broadcasts=True):
    """An equation, with diagonals, `...` and perhaps no output, and the shapes of its operands."""
    sizes = {label: draw(st.sampled_from(extents)) for label in "ijkBz"}
    dots = draw(st.lists(st.sampled_from(extents[:3]), max_size=2))
    terms, shapes = [], {}
    for name in "abcd"[: draw(st.sampled_from([2, 1, 2, 3, 4]))]:
        labels = draw(st.lists(st.sampled_from(list(sizes)), max_size=4))
        single = draw(st.sampled_from(["", "", "", *labels])) if broadcasts else ""
        shape = [1 if label == single else sizes[label] for label in labels]
        if dots and draw(st.booleans()):
            at, skipped = draw(st.integers(0, len(labels))), draw(st.integers(0, len(dots) * broadcasts))
            labels[at:at], shape[at:at] = ["..."], dots[skipped:]
        terms.append(labels)
        shapes[name] = tuple(shape)
    used = draw(st.permutations(sorted({label for term in terms for label in term})))
    output = "".join(label for label in used if label == "..." or draw(st.booleans()))
    return ",".join(map("".join, terms)) + draw(st.sampled_from([f"->{output}", f" -> {output}", ""])), shapes


def einsum(registry, equation, *shapes, **keys):
    inputs = dict(zip("abcd", shapes, strict=False))
    return make_case(registry.op("Einsum"), inputs, {"equation": equation}, **keys)


@settings(max_examples=200)
@given(calls(extents=(1, 2, 3, 0)))
def test_the_parser_names_the_axes_as_numpy_does(call):
    text, shapes = call
    equation, rng = parse(text, shapes), np.random.default_rng(0)
    arrays = {name: rng.integers(-9, 10, shape) for name, shape in shapes.items()}
    numbers = {label: number for number, label in enumerate(equation.extents)}
    spelt = [
        part
        for name, axes in equation.operands.items()
        for part in (arrays[name], [numbers[a] for a in axes])
    ]
    got = np.einsum(*spelt, [numbers[axis] for axis in equation.output])
    np.testing.assert_array_equal(got, np.einsum(text, *arrays.values()), strict=True)
    assert got.shape == equation.shape(equation.output)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"iijjK,.->1é", "...", "->"]), max_size=7).map("".join),
    st.lists(st.lists(st.integers(1, 3), max_size=3).map(tuple), min_size=1, max_size=2),
)
def test_the_parser_refuses_what_numpy_refuses(text, shapes):
    try:
        theirs = np.einsum(text, *map(np.ones, shapes)).shape
    except ValueError:
        with pytest.raises(kc.Invalid):
            parse(text, dict(zip("ab", shapes, strict=False)))
    else:
        equation = parse(text, dict(zip("ab", shapes, strict=False)))
        assert equation.shape(equation.output) == theirs


@settings(max_examples=60)
@given(calls(broadcasts=False))
def test_the_reference_agrees_with_onnxruntime(registry, call):
    """It refuses a capital in an implicit output."""
    compare(registry.op("Einsum"), call[1], {"equation": call[0] if "->" in call[0] else call[0].lower()})


@settings(max_examples=30)
@given(calls(extents=(1, 2, 3, 4, 5, 8, 9)), DTYPES)
def test_any_equation_is_right_and_clean(simulated, call, dtype):
    assert clean_variants(simulated, einsum(simulated.registry, call[0], *call[1].values(), dtype=dtype))


@pytest.mark.parametrize(
    ("equation", "shapes", "dtype"),
    [
        ("bqhd,bkhd->bhqk", [(2, 9, 3, 40), (2, 12, 3, 40)], "float16"),
        ("ijb,jkb->ikb", [(5, 6, 3), (6, 7, 3)], "float32"),
        ("iij,jk,k->", [(4, 4, 6), (6, 5), (1,)], "float16"),
        ("ij,jk", [(3, 0), (0, 5)], "float32"),
    ],
)
def test_on_the_device(engine, equation, shapes, dtype):
    assert passing_variants(engine, einsum(engine.registry, equation, *shapes, dtype=dtype))


def test_operands_past_the_binding_limit_run_in_windows(engine):
    case = einsum(engine.registry, "bij,bkj->bik", (9, 30, 20), (9, 30, 20))
    with narrowed(engine, maxStorageBufferBindingSize=20_000):
        assert len(winner(engine, case).plan.steps) > 1
        passing_variants(engine, case)


def test_the_heads_of_attention_are_multiplied_in_place(engine):
    case = einsum(engine.registry, "bqhd,bkhd->bhqk", (2, 512, 8, 64), (2, 512, 8, 64))
    assert len(winner(engine, case).plan.steps) == 1


def test_the_cheapest_pair_is_multiplied_first(engine):
    op, case = engine.registry.op("Einsum"), einsum(engine.registry, "ij,jk,k", (64, 64), (64, 64), (64,))
    assert op.flops(call_of(case, op)) == 2 * 2 * 64 * 64
    scratch = [buffer for buffer in winner(engine, case).plan.buffers if buffer.name not in tuple("abcy")]
    assert max(buffer.nbytes for buffer in scratch) < 4 * 64 * 64


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_tolerance_refuses_a_lost_term(registry, dtype):
    op, case = (
        registry.op("Einsum"),
        einsum(registry, "ijk,jkl,l->il", (9, 8, 64), (8, 64, 9), (9,), dtype=dtype),
    )
    inputs = wide_inputs(op, case)
    assert share_refused(op, case, "y", op.reference(inputs, op.attrs(**case.attrs))) == 0
    inputs["a"][:, -1, -1] = 0
    assert share_refused(op, case, "y", op.reference(inputs, op.attrs(**case.attrs))) > 0.8


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [(2, 3)], "attrs.equation.*names 2 operands"),
        ("i1->i", [(2, 3)], "attrs.equation.*a term is letters"),
        ("i->i->i", [(2,)], "attrs.equation.*a term is letters"),
        ("ij->ii", [(2, 2)], "attrs.equation.*'i' twice"),
        ("ij->k", [(2, 2)], "attrs.equation.*'k' in its output, but in no operand"),
        ("...j->j", [(2, 2)], "attrs.equation.*needs '...'"),
        ("ijk", [(2, 2)], "inputs.a.shape.*2 axes"),
        ("ii", [(2, 3)], "inputs.a.shape.*'i' the extent 3, and it also has 2"),
        ("ij,jk", [(2, 3), (4, 2)], "inputs.b.shape.*'j' the extent 4, and it also has 3"),
        ("...,...", [(2,), (3,)], "inputs.b.shape.*an axis of '...'"),
    ],
)
def test_a_bad_equation_is_refused(registry, equation, shapes, message):
    with pytest.raises(InputError, match=message):
        einsum(registry, equation, *shapes)
