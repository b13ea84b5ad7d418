"""A source with a damaged byte converts, or is refused with one of our errors."""

import contextlib

import numpy as np
import pytest

import edgeconv
from tests.support.over_limits import onnx_graph

SOURCE = onnx_graph("""
    size = Constant<value_ints = [1, 1, 2, 2]>()
    image = Expand(x, size)
    pooled = MaxPool<kernel_shape = [2, 1], strides = [1, 1]>(image)
    turned = Transpose<perm = [0, 2, 3, 1]>(pooled)
    both = Concat<axis = 1>(turned, turned)
    flat = Constant<value = int64[1] {-1}>()
    y = Reshape(both, flat)
""")


@pytest.mark.parametrize("name", [b"MaxPool", b"pooled", b"kernel_shape"])
def test_a_name_that_is_not_text(name):
    with pytest.raises(edgeconv.EdgeconvError, match="is not UTF-8"):
        edgeconv.convert(SOURCE.replace(name, b"\xff" + name[1:]))


@pytest.mark.parametrize("rounds", [1, pytest.param(30, marks=pytest.mark.sweep)])
def test_each_byte_of_an_onnx_file(rounds):
    random = np.random.default_rng(0)
    edgeconv.convert(SOURCE)
    for place in [*range(len(SOURCE))] * rounds:
        damaged = bytearray(SOURCE)
        damaged[place] ^= 1 << random.integers(8)
        with contextlib.suppress(edgeconv.EdgeconvError):
            edgeconv.convert(damaged, verify=False)
