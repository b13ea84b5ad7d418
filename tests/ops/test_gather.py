import numpy as np
import pytest

from tests.support.models import const, fed, like, op, out
from tests.support.properties import COMMON_TYPES, Picker, property_test
from tests.support.reference import assert_refused, check

INDEX_TYPES = ("int16", "int32", "int64")


@property_test("GATHER", examples=48)
def test_gather(pick):
    x = pick.tensor(pick.shape(1, 4), pick.choice(COMMON_TYPES))
    axis = pick.int(0, len(x.shape) - 1)
    batch = pick.choice([0, pick.int(0, axis)])
    shape = x.shape[:batch] + pick.shape(0, 2, empty=True, limit=40)
    indices = pick.const_or_fed(pick.array(shape, pick.choice(INDEX_TYPES), 0, x.shape[axis] - 1))
    check(op("GATHER", [x, indices], axis=axis - pick.choice([0, len(x.shape)]), batch_dims=batch))


def test_large_batched_gather():
    pick = Picker(0)
    x, indices = pick.tensor((3, 37, 101)), fed(pick.array((3, 401), "int32", 0, 100))
    check(op("GATHER", [x, indices], axis=2, batch_dims=1))


@property_test("GATHER_ND", examples=24)
def test_gather_nd(pick):
    x = pick.tensor(pick.shape(1, 5), pick.choice(COMMON_TYPES))
    outer, dtype = pick.shape(0, 2, limit=40), pick.choice(INDEX_TYPES)
    axes = [pick.array(outer, dtype, 0, dim - 1) for dim in x.shape[: pick.int(1, len(x.shape))]]
    check(op("GATHER_ND", [x, pick.const_or_fed(np.stack(axes, -1))]))


@property_test("EMBEDDING_LOOKUP", examples=24)
def test_embedding_lookup(pick):
    shape = pick.shape(2, 4)
    indices = fed(pick.array([pick.size()], "int32", 0, shape[0] - 1))
    if pick.bool():
        table = pick.tensor(shape, pick.choice(["float32", "int8"]))
        table.zero_point = 0
        check(op("EMBEDDING_LOOKUP", [indices, table], like(table)))
    else:
        scales = pick.array([pick.choice([1, shape[0]])], "float32", 0.01, 0.1)
        table = const(pick.array(shape, "int8"), scales)
        check(op("EMBEDDING_LOOKUP", [indices, table], out("float32")), tolerance=0)


X = fed(np.zeros((2, 3), "float32"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("GATHER", [X, fed([2])]), "index 2 is outside"),
        (op("GATHER", [X, fed([-1])]), "index -1 is outside"),
        (op("GATHER", [X, fed(np.int64([2**32]))]), "index 4294967296 is outside"),
        (op("GATHER", [X, [[0]]], axis=1, batch_dims=1), "batch dimensions"),
        (op("GATHER_ND", [X, fed([[0, 3]])]), "index 3 is outside axis 1"),
        (op("GATHER_ND", [X, [[0, 0, 0]]]), "has rank 2"),
        (op("EMBEDDING_LOOKUP", [fed([5]), X], like(X)), "index 5 is outside"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
