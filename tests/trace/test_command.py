import runpy
from pathlib import Path

import numpy as np
import pytest

from kconsole._cli.main import invoke

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SHADER = """@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
    let sign = select(-1.0, 1.0, i == 6);  // [bold]
    y[i] = x[i] * sign;
}"""
KERNEL = """format = 1
op = "Neg"
[[passes]]
shader = "neg.wgsl"
workgroups = [1]
bindings = { x = "x", y = "y" }"""


@pytest.fixture
def trace(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.arange(8, dtype=np.float32).reshape(2, 4))
    Path("neg.kernel.toml").write_text(KERNEL)

    def trace(*words, shader=SHADER):
        Path("neg.wgsl").write_text(shader)
        status = invoke(["trace", "neg.wgsl", "--input", "x=x.npy", "--adapter", "simulator", *words])
        return status, "".join(capsys.readouterr())

    return trace


@pytest.mark.parametrize("ending", ["\r\n", "\f"])
def test_it_traces_the_worst_element_of_a_plain_shader(trace, ending):
    status, text = trace(shader=SHADER.replace("\n", ending))
    assert status == 0
    assert text.splitlines()[1:] == [
        "y[1, 2] is 6.0 in the simulator, and -6.0 in the reference. "
        "This is invocation 6 of workgroup 0, in subgroups of 32.",
        "",
        "neg.wgsl:4   let sign = select(-1.0, 1.0, i == 6);  // [bold]  // sign = 1.0",
        "neg.wgsl:5 > y[i] = x[i] * sign;  // read x[1, 2]: 6.0; wrote y[1, 2]: 6.0",
    ]


def test_costs_stand_beside_the_source(trace):
    text = trace("--costs", "--lanes", "16")[1]
    assert "      100%                        50%  neg.wgsl:5      y[i] = x[i] * sign;\n" in text
    assert "1. neg.wgsl:4 runs with 8 of 16 lanes active" in text
    assert "This is a model" in text


@pytest.mark.parametrize(
    ("words", "shader", "message"),
    [
        (["--element", "x[0,0]"], SHADER, "'x' is no output or scratch of this kernel"),
        (["--invocation", "8"], SHADER, "there is no invocation 8 in a workgroup of 8"),
        ([], SHADER.replace("* sign", "* sgn"), "neg.wgsl:5: there is no constant sgn"),
    ],
)
def test_what_cannot_be_traced_gets_a_message(trace, words, shader, message):
    status, text = trace(*words, shader=shader)
    assert (status, message in text) == (2, True), text


def test_it_opens_no_function_of_the_engine_and_finds_the_pass_that_wrote(capsys):
    words = ["--op", "ReduceSum", "--shape", "x=3000", "--element", "partials[1]"]
    assert invoke(["trace", str(BENCHMARKS.parent / "examples/plain-shaders/sum.wgsl"), *words]) == 0
    assert "This is invocation 0 of workgroup 1 in pass 1" in capsys.readouterr().out
    assert invoke(["trace", "RMSNormalization/test/f32-2x3x10", "--element", "y[1,2,4]"]) == 0
    text = capsys.readouterr().out
    [write] = [line for line in text.splitlines() if "wrote y[1, 2, 4]" in line]
    assert ("store_y" in write, " > " in write, "in store_y" in text) == (True, True, False)


@pytest.mark.parametrize("kernel", ["stride", "padding", "divergence"])
def test_the_model_ranks_each_pair_of_the_benchmark(kernel):
    measure = runpy.run_path(str(BENCHMARKS / "cost_model.py"))["measure"]
    _, [(_, good, _), (_, bad, _)] = measure(kernel, 64, "simulator")
    assert bad > 1.5 * good
