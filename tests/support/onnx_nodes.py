"""ONNX's single-node tests of the bundled ops."""

import functools
import importlib
import pkgutil
import warnings
from unittest import mock

from onnx.backend.test.case import node

_NAMES = """
ConstantOfShape Range Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu
HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Sigmoid Sign Sin
Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu Add Sub Mul Div Pow Mod PRelu Max Min Equal
Greater GreaterOrEqual Less LessOrEqual And Or Xor Where Clip CumProd CumSum SimplifiedLayerNormalization
RMSNormalization LayerNormalization Softmax LogSoftmax ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd
ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp ArgMax ArgMin Transpose MatMul Gemm
"""
OPS = tuple(_NAMES.split())


def op_of(test):
    return test.model.graph.node[0].op_type


def _import_generators(package):
    """Importing a module of the package generates its tests. Those of other ops are slow to make."""
    wanted = {op.lower() for op in OPS}
    for module in pkgutil.iter_modules(package.__path__):
        if module.name.replace("_", "").removesuffix("op") in wanted:
            importlib.import_module(f"{package.__name__}.{module.name}")


@functools.cache
def node_tests():
    with warnings.catch_warnings(), mock.patch.object(node, "import_recursive", _import_generators):
        warnings.simplefilter("ignore")
        tests = node.collect_testcases()
    return tuple(test for test in tests if len(test.model.graph.node) == 1 and op_of(test) in OPS)
