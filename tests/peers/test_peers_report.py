"""The verdicts, table and chart of benchmarks/peers.py. Measuring needs a GPU, and is not tested."""

import importlib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

M = 2**20
ON_DAWN = {"dtype": "float16", "dawn": True}
CONVOLUTION = {"inputs": [[8, 128, 56, 56], [128, 128, 3, 3]]}
ONE_ROW = {"dtype": "float16", "inputs": [[1, 4096]]}
DECODE = {"dtype": "float16", "inputs": [[1, 1, 4096], *[[1, 1, 1024]] * 2, *[[1, 8, 4096, 128]] * 2]}


@pytest.fixture
def report(monkeypatch, tmp_path):
    """Saves records, and reports on them through the command."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    peers, saved = importlib.import_module("peers"), importlib.import_module("peers_record")

    def record(number, op, family, shape, time_us, attrs=None, torch=100.0, ort=100.0, other=()):
        plain = {"dtype": "float32", "inputs": [shape] * (2 if family == "matmul" else 1), "output": shape}
        return saved.Record(
            **plain | dict(other),
            id=str(number),
            op=op,
            family=family,
            attrs=attrs or {},
            status="pass" if time_us else "fail",
            time_us=time_us,
            copy_us=10.0,
            torch=saved.Measured(torch),
            onnxruntime=saved.Measured(ort, "" if ort else "no WebGPU kernel"),
        )

    def run(*rows):
        records = [record(number, *row) for number, row in enumerate(rows)]
        saved.save(saved.Run("A <GPU>", "1", "2", "3", 2.5, records), tmp_path / "run.json")
        flags = {"--load": "run.json", "--svg": "run.svg", "--markdown": "run.md"}
        arguments = [f"{flag}={tmp_path / name}" for flag, name in flags.items()]
        status = CliRunner().invoke(peers.main, arguments, catch_exceptions=False).exit_code
        texts = [node.text for node in ElementTree.parse(tmp_path / "run.svg").findall(".//{*}text")]
        return status, (tmp_path / "run.md").read_text(), texts

    return run


@pytest.mark.parametrize(
    ("row", "verdict", "status"),
    [
        (("Tanh", "unary", [M], 10.7), "0.93: met", 0),
        (("Tanh", "unary", [8 * M], 10.7), "0.95: MISSED, 0.935", 1),
        (("Tanh", "unary", [M], None), "0.93: MISSED", 1),
        (("CumSum", "scan", [4096, 4096], 11.5, {"axis": -1}), "0.85: met", 0),
        (("CumSum", "scan", [4096, 4096], 11.5, {"axis": 0}), "0.90: MISSED", 1),
        (("ReduceSum", "reduction", [4096, 4096], 13.0, {"axes": []}), "0.80: MISSED", 1),
        (("ConstantOfShape", "fill", [16 * M], 11.0, {}, 10.0), "0.93 of PyTorch: MISSED, 0.909", 1),
        (("MatMul", "matmul", [2048, 2048], 50.0), "1.30 of ONNX Runtime: met, 2.000", 0),
        (
            ("MatMul", "matmul", [4096, 4096], 50.0, {}, 19.0, 100.0, ON_DAWN),
            "0.40 of PyTorch: MISSED, 0.380",
            1,
        ),
        (("MatMulNBits", "quantised_matmul", [1, 14336], 12.5, {}, None, 100.0, ONE_ROW), "0.85: MISSED", 1),
        (("MatMulNBits", "quantised_matmul", [1, 4096], 12.5, {}, None, 100.0, ONE_ROW), "0.70: met", 0),
        (("GroupQueryAttention", "attention", [1, 1, 4096], 20.0, {}, 9.0, 50.0, DECODE), "0.60: MISSED", 1),
        (
            ("Conv", "convolution", [1], 80.0, {}, 100.0, 100.0, CONVOLUTION),
            "1.50 of ONNX Runtime: MISSED",
            1,
        ),
        (("Conv", "convolution", [1], 50.0, {}, 40.0, 100.0, CONVOLUTION), "0.85 of PyTorch: MISSED", 1),
        (("Slice", "movement", [4095, 4095], 11.0), "0.90: met", 0),
    ],
)
def test_each_case_is_judged_by_its_target(report, row, verdict, status):
    got, table, _ = report(row)
    assert verdict in table
    assert got == status


def test_an_odd_size_is_judged_by_its_aligned_twin(report):
    _, table, _ = report(("Tanh", "unary", [M], 9.0), ("Tanh", "unary", [M - 1], 10.0))
    assert "0.95 of aligned size: MISSED, 0.900" in table


def test_a_half_convolution_is_judged_by_its_float32_twin(report):
    row = "Conv", "convolution", [1]
    _, table, _ = report(
        (*row, 50.0, {}, 99.0, 99.0, CONVOLUTION), (*row, 20.0, {}, 9.0, 99.0, CONVOLUTION | ON_DAWN)
    )
    assert "3.00 of our float32: MISSED, 2.500" in table


def test_losses_are_published(report):
    status, table, _ = report(("Softmax", "softmax", [3, 5], 12.0, {"axis": 1}, 8.0, 10.0))
    assert "PyTorch by 50.0%, ONNX Runtime by 20.0%" in table
    assert status == 1


def test_a_peer_that_did_not_run_is_no_win(report):
    _, table, chart = report(("Tanh", "unary", [M], 10.0, {}, 12.0, None))
    assert "(1) no WebGPU kernel" in table
    assert "Slower than ONNX Runtime: 0 of 0." in table
    assert "no WebGPU kernel" in chart


def test_the_chart_shows_the_worst_case_of_a_target(report):
    _, _, chart = report(("Abs", "unary", [M], 10.0), ("Tan", "unary", [M], 10.5))
    assert [text.split()[0] for text in chart if "f32" in text] == ["Tan"]
    assert any(text.startswith("A <GPU>") for text in chart)
