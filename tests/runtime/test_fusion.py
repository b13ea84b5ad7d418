"""Fusion and shared memory must not show in the results, on graphs that invite both."""

import numpy as np
import pytest

from edgeconv.interpreter._session import Session
from tests.support.models import build, fed, like, op, out
from tests.support.properties import Picker, property_test
from tests.support.random_graphs import RandomGraph, source
from tests.support.reference import check


@pytest.mark.parametrize("dynamic", [False, True])
@property_test(examples=60)
def test_views_joins_and_maps(pick, dynamic):
    g = RandomGraph(pick, source(pick, pick.shape(1, 3, limit=pick.choice([200, 50_000]))))
    moves = [g.map, g.map, g.view, g.join, g.join, g.cut, g.split, g.transpose]
    g.check(g.grow(moves + [g.made_dynamic] * dynamic, pick.int(2, 14), branching=0.3))


@property_test(examples=16)
def test_strips_of_large_images(pick):
    shape = (pick.choice([1, 1, 2]), pick.int(60, 150), pick.int(50, 90), pick.choice([3, 24, 33]))
    g = RandomGraph(pick, source(pick, shape))
    g.check(g.grow([g.convolve] * 4 + [g.map, g.map, g.pool], pick.int(2, 7), branching=0.05))


@property_test(examples=36)
def test_padding_and_maps_around_small_images(pick):
    shape = (pick.int(1, 3), pick.int(1, 12), pick.int(1, 12), pick.size())
    g = RandomGraph(pick, source(pick, shape))
    moves = [g.convolve] * 3 + [g.map, g.map, g.pool, g.pad, g.join, g.made_dynamic]
    g.check(g.grow(moves, pick.int(2, 7), branching=0.2))


@property_test(examples=40)
def test_whatever_feeds_a_pointwise_layer(pick):
    """It writes bytes as that layer's kernel takes them, unless something else sees them too."""
    g = RandomGraph(pick, source(pick, (1, pick.int(1, 40), pick.int(1, 40), pick.choice([8, 32]))))
    for _ in range(3):
        g.grow([g.convolve, g.convolve, g.map, g.gate, g.mix, g.made_dynamic], 1, branching=0.1)
        outputs = g.grow([g.mix], 1, branching=0.1)
    g.check(outputs)


def test_a_long_chain_of_maps():
    pick = Picker(0)
    g = RandomGraph(pick, fed(pick.array((301, 67))))
    for i in range(70):
        g.tensors.append(op("ADD", [g.tensors[-1], pick.array([67] if i % 2 else [])]))
    g.check(g.tensors[-1])


def planned(outputs):
    session = Session(build(outputs)[0])
    session.allocate()
    return session


def test_a_block_of_layers_is_one_step():
    """Without this, the tests above might never reach the code that they are for."""
    x = fed(np.zeros((1, 96, 96, 16), "float32"))
    options = {"stride_h": 1, "stride_w": 1}
    weights, bias = np.ones((16, 1, 1, 16), "float32"), np.ones(16, "float32")
    y = op("PAD", [op("CONV_2D", [x, weights, bias], **options), [[0, 0], [1, 1], [1, 1], [0, 0]]])
    taps = np.ones((1, 3, 3, 16), "float32")
    y = op("DEPTHWISE_CONV_2D", [y, taps, bias], padding="VALID", depth_multiplier=1, **options)
    steps = planned(op("ADD", [y, x])).plan()
    assert [step.names for step in steps] == [["CONV_2D", "DEPTHWISE_CONV_2D", "ADD"]]


def test_views_and_joins_take_no_memory():
    x = fed(np.zeros(4096, "float32"))
    parts = [op("RESHAPE", [op(name, [x]), [1, -1]]) for name in ("ABS", "NEG")]
    assert planned(op("CONCATENATION", parts)).arena_bytes() < 3.1 * x.value.nbytes


def test_shapes_follow_resized_inputs_and_data():
    pick = Picker(0)
    x = fed(pick.array((3, 4)))
    found = op("GATHER_ND", [x, op("WHERE", [op("GREATER", [x, 0.0], out("bool"))], out("int64"))])
    ones = op("FILL", [op("SHAPE", [found], out("int32"), out_type="int32"), 1.0], like(x))
    flat = op("RESHAPE", [op("ABS", [x]), [-1]])
    runs = [[pick.array(shape)] for shape in [(3, 4), (200, 300), (1, 9), (200, 300)]]
    check(op("CONCATENATION", [op("ADD", [found, ones]), flat]), then=runs)
