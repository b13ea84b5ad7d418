import itertools

import numpy as np
import pytest

from tests.support.models import fed, op, out
from tests.support.properties import QUANTIZED, property_test
from tests.support.reference import assert_refused, check

CAST_TYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
]


@pytest.mark.parametrize("source", CAST_TYPES)
@property_test("CAST", examples=2)
def test_cast(pick, source):
    for target in CAST_TYPES:
        bounds = (0 if target[0] == "u" else -120, 120) if source[0] in "fc" else ()
        check(
            op("CAST", [fed(pick.array(pick.shape(), source, *bounds))], out(target)), tolerance=0
        )


@pytest.mark.parametrize("target", ["uint8", "int8", "int16", "uint32", "int32", "int64"])
def test_floats_saturate(target):
    check(
        op(
            "CAST",
            [fed(np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 300.7, -3.7]))],
            out(target),
        )
    )


@pytest.mark.parametrize("name", ["CAST", "DEQUANTIZE"])
def test_every_float16_widens(name):
    x = np.arange(65536, dtype="uint16").view("float16")
    check(op(name, [fed(x)], out("float32")), expected=x.astype("float32"), tolerance=0)


def test_float16_rounds_ties_to_even():
    halves = np.arange(0x7C00, dtype="uint16").view("float16").astype("float32")
    ties = np.append((halves[1:] + halves[:-1]) / 2, np.float32([65520, np.inf, np.nan]))
    x = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    with np.errstate(over="ignore"):
        check(op("CAST", [fed(x)], out("float16")), expected=x.astype("float16"), tolerance=0)


@pytest.mark.parametrize("dtype", QUANTIZED)
@property_test("QUANTIZE")
def test_quantize(pick, dtype):
    result, shape = pick.out(dtype), pick.shape(empty=True)
    reach = 1.2 * np.iinfo(dtype).max
    ties = ((np.round(pick.array(shape, "float32", -reach, reach)) + 0.5) * result.scale).astype(
        "float32"
    )
    x = np.nextafter(ties, ties + pick.array(shape, "int8", -1, 1))
    check(op("QUANTIZE", [fed(x)], result))


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_quantize_saturates_and_takes_nan_as_zero(dtype):
    x, limits = np.float32([np.inf, 1e30, -1e30, -np.inf, np.nan] * 15), np.iinfo(dtype)
    expected = np.array([limits.max, limits.max, limits.min, limits.min, 5] * 15, dtype)
    check(op("QUANTIZE", [fed(x)], out(dtype, 0.1, 5)), expected=expected)


@pytest.mark.parametrize(
    ("source", "target"),
    [*itertools.product(["int8", "uint8"], repeat=2), ("int16", "int8"), ("int16", "int16"),
     ("int16", "int32"), ("int32", "int8"), ("int32", "int16")],
)  # fmt: skip
@property_test("QUANTIZE", examples=5)
def test_requantize(pick, source, target):
    shape = pick.shape()
    x = (
        pick.tensor(shape, source)
        if source != "int32"
        else fed(pick.array(shape, source, -99999, 99999), 1e-4)
    )
    check(op("QUANTIZE", [x], out("int32", 1e-5) if target == "int32" else pick.out(target)))


def test_uint8_to_int8_at_one_scale():
    check(op("QUANTIZE", [fed(np.arange(256).astype("uint8"), 0.1, 130)], out("int8", 0.1, 2)))


@pytest.mark.parametrize("dtype", [*QUANTIZED, "float16"])
@property_test("DEQUANTIZE", examples=6)
def test_dequantize(pick, dtype):
    check(
        op("DEQUANTIZE", [pick.tensor(pick.shape(empty=True), dtype)], out("float32")), tolerance=0
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@property_test("QUANTIZE", "DEQUANTIZE", examples=6)
def test_a_scale_for_each_channel(pick, name, dtype):
    shape = pick.shape(1)
    axis = pick.int(0, len(shape) - 1)
    scales, zero_points = zip(*(pick.quantization(dtype) for _ in range(shape[axis])), strict=True)
    if name == "QUANTIZE":
        check(op(name, [pick.tensor(shape)], out(dtype, scales, zero_points, shape, axis=axis)))
    else:
        check(
            op(name, [fed(pick.array(shape, dtype), scales, zero_points, axis)], out("float32")),
            tolerance=0,
        )


@property_test("FAKE_QUANT")
def test_fake_quant(pick):
    low = pick.rng.uniform(-4, 0)
    options = {"min": low, "max": pick.rng.uniform(0.1, 4), "num_bits": pick.choice([4, 8, 16])}
    check(op("FAKE_QUANT", [pick.tensor(pick.shape())], **options), tolerance=0)


def test_missing_scales_are_refused():
    assert_refused(op("QUANTIZE", [fed([1.0])], out("int8")), "needs one positive scale")
    assert_refused(op("DEQUANTIZE", [fed(np.ones(1, "int8"))], out("float32")), "has no scale")
