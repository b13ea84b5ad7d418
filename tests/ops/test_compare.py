import numpy as np
import pytest

from tests.support.models import fed, like, op, out
from tests.support.properties import QUANTIZED, property_test
from tests.support.reference import assert_refused, check

COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]


def thinned(pick, shape):
    dims = [1 if pick.bool(0.3) else dim for dim in shape]
    return tuple(dims[pick.int(0, len(dims)) * pick.bool() :])


def values(pick, shape, dtype):
    """Few enough that some are equal."""
    return pick.array(shape, "int32", 0, 4).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@property_test(*COMPARISONS, examples=5)
def test_comparison(pick, name, dtype):
    shape = pick.shape()
    a, b = (values(pick, thinned(pick, shape), dtype) for _ in range(2))
    if dtype == "float32":
        a = np.where(a == 4, np.float32("nan"), a)
    check(op(name, [fed(a), pick.const_or_fed(b)], out("bool")))


@pytest.mark.parametrize("dtype", QUANTIZED)
@property_test(*COMPARISONS, examples=5)
def test_quantized_comparison(pick, name, dtype):
    shape = pick.shape(1)
    b = pick.const_or_fed(pick.array(thinned(pick, shape), dtype), *pick.quantization(dtype))
    check(op(name, [pick.tensor(shape, dtype), b], out("bool")))


@property_test("EQUAL", "NOT_EQUAL", examples=4)
def test_equality_of_bools(pick, name):
    shape = pick.shape()
    check(
        op(
            name,
            [pick.tensor(shape, "bool"), pick.tensor(thinned(pick, shape), "bool")],
            out("bool"),
        )
    )


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16", "int64", "bool"])
@property_test("SELECT", "SELECT_V2", examples=8)
def test_select(pick, name, dtype):
    shape = pick.shape(0, 5)
    shapes = [pick.choice([shape, shape[:1], ()]), shape, shape]
    if name == "SELECT_V2":
        shapes = [thinned(pick, shape) for _ in range(3)]
    a = pick.tensor(shapes[1], dtype)
    check(
        op(name, [pick.tensor(shapes[0], "bool"), a, pick.like(a, shapes[2])], like(a)), tolerance=0
    )


def test_a_condition_must_be_bool():
    assert_refused(op("SELECT_V2", [fed([1]), [1], [2]]), "type INT32")
