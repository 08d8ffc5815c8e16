"""A wrong use of the contract gets a message that names the field."""

from dataclasses import replace

import numpy as np
import pytest

import kconsole as kc
from kconsole._base.errors import PluginError
from kconsole._load.cases.calls import call_of
from kconsole._load.cases.parse import parse_case
from kconsole._load.plugins.contract import ContractError, check_family
from kconsole._load.plugins.importing import Plugin
from kconsole._load.plugins.registry import load_registry
from kconsole._load.plugins.variants import variant_name
from kconsole._worker.check.dataset import case_dataset
from support.case_files import make_op, raw_case, registry_of


def variant(problem):
    return []


X, HOST = kc.Port("x"), kc.Port("x", host=True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": [kc.Port("x", packed=True)]}, "port x .* is `packed`, but has none of the dtypes"),
        ({"outputs": [kc.Port("y", shares="xx")]}, "output y .* `shares` 'xx', which is not an input"),
        ({"outputs": [kc.Port("y", shares="x"), kc.Port("z", shares="x")]}, "`shares` 'x', and so does y"),
        ({"inputs": [kc.Port("x", shares="y")]}, "has `shares`, which belongs on the output"),
        ({"inputs": [HOST], "outputs": [X]}, "`shares` 'x', which is a `host` input"),
        ({"outputs": [kc.Port("y", like="x", shares="x", packed=True)]}, "both must be `packed`"),
        ({"reference": lambda inputs, attrs, whole: {}}, r"reference must be .* \(inputs, attrs, call\)"),
        ({"dtypes": {"y": "float32"}}, r"dtypes is a dict, not a function of \(inputs, attrs\)"),
        ({"inputs": [kc.Port("x", like="z"), kc.Port("z", like="x")]}, "like 'z', in a circle"),
        ({"inputs": [kc.Port("x", domain=(1, 0))]}, r"domain of port x .* must be \(least, most\)"),
        ({"inputs": [kc.Port("x", domain="positive")]}, "domain of port x .* must be a list"),
        ({"flops": 12}, r"flops is an int, not a function of \(call\)"),
        ({"signature": "z"}, "signature names no port: 'z'"),
    ],
)
def test_of_a_declaration(changes, words):
    with pytest.raises(ContractError, match=words):
        check_family(kc.Family(ops=[make_op(variants=[variant], **changes)]))


def test_of_a_rivals_tunables():
    with pytest.raises(ContractError, match=r"Family.tunables names 'a.B', for which Family.variants has no"):
        check_family(kc.Family(tunables={"a.B": [kc.WORKGROUP_SIZE]}))
    registry, name = registry_of(), "test.ops.Copy"
    family = kc.Family(variants={name: [variant]}, tunables={name: [kc.Tunable("MODE", 1, (1, 2))]})
    registry.add(Plugin(registry.plugins[0].source, family, variant))
    assert "Family.tunables: test.ops.Copy already has another tunable named 'MODE'" in str(
        registry.notices[0]
    )


def test_a_third_parameter_with_a_default_keeps_it():
    op = make_op(reference=lambda inputs, attrs, call=np.negative: {"y": call(inputs["x"])})
    dataset = case_dataset(op, parse_case(raw_case(), op, stem="test"))
    assert (dataset.outputs["y"].want == -dataset.inputs["x"]).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bytes": lambda call: -1}, "`bytes` of .* returned -1, not a finite number"),
        ({"flops": lambda call: call["z"]}, "`flops` of .* KeyError"),
        ({"signature": lambda call: (1, 2)}, "`signature` of .* not a kconsole.Tensor"),
        ({"shapes": lambda inputs, attrs, call: {"y": call["X"].shape}}, "`shapes` of .* KeyError: 'X'"),
        ({"shapes": lambda inputs, attrs: {"Y": (4,)}}, "`shapes` of .* 'Y', which is not an output"),
        ({"dtypes": lambda inputs, attrs: {"y": "int32"}}, "`dtypes` of .* which is `like` x"),
        ({"dtypes": lambda inputs, attrs: {"y": "f32"}}, "`dtypes` of .* 'f32' for 'y'"),
        ({"reference": lambda inputs, attrs: {"y": inputs["x"] * 1.0}}, "`reference` of .* loses digits"),
        ({"draw": lambda call, rng: {"x": rng.random(4)}}, "`draw` of .* loses digits"),
        ({"shapes": lambda inputs, attrs: {"y": (None, 2)}}, r"`reference` of .* shape \[4\], not \[\?, 2\]"),
    ],
)
def test_of_an_ops_function(changes, words):
    op = make_op(inputs=[kc.Port("x", ("int64",))], **changes)
    with pytest.raises(PluginError, match=words):
        case_dataset(op, parse_case(raw_case(dtype="int64") | {"outputs": None}, op, stem="test"))


