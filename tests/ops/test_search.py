import numpy as np
import pytest

from tests.support.models import fed, like, op, out
from tests.support.properties import Picker, property_test
from tests.support.reference import assert_refused, check

TYPES = ("float32", "int8", "uint8", "int16", "int32", "int64")


def with_repeats(pick, shape, dtype):
    x = pick.tensor(shape, dtype)
    pool = pick.array([pick.choice([3, 20, 1000])], dtype)
    x.value = np.asarray(pick.rng.choice(pool, shape))
    return x


@property_test("WHERE", examples=24)
def test_where(pick):
    dtype = pick.choice(["bool", "float32", "int8", "uint8", "int32", "uint32", "int64"])
    shape = pick.shape(1, 5, empty=True)
    runs = [pick.array(shape, dtype) * (pick.rng.random(shape) < p) for p in (0.3, 0, 0.9)]
    check(op("WHERE", [fed(runs[0])], out("int64")), then=[[run] for run in runs[1:]])


@property_test("TOPK_V2", examples=36)
def test_top_k(pick):
    x = with_repeats(pick, pick.shape(1, 4), pick.choice(TYPES))
    k = np.array(pick.int(1, x.shape[-1]), pick.choice(["int32", "int16"]))
    indices = out(pick.choice(["int32", "int16"]))
    check(op("TOPK_V2", [x, pick.const_or_fed(k)], [like(x), indices]), tolerance=0)


def test_top_k_of_many_long_rows():
    x = with_repeats(Picker(1), (37, 1001), "float32")
    x.value[0] = [0.0, -0.0] * 500 + [-np.inf]
    check(op("TOPK_V2", [x, 40], [like(x), out("int32")]), tolerance=0)


@property_test("UNIQUE", examples=24)
def test_unique(pick):
    x = with_repeats(pick, (pick.int(1, 300),), pick.choice(TYPES))
    index_type = pick.choice(["int32", "int64"])
    check(op("UNIQUE", [x], [like(x), out(index_type)], idx_out_type=index_type), tolerance=0)


@property_test("BUCKETIZE")
def test_bucketize(pick):
    x = pick.array(pick.shape(), pick.choice(["float32", "float64", "int32", "int64"]), -9, 9)
    boundaries = sorted(pick.int(-16, 16) / 2 for _ in range(pick.size(17)))
    check(op("BUCKETIZE", [fed(x)], out("int32"), boundaries=boundaries))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("TOPK_V2", [[1, 2], fed(3)], [out("int32"), out("int32")]), "top 3 of 2"),
        (op("UNIQUE", [fed([[1]])], [out("int32"), out("int32")]), "has rank 2"),
        (op("BUCKETIZE", [fed([1])], boundaries=[1.0, 0.0]), "not sorted"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
