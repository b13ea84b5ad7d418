import numpy as np
import pytest

from tests.support.models import fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check


@property_test("RFFT2D", examples=40)
def test_rfft2d(pick):
    lengths = [pick.choice([1, 1, 2, 4, 16]), 2 ** pick.int(1, 9)]
    given = [pick.choice([n, n, n + 3, pick.int(1, n)]) for n in lengths]
    x = pick.tensor((*pick.shape(0, 2, limit=9), *given))
    check(op("RFFT2D", [x, pick.const_or_fed(lengths)], out("complex64")), tolerance=1e-7)


@pytest.mark.parametrize("lengths", [[1, 1], [4, 1]])
def test_rfft2d_of_one_column(lengths):
    x = np.arange(24, dtype="float32").reshape(2, 4, 3)
    expected = np.fft.rfft2(x, lengths).astype("complex64")
    check(op("RFFT2D", [fed(x), lengths], out("complex64")), expected=expected)


@property_test("REAL", "IMAG", "COMPLEX_ABS", examples=5)
def test_parts(pick, name):
    reach = pick.choice([1e-30, 1, 1e30])
    check(
        op(name, [pick.tensor(pick.shape(), "complex64", -reach, reach)], out("float32")),
        tolerance=1e-7,
    )


@pytest.mark.parametrize(
    ("lengths", "message"), [([1, 6], "powers of two"), ([0, 4], "positive"), ([4], "two positive")]
)
def test_refusals(lengths, message):
    x = fed(np.ones((2, 8), "float32"))
    assert_refused(op("RFFT2D", [x, lengths], out("complex64")), message)
