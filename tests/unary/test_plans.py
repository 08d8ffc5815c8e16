import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions


def unary_case(op, dtype="float32", size=1, **keys):
    x = {"dtype": dtype, "shape": [size]}
    y = x if op.outputs[0].like else x | {"dtype": "bool"}
    return parse_case({"name": "t", "inputs": {"x": x}, "outputs": {"y": y}, **keys}, op, stem="test")


@settings(max_examples=25)
@given(
    name=st.sampled_from(["Neg", "IsInf"]),
    dtype=st.sampled_from(kc.FLOATS),
    size=st.integers(1, 2100),
    vectors=st.sampled_from([2, 4]),
)
def test_every_variant_ends_exactly_at_any_size(engine, registry, name, dtype, size, vectors):
    tunables = {"WORKGROUP_SIZE": 32, "VECTORS_PER_THREAD": vectors}
    case = unary_case(registry.op(name), dtype, size, tunables=tunables)
    results = engine.results([case], RunOptions(variant="all", sampling=None))
    assert [(result.status, result.reason) for result in results] == [("pass", None)] * 2


@given(size=st.integers(1, 50_000), dtype=st.sampled_from(kc.FLOATS), name=st.sampled_from(["Exp", "IsNaN"]))
def test_windows_cover_the_tensor_within_the_binding_limit(registry, size, dtype, name):
    op = registry.op(name)
    x, y = kc.Tensor("x", dtype, (size,)), kc.Tensor("y", dtype if name == "Exp" else "bool", (size,))
    device = kc.Device(frozenset(), {"maxStorageBufferBindingSize": 8192})
    problem = kc.Problem({"x": x}, {"y": y}, op.attrs(), device, {t.name: t.default for t in op.tunables})
    for variant in op.variants:
        answer = variant(problem)
        passes = answer.passes if isinstance(answer, kc.Slow) else answer
        windows = [step.bindings["y"].window for step in passes]
        assert [w.start for w in windows] + [size] == [0] + [w.stop for w in windows]
        assert max(map(len, windows)) * y.nbytes // size < 8192


@pytest.mark.parametrize(
    ("name", "attrs", "field"),
    [("Celu", {"alpha": 0}, "attrs.alpha"), ("Gelu", {"approximate": "sigmoid"}, "attrs.approximate")],
)
def test_an_attribute_that_defines_nothing_is_refused(registry, name, attrs, field):
    with pytest.raises(InputError, match=field):
        unary_case(registry.op(name), attrs=attrs)


@pytest.mark.parametrize(
    ("name", "dtype", "size", "variant"),
    [
        ("Gelu", "float32", 1 << 22, "unrolled"),
        ("Gelu", "float32", (1 << 22) - 1, "vector"),
        ("Gelu", "float16", 1 << 23, "vector"),
        ("Relu", "float32", 1 << 23, "vector"),
    ],
)
def test_only_heavy_arithmetic_on_a_large_tensor_is_unrolled(engine, registry, name, dtype, size, variant):
    assert engine.plan(unary_case(registry.op(name), dtype, size), RunOptions()).chosen == (variant,)
