import numpy as np
import pytest

from tests.support.models import fed, op, out
from tests.support.properties import QUANTIZED, property_test
from tests.support.reference import assert_refused, check


def reduce(pick, name, x, result=None, **options):
    """Over neighbouring axes, or any, with repeats and negative ones."""
    rank = len(x.shape)
    first = pick.int(0, max(rank - 1, 0))
    axes = list(range(first, pick.int(first + 1, rank))) if rank else []
    if rank and pick.bool(0.3):
        axes = [pick.int(-rank, rank - 1) for _ in range(pick.int(0, 4))]
    axes = pick.const_or_fed(np.array(axes, "int32"))
    return check(op(name, [x, axes], result, keep_dims=pick.bool()), **options)


def any_shape(pick):
    return pick.choice(
        [pick.shape(0, 5), pick.shape(2, 4), (2, pick.int(130, 200), pick.int(250, 300))]
    )


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", *QUANTIZED])
@property_test("MEAN", "SUM")
def test_sum_and_mean(pick, name, dtype):
    bounds = {"int64": (-(2**40), 2**40), "float32": (-1, 4)}.get(dtype, ())
    x, result = pick.tensor(any_shape(pick), dtype, *bounds), pick.out(dtype)
    if name == "SUM" and result.scale:
        result.scale *= pick.choice([1, 16, 256])
    reduce(pick, name, x, result, tolerance=2e-5)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", *QUANTIZED])
@property_test("REDUCE_MAX", "REDUCE_MIN", examples=8)
def test_extremes(pick, name, dtype):
    reduce(pick, name, pick.tensor(any_shape(pick), dtype), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", "int8", "int16"])
@property_test("REDUCE_PROD")
def test_product(pick, dtype):
    x = pick.tensor(pick.shape(limit=30), dtype)
    if x.scale:
        x.scale = 1.5 / 2 ** np.iinfo(dtype).bits
    reduce(pick, "REDUCE_PROD", x, out(dtype, x.scale, x.zero_point), tolerance=1e-5)


@property_test("REDUCE_ANY", "REDUCE_ALL")
def test_logical(pick, name):
    rare = pick.rng.random(pick.shape()) < 0.1
    reduce(pick, name, fed(np.asarray(rare ^ (name == "REDUCE_ALL"))))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("name", ["SUM", "REDUCE_PROD", "MEAN"])
def test_an_empty_axis(name, dtype):
    check(op(name, [fed(np.zeros((2, 0, 3), dtype)), [1]]))


def test_an_axis_out_of_range_is_refused():
    assert_refused(op("SUM", [fed([[1.0]]), [2]]), "axis 2 is outside rank 2")
