"""A small plain shader with its kernel file, and ways to plan and run such files."""

from kconsole._load.cases.calls import call_of
from kconsole._load.cases.parse import parse_case
from kconsole._load.plugins.registry import load_registry
from kconsole._load.tunables import resolve, values_of
from kconsole._plan.selector import Selector
from support.plugin_files import ROOT

EXAMPLES = ROOT / "examples/plain-shaders"

SHADER = """\
struct Params { count: u32, alpha: f32 }
@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
override size: u32;

@compute @workgroup_size(size)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if (id.x < params.count) { dst[id.x] = select(params.alpha * src[id.x], src[id.x], src[id.x] >= 0.0); }
}
"""
KERNEL = """\
format = 1
op = "LeakyRelu"

[tunables]
WG = [64, 32]

[[passes]]
shader = "leaky.wgsl"
workgroups = ["ceilDiv(numel(shapes.x), tunables.WG)"]
bindings = { src = "x", dst = "y" }
overrides = { size = "tunables.WG" }
uniforms.params = { count = "numel(shapes.x)", alpha = "attrs.alpha" }
"""


def write_leaky(folder, *edits):
    """Each edit replaces text that stands in the shader or in its kernel file. Returns the kernel file."""
    texts = {"leaky.wgsl": SHADER, "leaky.kernel.toml": KERNEL}
    for old, new in edits:
        assert any(old in text for text in texts.values()), old
        texts = {name: text.replace(old, new) for name, text in texts.items()}
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    return folder / "leaky.kernel.toml"


def choice_of(file, adapter, raw=None):
    """What the kernel file says of a case. By default that has 100 floats."""
    registry = load_registry(kernels=[file])
    op = registry.op(*registry.kernels.values())
    raw = raw or {"inputs": {"x": {"dtype": "float32", "shape": [100]}}}
    case = parse_case({"name": "case", **raw}, op, stem="test")
    return Selector(adapter, registry.op).choose(op, call_of(case, op), values_of(resolve(op, case, ())))[-1]
