import numpy as np
import pytest

from tests.support.models import fed, op
from tests.support.properties import QUANTIZED, property_test
from tests.support.reference import assert_refused, check

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def resize(pick, name, dtype, modes):
    image = (pick.size(17), pick.size(17))
    x = pick.tensor((pick.int(1, 2), *image, pick.size()), dtype)
    size = [pick.choice([n, 2 * n, 2 * n - 1, pick.int(1, 40)]) for n in image]
    return op(name, [x, pick.const_or_fed(size)], **pick.choice(modes))


@pytest.mark.parametrize("dtype", ["float32", *QUANTIZED])
@property_test("RESIZE_BILINEAR", examples=24)
def test_bilinear(pick, dtype):
    check(resize(pick, "RESIZE_BILINEAR", dtype, MODES), tolerance=1e-6)


@pytest.mark.parametrize("dtype", ["float32", *QUANTIZED])
@property_test("RESIZE_NEAREST_NEIGHBOR")
def test_nearest(pick, dtype):
    check(
        resize(pick, "RESIZE_NEAREST_NEIGHBOR", dtype, [*MODES, MODES[1] | MODES[2]]), tolerance=0
    )


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@property_test("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", examples=2)
def test_a_resize_feeds_strips(pick, name, dtype):
    x = op(name, [pick.tensor((2, 20, 13, 24), dtype), [97, 52]], **pick.choice(MODES))
    x = op("ADD", [x, pick.tensor((2, 97, 52, 24), dtype)], pick.out(dtype))
    window = {"filter_height": 3, "filter_width": 3, "stride_h": 2, "stride_w": 2}
    check(op("MAX_POOL_2D", [x], padding="SAME", **window), tolerance=1e-6)


def test_a_rounded_scale_stays_inside_the_image():
    """2 / 300 rounds up to 7 / 1024, which takes LiteRT past the last pixel."""
    x = fed(np.full((1, 2, 2, 1), 9, "int8"), 0.1)
    check(op("RESIZE_BILINEAR", [x, [300, 300]]), expected=np.full((1, 300, 300, 1), 9, "int8"))


def test_bad_resizes_are_refused():
    x = fed(np.ones((1, 2, 2, 1), "float32"))
    assert_refused(op("RESIZE_BILINEAR", [x, [0, 3]]), "positive height and width")
    assert_refused(op("RESIZE_BILINEAR", [x, [3, 3]], **MODES[1], **MODES[2]), "exclude each other")
    assert_refused(op("RESIZE_NEAREST_NEIGHBOR", [fed(x.value[:, :0]), [3, 3]]), "empty image")
