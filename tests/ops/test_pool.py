import numpy as np
import pytest

from tests.support.models import fed, op
from tests.support.properties import QUANTIZED, property_test
from tests.support.reference import assert_refused, check


def pool(name, x, size, stride=(1, 1), padding="VALID", activation="NONE"):
    return op(
        name,
        [x],
        filter_height=size[0],
        filter_width=size[1],
        stride_h=stride[0],
        stride_w=stride[1],
        padding=padding,
        fused_activation_function=activation,
    )


def any_pool(pick, name, dtype):
    image, padding = (pick.size(17), pick.size(17)), pick.choice(["SAME", "VALID"])
    size = [pick.int(1, 5) if padding == "SAME" else pick.int(1, min(5, n)) for n in image]
    x = pick.tensor((pick.int(1, 2), *image, pick.choice([pick.size(), pick.size(), 290])), dtype)
    activation = pick.choice(["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"])
    stride = (pick.int(1, 3), pick.int(1, 3))
    return pool(name, x, image if pick.bool(0.25) else size, stride, padding, activation)


@pytest.mark.parametrize("dtype", ["float32", *QUANTIZED])
@property_test("AVERAGE_POOL_2D", "MAX_POOL_2D", examples=16)
def test_pool(pick, name, dtype):
    check(any_pool(pick, name, dtype), tolerance=0)


@property_test("L2_POOL_2D")
def test_l2_pool(pick):
    check(any_pool(pick, "L2_POOL_2D", "float32"), tolerance=1e-6)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("size", [(128, 256), (200, 200)])
def test_averages_of_large_windows_near_ties(dtype, size):
    area, limits = size[0] * size[1], np.iinfo(dtype)
    raised = np.arange(area)[:, None] < area // 2 + np.array([-1, 0, 1, -1, 0, 1])
    x = (raised + np.repeat([limits.min, limits.max - 1], 3)).astype(dtype)
    check(pool("AVERAGE_POOL_2D", fed(x.reshape(1, *size, 6), 0.1), size))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@property_test(examples=3)
def test_pools_in_strips(pick, dtype):
    x = pick.tensor((2, 150, 61, 19), dtype)
    x = pool("MAX_POOL_2D", x, (3, 3), padding="SAME")
    check(pool("AVERAGE_POOL_2D", x, (pick.int(2, 5), 3), (pick.int(1, 3), 2), "SAME"), tolerance=0)


def test_bad_windows_are_refused():
    x = fed(np.ones((1, 4, 4, 1), "float32"))
    assert_refused(pool("MAX_POOL_2D", x, (2, 2), (0, 1)), "must be positive")
    assert_refused(pool("MAX_POOL_2D", x, (9, 2)), "does not fit")
