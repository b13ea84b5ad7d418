import math

import numpy as np
import pytest

from edgeconv.converter.passes.activations import recognise_activations
from edgeconv.converter.passes.dense import absorb_transposes, use_fully_connected
from edgeconv.converter.passes.fuse import fuse_into_layers
from edgeconv.converter.passes.spatial import fuse_spatial
from edgeconv.graph import Quantization
from tests.support.graphs import TO_NCHW, check_rewrite, conv, finish, start, weights

LAYERS = {
    "CONV_2D": lambda b, x: conv(b, x, 4, 3),
    "DEPTHWISE_CONV_2D": lambda b, x: b.op("DEPTHWISE_CONV_2D", x, weights(1, 2, 2, 4)),
    "FULLY_CONNECTED": lambda b, x: b.op("FULLY_CONNECTED", x, weights(4, 4), None),
    "TRANSPOSE_CONV": lambda b, x: b.op("TRANSPOSE_CONV", [1, 7, 7, 4], weights(4, 2, 2, 4), x),
}


@pytest.mark.parametrize("name", LAYERS)
def test_batch_norm_and_activation_join_a_layer(name):
    b, x = start(1, 6, 6, 4)
    y = b.op("DIV", b.op("SUB", LAYERS[name](b, x), weights(4)), weights(4, seed=1))
    y = b.op("RELU6", b.op("ADD", weights(4, seed=2), b.op("MUL", y, 0.5)))
    assert check_rewrite(finish(b, y), fuse_into_layers) == [name]


def test_fusion_reaches_through_a_reshape():
    b, x = start(1, 1, 6, 4)
    y = b.op("RELU", b.op("ADD", b.squeeze(conv(b, x, 4), [1]), weights(4)))
    assert check_rewrite(finish(b, y), fuse_into_layers) == ["CONV_2D", "SQUEEZE"]


@pytest.mark.parametrize(
    "after",
    [
        lambda b, y: [b.op("MUL", y, weights(4, 1))],
        lambda b, y: [b.op("SUB", weights(4), y)],
        lambda b, y: [b.op("ADD", y, weights(1, 1, 1, 1, 4))],
        lambda b, y: [b.op("RELU", y), y],
        lambda b, y: [b.op("RELU", y), b.op("NEG", y)],
        lambda b, y: [b.op("ADD", b.op("RELU", y), 1.0)],
    ],
    ids=["rows", "reversed", "rank", "output", "two readers", "after activation"],
)
def test_what_must_not_be_fused(after):
    b, x = start(1, 4, 4, 4)
    assert len(check_rewrite(finish(b, *after(b, conv(b, x, 4))), fuse_into_layers)) > 1


@pytest.mark.parametrize(
    ("size", "stride", "pads", "fuses"),
    [(6, 1, [1, 1], True), (None, 1, [1, 1], True), (6, 2, [0, 1], True), (7, 2, [1, 1], True),
     (6, 2, [1, 1], False), (None, 2, [1, 1], False), (6, 1, [2, 0], False)],
)  # fmt: skip
def test_a_pad_becomes_same_only_if_it_is(size, stride, pads, fuses):
    b, x = start(1, size, size, 2)
    y = conv(
        b, b.op("PAD", x, [[0, 0], pads, pads, [0, 0]]), 2, 3, stride_h=stride, stride_w=stride
    )
    assert ("PAD" not in check_rewrite(finish(b, y), fuse_spatial)) == fuses


@pytest.mark.parametrize("fill", [0, -np.inf])
def test_a_max_pool_ignores_only_a_pad_that_cannot_win(fill):
    b, x = start(1, 4, 4, 2)
    padded = b.op("PADV2", x, [[0, 0], [1, 1], [1, 1], [0, 0]], fill)
    y = b.op("MAX_POOL_2D", padded, filter_height=3, filter_width=3)
    assert ("PADV2" in check_rewrite(finish(b, y), fuse_spatial)) == (fill == 0)


def test_space_to_batch_becomes_dilation():
    b, x = start(1, 7, 7, 2)
    y = conv(b, b.op("SPACE_TO_BATCH_ND", x, [2, 3], [[2, 3], [3, 5]]), 2, 3)
    y = b.op("BATCH_TO_SPACE_ND", y, [2, 3], [[0, 1], [0, 2]])
    assert check_rewrite(finish(b, y), fuse_spatial) == ["CONV_2D"]


def test_dilation_in_one_dimension():
    b, x = start(1, 9, 2)
    y = b.expand_dims(b.op("SPACE_TO_BATCH_ND", x, [2], [[4, 1]]), 1)
    y = b.squeeze(b.op("CONV_2D", y, weights(2, 1, 3, 2)), [1])
    y = b.op("BATCH_TO_SPACE_ND", y, [2], [[0, 1]])
    assert check_rewrite(finish(b, y), fuse_spatial) == ["EXPAND_DIMS", "PAD", "CONV_2D", "SQUEEZE"]


