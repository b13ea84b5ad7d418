"""A TensorFlow stack, quantized by the converter, against TVM."""

import numpy as np
import pytest
import tensorflow as tf

import edgeconv
from edgeconv.format.reader import read_model
from edgeconv.interpreter import Interpreter
from edgeconv.parity import assert_parity
from tests.support.reference import invoke
from tests.support.tensorflow_programs import floats, trace

SHAPES = [(5,), (2, 3), (2, 3, 4), (1, 3, 2, 4)]
CASES = [(shape, axis) for shape in SHAPES for axis in range(-len(shape) - 1, len(shape) + 1)]


@pytest.mark.parametrize(("shape", "axis"), CASES, ids=str)
def test_quantized_pack_matches_tvm(shape, axis):
    parts = [floats(*shape, seed=seed) * (1 + seed) + seed for seed in range(3)]
    function = trace(lambda *inputs: tf.stack(inputs, axis), *parts)
    samples = [{f"x{index}": part for index, part in enumerate(parts)}] * 2
    content = edgeconv.convert(function, quantize="int8", calibration=samples, io_type="int8")
    graph = read_model(content).main
    assert [(node.op, node.output.dtype) for node in graph] == [("PACK", np.int8)]

    grid = graph.outputs[0].quantization
    feeds = [np.rint(part / grid.scale + grid.zero_point).astype(np.int8) for part in parts]
    (ours,) = invoke(Interpreter(model_content=content), feeds)
    assert assert_parity(content, feeds, against="tvm").outputs[0].checks["tvm"].error == 0
    reals = (ours - grid.zero_point) * grid.scale
    np.testing.assert_allclose(reals, np.stack(parts, axis), rtol=0, atol=grid.scale[0] * 0.501)
