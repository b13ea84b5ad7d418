import numpy as np
import pytest

from tests.support.models import fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check


def rows(pick, dtype):
    return pick.tensor(
        (*pick.shape(0, 3, limit=60), pick.choice([pick.size(), pick.size(), 300])), dtype
    )


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        ("float32", ("float32",)),
        ("int8", ("int8", 1 / 256, -128)),
        ("uint8", ("uint8", 1 / 256, 0)),
        ("int8", ("int16", 1 / 65536, -32768)),
        ("int16", ("int16", 1 / 32768, 0)),
    ],
)
@property_test("SOFTMAX")
def test_softmax(pick, dtype, result):
    beta = pick.choice([1.0, 1.0, 0.3, 5.0])
    check(op("SOFTMAX", [rows(pick, dtype)], out(*result), beta=beta), tolerance=2e-6)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@property_test("LOG_SOFTMAX")
def test_log_softmax(pick, dtype):
    quantization = () if dtype == "float32" else (1 / 16, np.iinfo(dtype).max)
    check(op("LOG_SOFTMAX", [rows(pick, dtype)], out(dtype, *quantization)), tolerance=2e-6)


@property_test("SOFTMAX", examples=8)
def test_int16_softmax_scales_beta_in_float64(pick):
    x = fed(pick.array((4000, 5), "int16"), pick.rng.uniform(3e-5, 3e-4))
    check(op("SOFTMAX", [x], out("int16", 1 / 32768), beta=pick.rng.uniform(0.3, 3)))


def test_masked_scores_get_exactly_zero():
    x = np.float32([[0, -np.inf, -3e38, -1e4, 0] * 4] * 3)
    check(op("SOFTMAX", [fed(x)], beta=1.0), tolerance=0)


def test_softmax_over_many_equal_classes():
    """LiteRT aborts once the sum of exps reaches 512. Each share rounds to 0."""
    x = fed(np.zeros((2, 5000), "int8"), 0.1)
    check(
        op("SOFTMAX", [x], out("int8", 1 / 256, -128), beta=1.0),
        expected=np.full((2, 5000), -128, "int8"),
    )


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@property_test("L2_NORMALIZATION")
def test_l2_normalization(pick, dtype):
    x = rows(pick, dtype)
    if pick.bool(0.2):
        x.value[...] = x.zero_point
    quantization = () if dtype == "float32" else (1 / 128, 128 * (dtype == "uint8"))
    check(op("L2_NORMALIZATION", [x], out(dtype, *quantization)), tolerance=2e-6)


@property_test("LOCAL_RESPONSE_NORMALIZATION")
def test_local_response_normalization(pick):
    """The reference kernel's window is one short of the definition, so the default one judges."""
    options = {
        "radius": pick.int(0, 6),
        "bias": 1.5,
        "alpha": 0.1,
        "beta": pick.choice([0.5, 0.75]),
    }
    check(
        op("LOCAL_RESPONSE_NORMALIZATION", [pick.tensor(pick.shape(4, 4))], **options),
        tolerance=2e-6,
        resolver="BUILTIN",
    )


def test_bad_inputs_are_refused():
    assert_refused(op("SOFTMAX", [fed(1.0)], beta=1.0), "has rank 0")
    assert_refused(op("SOFTMAX", [fed(np.ones(3, "int8"), 0.1)], beta=1.0), "scale of 1/256")
