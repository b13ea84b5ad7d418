import math

import numpy as np
import pytest

from tests.support.models import const, fed, op, out
from tests.support.properties import COMMON_TYPES, property_test
from tests.support.reference import assert_refused, check


def any_tensor(pick, min_rank=0, max_rank=5):
    return pick.tensor(pick.shape(min_rank, max_rank, empty=True), pick.choice(COMMON_TYPES))


@property_test("RESHAPE", examples=24)
def test_reshape(pick):
    x = any_tensor(pick)
    dims = pick.rng.permutation([*x.shape, 1]).tolist()
    cut = pick.int(1, len(dims))
    dims = [math.prod(dims[:cut]), *dims[cut:]]
    if x.value.size and pick.bool():
        dims[pick.int(0, len(dims) - 1)] = -1
    if x.value.size and pick.bool(0.3):
        check(op("RESHAPE", [x], new_shape=dims))
    else:
        check(op("RESHAPE", [x, pick.const_or_fed(dims)]))


@property_test("SQUEEZE", "EXPAND_DIMS")
def test_unit_axes(pick, name):
    x = any_tensor(pick)
    axis = pick.int(-len(x.shape) - 1, len(x.shape))
    if name == "EXPAND_DIMS":
        check(op(name, [x, pick.const_or_fed(pick.choice([axis, [axis]]))]))
    else:
        x = pick.like(x, np.expand_dims(x.value, axis).shape)
        check(op(name, [x], squeeze_dims=pick.choice([[], [axis]])))


@property_test("SHAPE", "RANK")
def test_shape_and_rank(pick):
    x, dtype = any_tensor(pick), pick.choice(["int32", "int64"])
    check([op("SHAPE", [x], out(dtype), out_type=dtype), op("RANK", [x], out("int32"))])


@property_test("BITCAST", examples=24)
def test_bitcast(pick):
    types = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "int64"]
    source, target = np.dtype(pick.choice(types)), np.dtype(pick.choice(types))
    last = (target.itemsize // source.itemsize,) if target.itemsize > source.itemsize else ()
    check(op("BITCAST", [fed(pick.array(pick.shape() + last, source))], out(target)), tolerance=0)


@property_test("BROADCAST_ARGS")
def test_broadcast_args(pick):
    shape, dtype = pick.shape(1, 6), pick.choice(["int32", "int64"])
    parts = [[pick.choice([1, d]) for d in shape[pick.int(0, len(shape) - 1) :]] for _ in "ab"]
    check(op("BROADCAST_ARGS", [fed(np.array(part, dtype)) for part in parts]))


X = fed(np.zeros((2, 3), "float32"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("RESHAPE", [X, [4, -1]]), r"cannot reshape \[2, 3\]"),
        (op("RESHAPE", [X, [-1, -1]]), "more than one -1"),
        (op("RESHAPE", [X, [-2, -3]]), "would have the shape"),
        (op("RESHAPE", [X, [1] * 8 + [6]]), "limit of 8"),
        (op("SQUEEZE", [X], squeeze_dims=[1]), "is not 1"),
        (op("EXPAND_DIMS", [X, 3]), "axis 3 is outside"),
        (op("BITCAST", [X], out("int64")), "must be 2"),
        (op("BROADCAST_ARGS", [fed([2]), const([3])]), "do not broadcast"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
