import numpy as np
import pytest

from tests.support.models import fed, like, op
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check


def coordinates(pick, outer, dims, dtype="int32"):
    return np.stack([pick.array(outer, dtype, 0, dim - 1) for dim in dims], -1)


@property_test("SCATTER_ND", examples=24)
def test_scatter_nd(pick):
    shape, outer = pick.shape(1, 4), pick.shape(1, 2, limit=40)
    depth = pick.int(1, len(shape))
    dtype = pick.choice(["float32", "int8", "uint8", "int32", "int64", "bool"])
    updates = pick.tensor(outer + shape[depth:], dtype)
    indices = fed(coordinates(pick, outer, shape[:depth]))
    inputs = [indices, updates, pick.const_or_fed(shape)]
    check(op("SCATTER_ND", inputs, like(updates)), tolerance=0)


@property_test("SPARSE_TO_DENSE", examples=24)
def test_sparse_to_dense(pick):
    shape, count, index_type = pick.shape(1, 4), pick.size(17), pick.choice(["int32", "int64"])
    indices = coordinates(pick, [count], shape, index_type)
    if len(shape) == 1 and pick.bool():
        indices = indices[:, 0]
    dtype = pick.choice(["float32", "int8", "uint8", "int32", "int64"])
    values = pick.tensor(pick.choice([(), (count,)]), dtype)
    target = pick.const_or_fed(np.array(shape, index_type))
    check(
        op("SPARSE_TO_DENSE", [fed(indices), target, values, pick.like(values, ())], like(values))
    )


@property_test("SEGMENT_SUM")
def test_segment_sum(pick):
    x = pick.tensor(pick.shape(1, 4), pick.choice(["float32", "int32"]))
    steps = pick.array([x.shape[0] - 1], "int32", 0, 1)
    check(op("SEGMENT_SUM", [x, pick.const_or_fed(np.int32([0, *steps.cumsum()]))]), tolerance=0)


@property_test(*(f"UNSORTED_SEGMENT_{kind}" for kind in ["SUM", "PROD", "MAX", "MIN"]))
def test_unsorted_segments(pick, name):
    x, count = pick.tensor(pick.shape(1, 4), pick.choice(["float32", "int32"])), pick.size(9)
    ids = pick.array(x.shape[: pick.int(1, len(x.shape))], "int32", -1, count - 1)
    check(op(name, [x, pick.const_or_fed(ids), pick.const_or_fed(count)]), tolerance=0)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("SCATTER_ND", [fed([[3]]), [1], [3]]), "index 3 is outside"),
        (op("SCATTER_ND", [fed([[0]]), [1, 2], [3]]), r"must be \[1\]"),
        (op("SCATTER_ND", [fed([[0, 0]]), [1], [3]]), "do not fit"),
        (op("SPARSE_TO_DENSE", [fed([-1]), [3], 1, 0]), "index -1 is outside"),
        (op("SPARSE_TO_DENSE", [fed([0, 1]), [3], [1], 0]), "1 values for 2 indices"),
        (op("SEGMENT_SUM", [[1, 2], fed([1, 0])]), "out of order"),
        (op("UNSORTED_SEGMENT_SUM", [[1, 2], fed([0, 2]), 2]), "outside 2 segments"),
        (op("UNSORTED_SEGMENT_MAX", [[1, 2], fed([0]), 2]), "do not fit"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
