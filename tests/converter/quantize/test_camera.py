"""Models that take raw pixel bytes."""

import numpy as np
import pytest

from tests.support.quantizing import conv, normal, operator_types, quantize, run_litert, sqnr
from tests.support.reference import check_model, litert_interpreter

MEAN, STD = np.float32([200.3, 116.28, 30.53]), np.float32([58.4, 57.1, 40.0])
PIXELS = list(np.random.default_rng(0).integers(0, 256, (4, 1, 8, 9, 3), np.uint8))
STEMS = {
    "same": lambda b, x: conv(b, x, 8),
    "strided": lambda b, x: conv(b, x, 8, stride_h=2, stride_w=2),
    "valid": lambda b, x: conv(b, x, 8, padding="VALID"),
    "padded": lambda b, x: conv(
        b, b.op("PAD", x, [[0, 0], [3, 3], [3, 0], [0, 0]]), 8, 7, padding="VALID"
    ),
    "depthwise": lambda b, x: b.op(
        "DEPTHWISE_CONV_2D", x, normal(1, 3, 3, 6), normal(6), padding="SAME"
    ),
    "two readers": lambda b, x: b.op("ADD", conv(b, x, 3), x),
}


def camera_ready(stem, mode, shape=(1, 8, 9, 3), mean=MEAN):
    samples = [(pixels - mean) / STD for pixels in PIXELS]
    options = {"io_type": "uint8", "mean": mean.tolist(), "std": STD.tolist()}
    result = quantize(STEMS[stem], mode, shape=shape, samples=samples, **options)
    assert result.report.raw_pixels
    [actual] = run_litert(result.content, PIXELS)
    if actual.dtype == np.uint8:
        scale, zero = litert_interpreter(result.content).get_output_details()[0]["quantization"]
        actual = (actual.astype(float) - zero) * scale
    check_model(result.content, PIXELS[:1])
    return result, sqnr(run_litert(result.source, samples)[0], actual)


@pytest.mark.parametrize("shape", [(1, 8, 9, 3), (None, 8, 9, 3), (1, None, None, 3)])
@pytest.mark.parametrize("stem", STEMS)
@pytest.mark.parametrize(("mode", "least"), [(None, 100), ("int8", 33)])
def test_borders_hold_each_channels_mean(stem, shape, mode, least):
    assert camera_ready(stem, mode, shape)[1] > least


@pytest.mark.parametrize("mode", ["int16", "dynamic", "float16"])
def test_other_modes(mode):
    assert camera_ready("same", mode)[1] > 33


def test_normalization_costs_no_arithmetic():
    result, decibels = camera_ready("same", "int8", mean=np.float32([127.5]))
    names = [name for name, _ in operator_types(result.content)]
    assert names == ["QUANTIZE", "PADV2", "CONV_2D", "QUANTIZE"]
    assert decibels > 33