def ask(engine, name, edit):
    """What the selector makes of a variant of Triple once `edit` has changed its last pass."""
    op = engine.registry.op("Triple")
    (original,) = (each for each in op.variants if variant_name(each) == name)

    def edited(problem):
        *others, last = original(problem)
        changes = edit(last, problem) if callable(edit) else edit
        return [*others, replace(last, **changes)] if isinstance(changes, dict) else changes

    call = call_of(engine.case("Triple", {"x": (100,)}), op)
    return engine.selector.choose(replace(op, variants=[edited]), call, {"WORKGROUP_SIZE": 64})[0]


def binding(**more):
    return lambda step, problem: {"bindings": {**step.bindings, **{n: f(problem) for n, f in more.items()}}}


def select(*arguments, **keywords):
    return lambda step, p: p.select(*(a(p) if callable(a) else a for a in arguments), **keywords)


def x_of(problem):
    return {"x": problem["x"]}


def y_of(problem):
    return {"y": problem["y"]}


GRID = kc.Tensor("grid", "uint32", (3,))


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("box", {"workgroups": (1, 2, 3, 4)}, "`workgroups` is (1, 2, 3, 4)"),
        ("box", {"workgroups": (1.5, 2)}, "`workgroups` is (1.5, 2)"),
        ("box", {"workgroup_size": (4, 0)}, "`workgroup_size` is (4, 0)"),
        ("box", {"workgroups": 100 / 256}, "`workgroups` is 0.39"),
        ("box", {"template": None}, "`template` is None"),
        ("box", {"iterations": None}, "`iterations` is None"),
        (
            "box",
            binding(x=lambda p: kc.read(np.ones(2))),
            "binding x has a ndarray in place of a kconsole.Tensor",
        ),
        ("box", binding(x=lambda p: kc.read(p["x"], 1, (0, 9))), "binding x has a tuple for its `window`"),
        ("box", binding(x=lambda p: kc.read(p["x"].view(shape=(-1,)))), "whose `shape` is (-1,)"),
        ("box", select("Tanh", lambda p: [p["x"]], y_of), "`select` of Tanh: inputs: must be a table"),
        ("box", {"label": 3}, "`label` is 3"),
        ("box", {"workgroups": GRID}, "`workgroups` from grid, which no earlier pass writes"),
        ("indirect", {"workgroups": GRID.view("int32")}, "`workgroups` is int32[3]"),
        (
            "indirect",
            binding(grid=lambda p: kc.write(GRID)),
            "writes grid and takes its `workgroups` from it",
        ),
        ("plain", {"workgroup_size": 64}, "`workgroup_size` is 64, but "),
        ("plain", {"workgroup_size": (4, 8)}, "plain.wgsl:11 has a @workgroup_size of (8, 4, 1)"),
        ("overridden", {"workgroup_size": 32}, "entries.wgsl.jinja:9 has a @workgroup_size of (64, 1, 1)"),
        ("overridden", {"entry_point": "scal"}, "no compute entry point 'scal'. Did you mean 'scale'?"),
        ("overridden", {"overrides": {"SIZE": 8, "facto": 1}}, "no override 'facto'. Did you mean 'factor'?"),
        ("overridden", {"overrides": {}}, "needs a value for the override SIZE"),
        ("overridden", {"overrides": {"SIZE": 0.5}}, "the override SIZE is 0.5"),
        ("overridden", {"overrides": [1]}, "`overrides` is [1]"),
        ("arrays", {"uniforms": {"a": [1, 2.0]}}, "uniform a mixes f32 and u32"),
        ("arrays", {"uniforms": {"a": [1, -2]}}, "uniform a[1] is -2"),
        ("tabled", binding(t=lambda p: kc.read(kc.table([1.0]))), "`dtype` is float64"),
        ("tabled", binding(t=lambda p: kc.write(kc.table([1], "int32"))), "binding t is a table"),
        ("box", binding(x=lambda p: kc.read(p["x"], native=True)), "binding x is `native`"),
        ("box", binding(x=lambda p: kc.read(p["x"].view(shape=(200,)))), "a `view` of x has 800 bytes"),
        ("box", {"prepare": True}, "has `prepare`, but binds y, which each run writes"),
        ("plain", {"bindings": {}}, "`bindings` lacks results"),
        ("plain", binding(sorce=lambda p: kc.read(p["x"])), "`bindings` has 'sorce'"),
        ("plain", binding(source=lambda p: kc.write(p["x"])), "binding source is made with write"),
        ("plain", {"uniforms": {"offset": 0}}, "`uniforms` lacks settings"),
        ("plain", {"uniforms": {"settings": {"scale": {}}, "offset": 0}}, "uniforms.settings.scale.flip"),
        ("plain_subgroups", {"plain": False}, "needs `plain=True`"),
        ("box", select("Tanhh", x_of, y_of), "`select` of Tanhh: unknown op"),
        ("box", select("Tanh", y_of, y_of), "`select` of Tanh: inputs.y: "),
        (
            "box",
            select("Tanh", x_of, {"y": GRID.view("float32")}),
            "`select` of Tanh: outputs.y.shape: is [3]",
        ),
        ("box", select("Elu", x_of, y_of, attrs={"alpa": 1}), "`select` of Elu: attrs.alpa: "),
        (
            "box",
            select("Tanh", x_of, y_of, tunables={"WORKGROUP_SIZE": 3}),
            "tunables: WORKGROUP_SIZE must be",
        ),
        (
            "box",
            select("Accumulate", lambda p: {"state": p["x"], "x": p["x"]}, lambda p: {"state": p["y"]}),
            "outputs.state: is written in place",
        ),
        (
            "box",
            select("CopyBytes", {"x": GRID.view("uint8")}, {"y": GRID.view("uint8")}),
            "inputs.x: must be `packed`",
        ),
        ("box", select("ConstantOfShape", {"input": GRID}, lambda p: {"output": p["y"]}), "is a `host` port"),
    ],
)
def test_of_a_pass(native, name, edit, words):
    choice = ask(native, name, edit)
    assert (choice.verdict, words in choice.reason) == ("error", True), choice.reason