def test_reordered_channels_move_into_the_filters():
    b, x = start(1, 4, 4, 2)
    y = b.op("GATHER", conv(b, x, 4), [2, 0, 3, 1], axis=3)
    assert check_rewrite(finish(b, y), fuse_spatial) == ["CONV_2D"]


@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
def test_constant_weights_make_a_dense_layer(adj_x, adj_y):
    b, x = start(None, 4, 4)
    y = b.op("BATCH_MATMUL", x, weights(1, 4, 4), adj_x=adj_x, adj_y=adj_y)
    assert check_rewrite(finish(b, y), use_fully_connected)[-1] == "FULLY_CONNECTED"


def test_transposes_become_flags():
    b, x = start(2, 4, 4)
    y = b.op("BATCH_MATMUL", b.transpose(x, (0, 2, 1)), b.transpose(x, (0, 2, 1)), adj_y=True)
    assert check_rewrite(finish(b, y), absorb_transposes) == ["BATCH_MATMUL"]


@pytest.mark.parametrize("quantized", [False, True])
def test_flatten_before_a_dense_layer_permutes_its_weights(quantized):
    b, x = start(None, 2, 3, 4)
    w = weights(5, 24)
    if quantized:
        scales = Quantization([0.1, 0.2, 0.3, 0.4, 0.5], [0] * 5)
        w = b.op("DEQUANTIZE", b.constant((w * 30).astype("int8"), None, "w", scales))
    y = b.op("FULLY_CONNECTED", b.reshape(b.transpose(x, TO_NCHW), [-1, 24]), w, None)
    assert "TRANSPOSE" not in check_rewrite(finish(b, y), absorb_transposes)


def clip(b, x, low, high):
    return b.op("MINIMUM", b.op("MAXIMUM", x, low), high)


def hard_swish(b, x, offset=3, top=6, divisor=6):
    return b.op("DIV", b.op("MUL", x, clip(b, b.op("ADD", x, offset), 0, top)), divisor)


def gated(b, x, slope):
    return b.op("MUL", clip(b, b.op("ADD", b.op("MUL", x, slope), 0.5), 0, 1), x)


def tanh_gelu(b, x, cubic=0.044715):
    inner = b.op("ADD", x, b.op("MUL", b.op("MUL", b.op("MUL", x, x), x), cubic))
    gate = b.op("ADD", b.op("TANH", b.op("MUL", inner, math.sqrt(2 / math.pi))), 1)
    return b.op("MUL", b.op("MUL", x, 0.5), gate)


def two_sided(b, x, slopes, positive=1.0):
    negative = b.op("MUL", b.op("RELU", b.op("NEG", x)), slopes)
    return b.op("SUB", b.op("MUL", b.op("RELU", x), positive), negative)


SPELLINGS = [
    ("HARD_SWISH", hard_swish),
    ("HARD_SWISH", lambda b, x: gated(b, x, 1 / 6)),
    ("GELU", tanh_gelu),
    ("PRELU", lambda b, x: two_sided(b, x, weights(4))),
    ("PRELU", lambda b, x: b.op("SELECT_V2", b.op("LESS", x, 0), b.op("MUL", x, weights(4)), x)),
    ("LEAKY_RELU", lambda b, x: b.op("MAXIMUM", x, b.op("MUL", x, 0.1))),
    ("RELU6", lambda b, x: clip(b, x, 0, 6)),
    ("RELU_N1_TO_1", lambda b, x: b.op("MAXIMUM", b.op("MINIMUM", x, 1), -1)),
]
LOOKALIKES = [
    lambda b, x: hard_swish(b, x, offset=3.001),
    lambda b, x: hard_swish(b, x, top=6.001),
    lambda b, x: hard_swish(b, x, divisor=5.999),
    lambda b, x: gated(b, x, 0.2),
    lambda b, x: gated(b, x, 0.1667),
    lambda b, x: tanh_gelu(b, x, 0.045),
    lambda b, x: two_sided(b, x, weights(4), 1.001),
    lambda b, x: b.op("MAXIMUM", x, b.op("MUL", x, 1.5)),
    lambda b, x: b.op("SELECT_V2", b.op("LESS", x, 0.1), b.op("MUL", x, 0.2), x),
    lambda b, x: clip(b, x, 0.001, 6),
]


@pytest.mark.parametrize(("name", "build"), SPELLINGS)
def test_decomposed_activations_are_recognised(name, build):
    b, x = start(None, 50, 4)
    assert check_rewrite(finish(b, build(b, x)), recognise_activations) == [name]


@pytest.mark.parametrize("build", LOOKALIKES)
def test_other_constants_are_another_function(build):
    b, x = start(50, 4)
    found = check_rewrite(finish(b, build(b, x)), recognise_activations)
    assert not {"HARD_SWISH", "GELU", "PRELU", "LEAKY_RELU"} & set(found)
