import itertools

import numpy as np
import pytest

from tests.support.models import fed, op
from tests.support.properties import COMMON_TYPES, Picker, property_test
from tests.support.reference import assert_refused, check


@property_test("TRANSPOSE", examples=48)
def test_transpose(pick):
    x = pick.tensor(pick.shape(1, 6, empty=True, limit=20000), pick.choice(COMMON_TYPES))
    order = [axis - pick.choice([0, len(x.shape)]) for axis in pick.rng.permutation(len(x.shape))]
    check(op("TRANSPOSE", [x, pick.const_or_fed(order)]))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(2, 259, 263), (3, 211, 223), (211, 223, 4), (67, 45, 47)])
def test_large_transposes(shape, dtype):
    x = fed(Picker(0).array(shape, dtype))
    orders = list(itertools.permutations(range(3)))
    expected = [x.value.transpose(order) for order in orders]
    check([op("TRANSPOSE", [x, order]) for order in orders], expected=expected, tolerance=0)


@property_test("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", examples=24)
def test_space_and_depth(pick, name):
    block, (n, h, w, c) = pick.int(1, 4), pick.shape(4, 4)
    shape = (n, h * block, w * block, c) if name == "SPACE_TO_DEPTH" else (n, h, w, c * block**2)
    dtype = pick.choice(["float32", "int8", "uint8", "int32", "int64"])
    check(op(name, [pick.tensor(shape, dtype)], block_size=block))


@property_test("TILE", examples=24)
def test_tile(pick):
    x = pick.tensor(pick.shape(1, 4, empty=True, limit=300), pick.choice(COMMON_TYPES))
    times = [pick.choice([1, 1, 2, 3, 9]) for _ in x.shape]
    check(op("TILE", [x, pick.const_or_fed(np.array(times, pick.choice(["int32", "int64"])))]))


@property_test("BROADCAST_TO", examples=24)
def test_broadcast_to(pick):
    shape = pick.shape(1, 8, empty=True)
    small = [pick.choice([1, d]) for d in shape[pick.int(0, len(shape)) :]]
    target = pick.const_or_fed(np.array(shape, pick.choice(["int32", "int64"])))
    check(op("BROADCAST_TO", [pick.tensor(small, pick.choice(COMMON_TYPES)), target], version=2))


@property_test("REVERSE_SEQUENCE", examples=24)
def test_reverse_sequence(pick):
    x = pick.tensor(pick.shape(2, 5), pick.choice(["float32", "uint8", "int16", "int32", "int64"]))
    time, batch = pick.rng.permutation(len(x.shape))[:2].tolist()
    lengths = pick.array([x.shape[batch]], pick.choice(["int32", "int64"]), 0, x.shape[time])
    check(op("REVERSE_SEQUENCE", [x, fed(lengths)], seq_dim=time, batch_dim=batch))


X = fed(np.zeros((1, 2, 3, 4), "float32"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("TRANSPOSE", [X, [0, 1, 1, 2]]), "listed twice"),
        (op("TRANSPOSE", [X, [0, 1]]), "does not fit rank"),
        (op("SPACE_TO_DEPTH", [X], block_size=2), "does not divide"),
        (op("DEPTH_TO_SPACE", [X], block_size=0), "does not divide"),
        (op("TILE", [X, [1, -1, 1, 1]]), "negative"),
        (op("TILE", [X, [9999] * 4]), "exceeds the limit"),
        (op("BROADCAST_TO", [X, [1, 2, 1, 4]]), "cannot broadcast"),
        (op("REVERSE_SEQUENCE", [X, fed([3])], seq_dim=1), "length 3 is outside"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
