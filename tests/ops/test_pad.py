import math

import numpy as np
import pytest

from tests.support.models import fed, op
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check

TYPES = ("float32", "float16", "int8", "uint8", "int16", "int32", "int64")


def margins(pick, limits):
    sizes = [[pick.choice([0, pick.int(0, limit)]) for _ in "ab"] for limit in limits]
    return pick.const_or_fed(np.array(sizes, pick.choice(["int32", "int64"])))


@property_test("PAD", "PADV2", examples=36)
def test_pad(pick, name):
    shape = (*pick.shape(0, 4, limit=200), pick.choice([pick.size(), 300]))
    x = pick.tensor(shape, pick.choice(TYPES))
    value = [pick.like(x, pick.choice([(), (1,)]))] if name == "PADV2" else []
    check(op(name, [x, margins(pick, [3] * len(shape)), *value]))


@property_test("MIRROR_PAD", examples=36)
def test_mirror_pad(pick):
    x = pick.tensor(pick.shape(1, 5, limit=1000), pick.choice(TYPES))
    mode = pick.choice(["REFLECT", "SYMMETRIC"])
    sizes = margins(pick, [dim - (mode == "REFLECT") for dim in x.shape])
    check(op("MIRROR_PAD", [x, sizes], mode=mode))


@property_test("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", examples=24)
def test_space_and_batch(pick, name):
    block = [pick.int(1, 4) for _ in range(pick.int(1, 2))]
    grid = [pick.int(1, 7) for _ in block]
    edges, image = [], []
    for length in np.multiply(grid, block).tolist():
        before = pick.int(0, min(length - 1, 5))
        edges.append([before, pick.int(0, min(length - before - 1, 5))])
        image.append(length - sum(edges[-1]))
    batch = pick.int(1, 3)
    shape = [batch, *image] if name == "SPACE_TO_BATCH_ND" else [batch * math.prod(block), *grid]
    x = pick.tensor([*shape, pick.size()], pick.choice(TYPES))
    check(op(name, [x, pick.const_or_fed(block), pick.const_or_fed(edges)]))


X = fed(np.zeros((1, 3, 2), "float32"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("PAD", [X, [[0, 0], [0, -1], [0, 0]]]), "negative"),
        (op("PAD", [X, [[0, 0]]]), r"must be \[3, 2\]"),
        (op("PAD", [X, [[2**31 - 1] * 2] * 3]), "too large"),
        (op("MIRROR_PAD", [X, [[0, 0], [3, 0], [0, 0]]]), "too short to mirror"),
        (op("SPACE_TO_BATCH_ND", [X, [2], [[0, 0]]]), "does not divide"),
        (op("BATCH_TO_SPACE_ND", [X, [0], [[0, 0]]]), "out of range"),
        (op("BATCH_TO_SPACE_ND", [X, [1], [[2, 2]]]), "would have the shape"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
