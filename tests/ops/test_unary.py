import math

import numpy as np
import pytest

from edgeconv.interpreter._native import isa_names
from tests.support.models import fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check, run

RELUS = ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU"]
EXACT = [*RELUS, "ABS", "NEG", "SIGN", "SQUARE", "SQRT", "RSQRT", "FLOOR", "CEIL", "ROUND"]
INEXACT = ["EXP", "LOG", "SIN", "COS", "LOGISTIC", "TANH", "ELU", "GELU", "HARD_SWISH"]
QUANTIZED_TYPES = {
    "int8": [
        *RELUS,
        "ABS",
        "SQRT",
        "RSQRT",
        "EXP",
        "LOG",
        "LOGISTIC",
        "TANH",
        "ELU",
        "GELU",
        "HARD_SWISH",
        "NEG",
    ],
    "uint8": [*RELUS, "LOGISTIC", "TANH", "GELU", "HARD_SWISH"],
    "int16": [
        "RELU",
        "RELU6",
        "LEAKY_RELU",
        "ABS",
        "SQRT",
        "RSQRT",
        "EXP",
        "LOG",
        "LOGISTIC",
        "TANH",
        "GELU",
        "NEG",
    ],
}


def options_for(pick, name):
    if name == "LEAKY_RELU":
        return {"alpha": pick.choice([0.01, 0.2, -0.5, 1.7])}
    return {"approximate": pick.bool()} if name == "GELU" else {}


@property_test(*EXACT, *INEXACT, examples=5)
def test_float(pick, name):
    x = pick.array(pick.shape(empty=True), "float32", -8, 8)
    if pick.bool(0.3):
        x = np.round(x * 2) / np.float32(2)
    x = np.array(x)
    x.flat[:1] = 2.5  # the tolerance is a share of the range
    check(op(name, [fed(x)], **options_for(pick, name)), tolerance=0 if name in EXACT else 1e-6)


@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for dtype, names in QUANTIZED_TYPES.items() for name in names]
)
@property_test(examples=5)
def test_every_quantized_value(pick, name, dtype):
    limits, (scale, zero_point) = np.iinfo(dtype), pick.quantization(dtype)
    if dtype == "int16" and pick.bool(0.3):
        scale = 2.0 ** -pick.int(11, 13)
    values = np.arange(zero_point if "SQRT" in name else limits.min, limits.max + 1).astype(dtype)
    result = pick.out(dtype)
    if name == "LOGISTIC" or (name == "TANH" and dtype == "int16"):
        result = out(dtype, 2.0**-15) if dtype == "int16" else out(dtype, 1 / 256, limits.min)
    check(op(name, [fed(values, scale, zero_point)], result, **options_for(pick, name)))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("ABS", "int32"), ("ABS", "int16"), ("NEG", "int32"), ("NEG", "int64"), ("SIGN", "int32"),
     ("SIGN", "float64"), ("TANH", "float16"), ("LOGISTIC", "float16")],
)  # fmt: skip
@property_test(examples=3)
def test_other_types(pick, name, dtype):
    check(op(name, [fed(pick.array(pick.shape(), dtype))]), tolerance=1e-3)


@property_test("LOGICAL_NOT", examples=5)
def test_logical_not(pick):
    check(op("LOGICAL_NOT", [pick.tensor(pick.shape(), "bool")]))


@pytest.mark.parametrize(("dtype", "scale"), [("int8", 1 / 16), ("int16", 1 / 4096)])
@pytest.mark.parametrize(
    "name", ["SIN", "COS", "SQUARE", "FLOOR", "CEIL", "ROUND", "SIGN", "ELU", "HARD_SWISH"]
)
def test_quantized_functions_are_within_a_step_of_float(name, dtype, scale):
    """LiteRT refuses most of these."""
    limits = np.iinfo(dtype)
    values = np.arange(limits.min, limits.max + 1).astype(dtype)
    (real,) = check(op(name, [fed(values * np.float32(scale))]))
    (stored,) = run(op(name, [fed(values, scale)]))
    assert abs(stored - np.clip(real / scale, limits.min, limits.max)).max() <= 1


def wide_range():
    magnitudes = np.concatenate([np.geomspace(1e-37, 3e38, 3000), np.linspace(0, 110, 9000)])
    return np.concatenate([magnitudes, -magnitudes, [np.inf, -np.inf, np.nan]]).astype("float32")


@pytest.mark.parametrize("isa", isa_names())
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("EXP", np.exp),
        ("LOG", np.log),
        ("TANH", np.tanh),
        ("LOGISTIC", lambda x: 1 / (1 + np.exp(-x))),
        ("ELU", lambda x: np.where(x < 0, np.expm1(x), x)),
    ],
)
def test_relative_error_over_all_magnitudes(isa, name, function):
    x = wide_range()
    with np.errstate(all="ignore"):
        expected = function(x.astype("float64")).astype("float32")
    np.testing.assert_allclose(run(op(name, [fed(x)]), isa=isa)[0], expected, rtol=6e-7, atol=2e-38)


@pytest.mark.parametrize("isa", isa_names())
def test_gelu_error_over_all_magnitudes(isa):
    x = wide_range()[:-3]
    expected = [0.5 * value * math.erfc(-value / math.sqrt(2)) for value in x.tolist()]
    error = abs(run(op("GELU", [fed(x)]), isa=isa)[0] - np.array(expected))
    assert (error <= 3e-7 * abs(x)).all()


@pytest.mark.parametrize("isa", isa_names())
@pytest.mark.parametrize("name", ["SIN", "COS", "FLOOR", "CEIL", "ROUND"])
def test_absolute_error_over_all_magnitudes(isa, name):
    x = np.append(wide_range(), np.linspace(0, 9000, 9999, dtype="float32"))
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name.lower())(x.astype("float64"))
    np.testing.assert_allclose(run(op(name, [fed(x)]), isa=isa)[0], expected, rtol=0, atol=3e-7)


def test_bad_inputs_are_refused():
    assert_refused(op("EXP", [fed([1])]), "type INT32")
    assert_refused(op("TANH", [fed(np.ones(2, "int8"))]), "needs one positive scale")
    assert_refused(op("TANH", [fed(np.ones(2, "int16"), 0.01)]), "1/32768")
