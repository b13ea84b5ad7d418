"""Ranges learnt in training, and operators that must stay in int8."""

import numpy as np
import pytest
import tensorflow as tf

import edgeconv
from edgeconv.format.reader import read_model
from edgeconv.interpreter import Interpreter
from tests.support.reference import invoke, litert_interpreter
from tests.support.tensorflow_programs import check, floats, trace

quantization = tf.quantization
IMAGE = floats(1, 8, 10, 3, low=0, high=1)
PHOTOS = floats(32, *IMAGE.shape, low=0, high=1)


def run_in_both(content, *feeds):
    """Our first output, which LiteRT's reference kernels must give too."""
    ours = invoke(Interpreter(model_content=content), feeds)[0]
    np.testing.assert_array_equal(ours, invoke(litert_interpreter(content), feeds)[0])
    invoke(litert_interpreter(content, "AUTO"), feeds)
    return ours


def float_operators(content):
    """The operators that read or write float32, apart from those that convert."""
    return [
        node.op
        for node in read_model(content).nodes()
        if node.op not in ("QUANTIZE", "DEQUANTIZE")
        if any(x.dtype == np.float32 for x in (*node.operands, *node.outputs))
    ]


@pytest.mark.parametrize("bits", [4, 8, 16])
@pytest.mark.parametrize("narrow", [False, True])
def test_fake_quant_nudges_its_range(bits, narrow):
    def program(x):
        ranges = [(-1.0, 1.3), (0.2, 1.5), (-1.7, -0.1)]
        low, high = map(tf.constant, zip(*ranges, strict=True))
        per_channel = quantization.fake_quant_with_min_max_vars_per_channel
        return [
            *(quantization.fake_quant_with_min_max_args(x, *r, bits, narrow) for r in ranges),
            quantization.fake_quant_with_min_max_vars(x, 0.0, 0.0, bits, narrow),
            per_channel(x, low, high, bits, narrow),
            x + per_channel(floats(20, 3, seed=1), low, high, bits, narrow),
        ]

    check(program, floats(20, 3))


def activations(x, low, high):
    return quantization.fake_quant_with_min_max_vars(x, low, high)


def weights(*shape, per_channel):
    values = floats(*shape) / 4
    limit = np.abs(values).reshape(-1, shape[-1]).max(0 if per_channel else None)
    suffix = "_per_channel" * per_channel
    fake_quant = getattr(quantization, f"fake_quant_with_min_max_vars{suffix}")
    return fake_quant(values, -limit, limit, narrow_range=True)


@pytest.mark.parametrize("per_channel", [False, True])
def test_learnt_ranges_become_int8_scales(per_channel):
    def program(x):
        x = tf.nn.conv2d(
            activations(x, 0, 1), weights(3, 3, 3, 4, per_channel=per_channel), 2, "SAME"
        )
        x = tf.nn.batch_normalization(x, floats(4), floats(4, low=1), None, floats(4, seed=1), 0.01)
        x = activations(tf.nn.relu6(x), 0, 5.1)
        x = tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 1, per_channel=False), [1] * 4, "SAME")
        x = tf.reshape(activations(x + floats(4), -6, 6), [1, -1])
        return activations(x @ weights(80, 5, per_channel=per_channel) + floats(5), -20, 31)

    function = trace(program, IMAGE)
    content = edgeconv.convert(function)
    assert float_operators(content) == []
    scales = {n.op: n.output.quantization for n in read_model(content).nodes()}
    assert scales["CONV_2D"].scale == pytest.approx(5.1 / 255)
    assert scales["FULLY_CONNECTED"].scale == pytest.approx(51 / 255)
    assert scales["FULLY_CONNECTED"].zero_point == 100 - 128
    np.testing.assert_allclose(
        run_in_both(content, IMAGE), function(tf.constant(IMAGE)), atol=1.01 * 51 / 255
    )


def test_off_centre_weights_become_symmetric_when_quantizing():
    """TensorFlow 1 trained weights for uint8 kernels."""
    kernel = floats(3, 3, 3, 4, low=-0.2, high=0.6)

    def program(x):
        learnt = quantization.fake_quant_with_min_max_vars(kernel, -0.2, 0.6, narrow_range=True)
        return activations(tf.nn.conv2d(activations(x, 0, 1), learnt, 1, "SAME"), 0, 5.1)

    function = trace(program, IMAGE)
    content = edgeconv.convert(function, quantize="int8", calibration=[{"x0": IMAGE}])
    nodes = list(read_model(content).nodes())
    assert [node.op for node in nodes] == ["QUANTIZE", "CONV_2D", "DEQUANTIZE"]
    assert nodes[1].output.quantization.scale == pytest.approx(5.1 / 255)
    expected = function(tf.constant(IMAGE))
    np.testing.assert_allclose(run_in_both(content, IMAGE), expected, atol=1.01 * 5.1 / 255)


GEOMETRY = {
    "crop": lambda x: tf.image.central_crop(tf.image.crop_to_bounding_box(x, 1, 2, 6, 7), 0.7),
    "pad": lambda x: tf.image.resize_with_crop_or_pad(
        tf.image.pad_to_bounding_box(x, 1, 2, 9, 13), 12, 6
    ),
    "flips": lambda x: tf.image.flip_up_down(tf.image.flip_left_right(x)),
    "rotation": tf.image.rot90,
    **{
        method: lambda x, method=method: tf.image.resize(x, (5, 16), method)
        for method in ("bilinear", "nearest", "bicubic", "area")
    },
}


@pytest.mark.parametrize("name", GEOMETRY)
def test_geometry_stays_in_int8(name):
    function = trace(GEOMETRY[name], IMAGE)
    content = edgeconv.convert(function, quantize="int8", calibration=[{"x0": x} for x in PHOTOS])
    assert float_operators(content) == []
    np.testing.assert_allclose(
        run_in_both(content, IMAGE), function(tf.constant(IMAGE)), atol=4 / 255
    )


def test_rotation_by_a_run_time_count_stays_in_int8():
    function = trace(tf.image.rot90, IMAGE, np.int32(1))
    samples = [{"x0": x, "x1": np.int32(1)} for x in PHOTOS]
    content = edgeconv.convert(function, quantize="int8", calibration=samples)
    assert float_operators(content) == []
    for k in range(-1, 5):
        turned = run_in_both(content, IMAGE, np.array(k, np.int32))
        np.testing.assert_allclose(turned, np.rot90(IMAGE, k, (1, 2)), atol=1 / 255)
