"""Files as Keras 2 wrote them: its spelling of a configuration, around weights saved today."""

import json

import h5py
import keras
import numpy as np
import pytest

import edgeconv
from tests.support.tensorflow_programs import assert_runs_as, floats

layers = keras.layers


def old_file(folder, model, config):
    model.save(folder / "old.h5")
    with h5py.File(folder / "old.h5", "r+") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version="2.9.0")
    return folder / "old.h5"


def layer(kind, name, *calls, **config):
    entry = {"class_name": kind, "name": name, "inbound_nodes": list(calls)}
    return entry | {"config": {"name": name, **config}}


def functional(name, entries, *calls):
    ends = {
        "input_layers": [[entries[0]["name"], 0, 0]],
        "output_layers": [[entries[-1]["name"], 0, 0]],
    }
    return layer("Functional", name, *calls, layers=entries, **ends)


def start(name, *shape):
    return layer("InputLayer", name, batch_input_shape=[None, *shape], ragged=False)


def after(name, call=0):
    return [[name, call, 0, {}]]


def test_nested_models_functions_and_retired_arguments(tmp_path):
    x = keras.Input((4, 4, 2))
    inner = keras.Model(x, layers.DepthwiseConv2D(2)(x))
    x = keras.Input((4, 4, 2))
    y = inner(x / 127.5)[..., 1:]
    model = keras.Model(x, layers.Dense(3)(keras.ops.concatenate([y, 1 - y], -1)))
    initializer = {"class_name": "Gone", "config": {"dtype": "float32"}}
    retired = {"kernel_size": [2, 2], "groups": 1, "kernel_initializer": initializer}
    base = [start("in", 4, 4, 2), layer("DepthwiseConv2D", "block/conv", after("in"), **retired)]
    spec = [{"class_name": "__ellipsis__"}, {"start": 1, "stop": None, "step": None}]
    spec = {"slice_spec": {"class_name": "__tuple__", "items": spec}}
    joined = [[name, 0, 0, {"axis": -1}] for name in ("cut", "rest")]
    entries = [
        start("image", 4, 4, 2),
        layer("TFOpLambda", "scale", ["image", 0, 0, {"y": 127.5}], function="math.truediv"),
        functional("base", base, after("scale")),
        layer("SlicingOpLambda", "cut", ["base", 1, 0, spec], function="__operators__.getitem"),
        layer(
            "TFOpLambda",
            "rest",
            ["_CONSTANT_VALUE", -1, 1.0, {"y": ["cut", 0, 0]}],
            function="math.subtract",
        ),
        layer("TFOpLambda", "join", joined, function="concat"),
        layer("Dense", "logits", after("join"), units=3),
    ]
    image = floats(2, 4, 4, 2, low=0, high=255)
    content = edgeconv.convert(old_file(tmp_path, model, functional("model", entries)))
    assert_runs_as(content, [image], [model(image)])


def test_hard_sigmoid_and_masks_keep_their_old_meaning(tmp_path):
    """Its slope was 0.2, and a mask reached every later recurrent layer."""
    first, second = layers.SimpleRNN(3, return_sequences=True), layers.SimpleRNN(2)
    model = keras.Sequential([keras.Input((5, 2)), first, second])
    entries = [
        start("steps", 5, 2),
        layer("Masking", "mask", after("steps")),
        layer("SimpleRNN", "a", after("mask"), units=3, return_sequences=True, time_major=False),
        layer("SimpleRNN", "b", after("a"), units=2),
        layer("Activation", "gate", after("b"), activation="hard_sigmoid"),
    ]
    steps = floats(2, 5, 2)
    steps[:, 3:] = 0
    expected = np.clip(0.2 * second(first(steps[:, :3])) + 0.5, 0, 1)
    content = edgeconv.convert(old_file(tmp_path, model, functional("model", entries)))
    assert_runs_as(content, [steps], [expected])


def test_only_pure_functions_are_looked_up(tmp_path):
    entries = [start("x", 2), layer("TFOpLambda", "y", ["x", 0, 0, {}], function="print")]
    path = old_file(tmp_path, keras.Sequential([keras.Input((2,))]), functional("model", entries))
    with pytest.raises(edgeconv.EdgeconvError, match=r"calls tf\.print"):
        edgeconv.convert(path)
