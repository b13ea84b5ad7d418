import numpy as np
import pytest

from tests.support.models import fed, op
from tests.support.properties import COMMON_TYPES, property_test
from tests.support.reference import assert_refused, check


@property_test("SLICE", examples=36)
def test_slice(pick):
    x = pick.tensor(pick.shape(1, 5), pick.choice(COMMON_TYPES))
    begins = [pick.choice([0, pick.int(0, d - 1)]) for d in x.shape]
    sizes = [pick.choice([-1, pick.int(0, d - b)]) for d, b in zip(x.shape, begins, strict=True)]
    dtype = pick.choice(["int32", "int64"])
    check(op("SLICE", [x, *(pick.const_or_fed(np.array(v, dtype)) for v in (begins, sizes))]))


def random_index(pick, shape):
    """A numpy index of slices, integers, new axes and perhaps an ellipsis."""

    def part(dim):
        if pick.bool(0.25):
            return pick.int(-dim, dim - 1)
        step = pick.choice([1, 1, 1, -1, 2, -2, 3])
        ends = sorted(pick.int(0, dim + 1) for _ in "ab")[:: np.sign(step)]
        return slice(*(pick.choice([None, end, end, end - dim]) for end in ends), step)

    index = [part(dim) for dim in shape]
    if pick.bool(0.3):
        start = pick.int(0, len(index) - 1)
        index[start : pick.int(start + 1, len(index))] = [...]
    elif pick.bool(0.2):
        del index[pick.int(1, len(index)) :]
    if len(shape) < 5 and pick.bool(0.3):
        index.insert(pick.int(0, len(index)), None)
    return tuple(index)


def strided_slice(x, index, wrap):
    def mask(holds):
        return sum(holds(part) << i for i, part in enumerate(index))

    def bounds(part):
        if isinstance(part, slice):
            return part.start or 0, part.stop or 0, part.step
        return (part, part + 1, 1) if isinstance(part, int) else (0, 0, 1)

    return op(
        "STRIDED_SLICE",
        [x, *map(wrap, zip(*map(bounds, index), strict=True))],
        begin_mask=mask(lambda part: isinstance(part, slice) and part.start is None),
        end_mask=mask(lambda part: isinstance(part, slice) and part.stop is None),
        ellipsis_mask=mask(lambda part: part is ...),
        new_axis_mask=mask(lambda part: part is None),
        shrink_axis_mask=mask(lambda part: isinstance(part, int)),
    )


@property_test("STRIDED_SLICE", examples=72)
def test_strided_slice(pick):
    x = pick.tensor(pick.shape(1, 5), pick.choice(COMMON_TYPES))
    check(strided_slice(x, random_index(pick, x.shape), pick.const_or_fed))


@property_test(examples=24)
def test_strided_slice_of_high_rank_is_numpy_indexing(pick):
    x = pick.tensor(pick.shape(4, 8), pick.choice(["float16", "float64", "uint16"]))
    index = random_index(pick, x.shape)
    check(strided_slice(x, index, pick.const_or_fed), expected=x.value[index], tolerance=0)


@property_test("STRIDED_SLICE")
def test_strided_slice_with_lengths_for_ends(pick):
    x = pick.tensor(pick.shape(1, 4))
    begins = [pick.int(0, d - 1) for d in x.shape]
    lengths = [pick.int(1, d - b) for d, b in zip(x.shape, begins, strict=True)]
    check(op("STRIDED_SLICE", [x, fed(begins), lengths, [1] * len(begins)], offset=True))


@property_test("REVERSE_V2", examples=24)
def test_reverse(pick):
    x = pick.tensor(pick.shape(1, 6), pick.choice(COMMON_TYPES))
    first = pick.int(0, len(x.shape) - 1)
    axes = range(first, pick.int(first + 1, len(x.shape)))  # LiteRT reverses only neighbours.
    check(op("REVERSE_V2", [x, pick.const_or_fed([*axes])]))
    ends = [-1, 0][: len(x.shape)]
    check(op("REVERSE_V2", [x, ends]), expected=np.flip(x.value, ends))


@property_test("DYNAMIC_UPDATE_SLICE", examples=24)
def test_dynamic_update_slice(pick):
    x = pick.tensor(pick.shape(1, 5), pick.choice(["float32", "int8", "int32", "int64", "bool"]))
    update = pick.like(x, [pick.int(1, d) for d in x.shape])
    starts = np.array([pick.int(-1, d) for d in x.shape], pick.choice(["int32", "int64"]))
    check(op("DYNAMIC_UPDATE_SLICE", [x, update, fed(starts)]))


X = fed(np.zeros((2, 3), "float32"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (op("SLICE", [X, fed([0, 2]), [1, 2]]), "outside axis 1"),
        (op("SLICE", [X, [0], [1]]), "the rank is 2"),
        (op("STRIDED_SLICE", [X, [0], [1], [0]]), "stride is zero"),
        (op("STRIDED_SLICE", [X, [2], [3], [1]], shrink_axis_mask=1), "index 2 is outside"),
        (op("STRIDED_SLICE", [X, [0] * 3, [1] * 3, [1] * 3]), "too many indices"),
        (op("REVERSE_V2", [X, [1, -1]]), "listed twice"),
        (op("DYNAMIC_UPDATE_SLICE", [X, [[0.0] * 4], [0, 0]]), "does not fit"),
    ],
)
def test_bad_models_are_refused(model, message):
    assert_refused(model, message)