@pytest.mark.parametrize(
    ("name", "edit", "limit"),
    [
        ("box", {"workgroups": (1, 70_000)}, "maxComputeWorkgroupsPerDimension"),
        ("plain", {"workgroups": 70_000}, "maxComputeWorkgroupsPerDimension"),
        ("overridden", {"overrides": {"SIZE": 4096}}, "maxComputeInvocationsPerWorkgroup"),
        ("arrays", {"uniforms": {"a": np.zeros(1 << 15, np.uint32)}}, "maxUniformBufferBindingSize"),
    ],
)
def test_a_pass_past_a_limit_is_wrong(native, name, edit, limit):
    device = native.adapter().device
    assert device.limits["maxUniformBufferBindingSize"] <= 1 << 17
    choice = ask(native, name, edit)
    assert (choice.verdict, limit in choice.reason) == ("wrong", True), choice.reason


def test_a_selector_that_calls_itself_is_stopped(native):
    def itself(problem):
        return problem.select("Loop", problem.inputs, problem.outputs)

    op, registry = make_op("test.Loop", variants=[itself], tunables=()), load_registry()
    selector = replace(native.selector, find_op=lambda name: op if name == "Loop" else registry.op(name))
    (choice,) = selector.choose(op, call_of(parse_case(raw_case(), op, stem="test"), op), {})
    assert (choice.verdict, "nested more than 8 deep" in choice.reason) == ("error", True)


def test_unlike_scratch_tensors_of_one_name_draw_a_warning_and_a_view_none(native):
    assert ask(native, "indirect", binding(g=lambda p: kc.read(GRID.view("int32")))).plan.warnings == ()
    (warning,) = ask(
        native, "indirect", binding(g=lambda p: kc.read(replace(GRID, dtype="int32")))
    ).plan.warnings
    assert "uint32[3] and int32[3] are both named grid" in warning
