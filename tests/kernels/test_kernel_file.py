"""What a kernel file launches, and what it is told where it is at fault."""

import struct
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._load.plugins.registry import load_registry
from support.kernels import KERNEL, choice_of, write_leaky

GRID = '["ceilDiv(numel(shapes.x), tunables.WG)"]'
TEXTURE = "@group(1) @binding(0) var image: texture_2d<f32>;\noverride size"


def launch_of(choice):
    assert choice.verdict == "fits", choice.reason
    return [(step.grid, step.overrides, step.uniforms, step.slots) for step in choice.plan.steps]


def test_the_launch_follows_the_file(tmp_path, engine):
    raw = {"attrs": {"alpha": 0.5}, "inputs": {"x": {"dtype": "float32", "shape": [3, 50]}}}
    ((grid, overrides, (uniform,), slots),) = launch_of(
        choice_of(write_leaky(tmp_path), engine.adapter(), raw)
    )
    assert (grid, overrides) == ((3, 1, 1), (("size", 64.0),))
    assert (uniform.binding, uniform.data[:8]) == (2, struct.pack("<If", 150, 0.5))
    assert [(slot.buffer, slot.length) for slot in slots] == [("x", 150), ("y", 150)]


def test_format_1_still_opens(engine):
    raw = {"inputs": {"x": {"dtype": "float32", "shape": [6, 10]}}}
    plan = choice_of(Path(__file__).with_name("stored") / "format-1.kernel.toml", engine.adapter(), raw).plan
    first, second = plan.steps
    assert (first.grid, first.prepare, first.zero_workgroup_memory) == ((6, 2, 1), True, False)
    assert (dict(first.overrides), second.entry_point) == ({"size": 32.0, "7": 1.0}, "finish")
    assert first.uniforms[0].data == struct.pack("<If8x3I4x4f4f", 60, 0.01, 6, 10, 2, 1, 2, 3, 4, 5, 0, 0, 0)
    assert [buffer.tensor.shape for buffer in plan.buffers if buffer.role == "scratch"] == [(6, 10, 2)]
    assert [buffer.tensor.data for buffer in plan.buffers if buffer.role == "table"] == [
        struct.pack("<i", -2)
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (', dst = "y"', "", "passes[0].bindings.dst: is missing. FOLDER/leaky.wgsl:3 declares it"),
        ('dst = "y"', 'dst = "out"', "passes[0].bindings.dst: 'out' is neither a port of ai.onnx.LeakyRelu"),
        (
            'src = "x"',
            'scr = "x"',
            "bindings.scr: leaky.wgsl has no such storage variable. Did you mean 'src'?",
        ),
        ('src = "x"', 'src = "x", params = "x"', "bindings.params: is a var<uniform>, so it belongs in"),
        (
            'src = "x", dst = "y"',
            'src = "y", dst = "x"',
            "passes: none binds the output y to a var<storage, r",
        ),
        (
            "src: array<f32>",
            "src: array<i32>",
            "leaky.wgsl:2: src is array<i32>, but x is float32 or float16.",
        ),
        (
            ', alpha = "attrs.alpha"',
            "",
            "passes[0].uniforms.params.alpha is missing; Params declares it as an",
        ),
        ("uniforms.params", "# uniforms", "passes[0].uniforms.params: is missing. FOLDER/leaky.wgsl:4"),
        ('count = "numel(shapes.x)"', "count = -1", "uniforms.params.count is -1, which a u32 cannot hold"),
        ("overrides =", "# overrides =", "overrides.size: is missing, and FOLDER/leaky.wgsl:5 gives it no"),
        ("overrides =", "overides =", "passes[0].overides: is not a key that is read here. Did you mean"),
        ('size = "tunables.WG"', 'size = "shapes.x"', "passes[0].overrides.size: must be a number"),
        (
            'size = "tunables.WG"',
            "size = 1.5",
            "leaky.wgsl:5: the override size is 1.5, which u32 cannot hold",
        ),
        (GRID, '["numel(shapes.x) / 64"]', "workgroups[0]: 'numel(shapes.x) / 64' is 1.5625, not a whole"),
        (GRID, "[1, 1, 1, 1]", "passes[0].workgroups: must be one to three extents"),
        (GRID, '["numel(shapes.z)"]', "passes[0].workgroups[0]: 'numel(shapes.z)' uses 'z', which is not"),
        (GRID, '["shapes.__class__"]', "uses '__class__', which is not defined"),
        (GRID, "[\"open('x')\"]", "uses the unknown function 'open'"),
        ("[[passes]]", "[passes]", "passes: must be one or more tables, each under [[passes]]"),
        ("[[passes]]", 'when = "true"\n[[passes]]', "tunables.when: belongs at the top of the file"),
        ("overrides =", 'when = "true"\noverrides =', "passes[0].when: belongs at the top of the file"),
        ("[64, 32]", "[64, 0.5]", "tunables.WG: must be a list of whole numbers"),
        ("[64, 32]", "[]", "tunables.WG: must be a list of whole numbers"),
        ('"leaky.wgsl"', '"leaky.wgsl.jinja"', "passes[0].shader: must name a .wgsl file"),
        ('"leaky.wgsl"', '"lost.wgsl"', "passes[0].shader: FOLDER/lost.wgsl: cannot be read"),
        ("workgroups =", 'entry = "mian"\nworkgroups =', "has no entry point 'mian'. Did you mean 'main'?"),
        (
            "[[passes]]",
            '[scratch]\nx = {dtype = "float32", shape = 1}\n[[passes]]',
            "scratch.x: has the name",
        ),
        ("override size: u32;", "override size u32;", "leaky.wgsl:5: "),
    ],
)
def test_a_fault_is_named_with_its_file_and_its_line_or_key(tmp_path, engine, old, new, message):
    choice = choice_of(write_leaky(tmp_path, (old, new)), engine.adapter())
    assert (choice.verdict, choice.reason.startswith(str(tmp_path / "leaky."))) == ("error", True)
    assert message.replace("FOLDER", str(tmp_path)) in choice.reason


