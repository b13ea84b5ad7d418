import numpy as np
import pytest

from tests.support.models import fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "bool"])
@property_test("ARG_MAX", "ARG_MIN")
def test_arg_extremes(pick, name, dtype):
    x, result = pick.tensor(pick.shape(1), dtype), pick.choice(["int32", "int64"])
    if pick.bool():
        x.value = pick.array(x.shape, "int32", -3, 3).astype(dtype)  # the first of a tie wins
    axis = np.array([pick.int(-len(x.shape), len(x.shape) - 1)], pick.choice(["int32", "int64"]))
    check(op(name, [x, pick.const_or_fed(axis)], out(result), output_type=result))


@pytest.mark.parametrize("axis", [0, 1])
def test_nan_wins_only_when_it_comes_first(axis):
    x = np.random.default_rng(0).normal(size=(37, 37)).astype("float32")
    x[x > 1] = np.nan
    expected = np.where(np.isnan(x.take(0, axis)), 0, np.nanargmax(x, axis)).astype("int32")
    check(op("ARG_MAX", [fed(x), axis], out("int32"), output_type="int32"), expected=expected)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64"])
@property_test("CUMSUM")
def test_cumsum(pick, dtype):
    x = pick.tensor(pick.shape(1), dtype)
    axis = pick.const_or_fed(pick.int(-len(x.shape), len(x.shape) - 1))
    check(op("CUMSUM", [x, axis], exclusive=pick.bool(), reverse=pick.bool()), tolerance=1e-6)


def test_an_empty_axis_has_no_maximum():
    assert_refused(
        op("ARG_MAX", [fed(np.zeros((2, 0), "float32")), 1], out("int32")), "axis 1 is empty"
    )