def test_a_texture_is_named_only_where_the_entry_point_uses_it(tmp_path, engine):
    declared = "override size", TEXTURE
    assert choice_of(write_leaky(tmp_path, declared), engine.adapter()).verdict == "fits"
    file = write_leaky(tmp_path, declared, ("params.count)", "textureDimensions(image).x)"))
    assert "leaky.wgsl:5: image is a texture_2d<f32>" in choice_of(file, engine.adapter()).reason


@pytest.mark.parametrize(
    ("dtype", "size", "reason"),
    [
        ("float16", 100, "leaky.wgsl:2: src is array<f32>, but x is float16"),
        ("float32", 7, "leaky.kernel.toml: when: numel(shapes.x) % 4 == 0 is false"),
        ("float32", 1 << 23, "leaky.kernel.toml: passes[0].workgroups: has 131,072 in one dimension, past"),
    ],
)
def test_a_case_that_the_kernel_does_not_fit_is_no_fault(tmp_path, engine, dtype, size, reason):
    file = write_leaky(
        tmp_path, ("[tunables]", 'when = "ranks.x == 1 and numel(shapes.x) % 4 == 0"\n[tunables]')
    )
    choice = choice_of(file, engine.adapter(), {"inputs": {"x": {"dtype": dtype, "shape": [size]}}})
    assert (choice.verdict, choice.reason[: len(reason)]) == ("wrong", reason)


def test_an_optional_port_must_be_bound_exactly_where_the_case_has_it(tmp_path, engine):
    clip = ("LeakyRelu", "Clip"), ("shapes.x", "shapes.input"), ('"attrs.alpha"', "1"), ('"y"', '"output"')
    tensor = {"dtype": "float32", "shape": []}
    file = write_leaky(tmp_path, *clip, ('"x"', '"input"'))
    reason = choice_of(file, engine.adapter(), {"inputs": {"input": tensor, "min": tensor}}).reason
    assert reason == "leaky.kernel.toml does not bind min, which this case has"
    file = write_leaky(tmp_path, *clip, ('"x"', '"max"'))
    reason = choice_of(file, engine.adapter(), {"inputs": {"input": tensor}}).reason
    assert reason == "leaky.kernel.toml binds max, which this case lacks"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "format: is 2, and this kconsole reads 1. Upgrade kconsole."),
        ("format = 1", "", "format: is missing."),
        ("LeakyRelu", "LeakyRelo", "op: unknown op 'LeakyRelo'. Did you mean 'ai.onnx.LeakyRelu'?"),
        ("format = 1", "format = 1 1", "is not valid TOML"),
        ("format = 1", "#" * (1 << 18), "is larger than the limit of 256 KiB"),
    ],
    ids=range(5),
)
def test_a_file_without_a_known_op_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=r"leaky\.kernel\.toml: ") as raised:
        load_registry(kernels=[write_leaky(tmp_path, (old, new))])
    assert message in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them_launch_the_same(tmp_path, engine, encoding):
    clean = launch_of(choice_of(write_leaky(tmp_path), engine.adapter()))
    file = write_leaky(tmp_path, ('"leaky.wgsl"', r"'.\leaky.wgsl'"))
    for path in (file, tmp_path / "leaky.wgsl"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert launch_of(choice_of(file, engine.adapter())) == clean


def test_names_that_are_taken_are_kept_apart(tmp_path):
    builtin = load_registry().op("LeakyRelu").variants[0].__name__
    files = [write_leaky(tmp_path / folder) for folder in ("v1", "v2", "v3")]
    files[2] = files[2].rename(tmp_path / "v3" / f"{builtin}.kernel.toml")
    registry = load_registry(kernels=files)
    kernels = registry.manifest().ops["ai.onnx.LeakyRelu"].kernels
    tunables = {name: kernel.tunables for name, kernel in kernels.items()}
    assert tunables == {
        "leaky": ("WG",),
        "v2/leaky": ("v2_leaky_WG",),
        f"{builtin}.wgsl": (f"{builtin}_wgsl_WG",),
    }
    assert "--set knows this one as v2_leaky_WG" in registry.notices[0].message


VALUES = st.recursive(
    st.one_of(st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats(), st.dates())
    | st.sampled_from(["x", "y", "", "shapes.x", "shapes", "1 / 0", "dtypes.x", "[[1]]", "2 ** 70", "none"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["src", "size", "params", "count", "dtype", "shape", ""]), inner)
    ),
    max_leaves=4,
)
PLACES = [[key] for key in ("when", "tunables", "scratch", "passes")] + [["tunables", "WG"]]
PLACES += [
    ["passes", 0, key] for key in ("shader", "entry", "workgroups", "bindings", "overrides", "uniforms")
]
PLACES += [["passes", 0, "overrides", "size"], ["passes", 0, "uniforms", "params", "count"]]


@given(place=st.sampled_from(PLACES), value=VALUES)
def test_any_value_anywhere_gives_a_plan_or_a_message(tmp_path_factory, engine, place, value):
    file, table = write_leaky(tmp_path_factory.mktemp("kernel")), tomlkit.loads(KERNEL).unwrap()
    holder = table
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    file.write_text(tomlkit.dumps(table))
    choice = choice_of(file, engine.adapter())
    assert choice.verdict == "fits" or (choice.cause != "plugin" and "leaky." in choice.reason), choice.reason
