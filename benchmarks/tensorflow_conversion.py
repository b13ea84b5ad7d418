"""Convert Keras applications with edgeconv and with TensorFlow's converter: times and operators.

python -m benchmarks.tensorflow_conversion [MobileNetV2 ...]
"""

import argparse
import contextlib
import functools
import io
import statistics
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import edgeconv
from edgeconv.format.reader import read_model


def network(name: str) -> Any:
    """Random weights. Batch norms get offsets, so that no converter can drop them as idle."""
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=(224, 224, 3))
    random = np.random.default_rng(0)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.beta.assign(random.uniform(-0.5, 0.5, layer.beta.shape))
    return model


def with_tensorflow(model: Any) -> bytes:
    with contextlib.redirect_stdout(io.StringIO()):
        return bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())


CONVERTERS: dict[str, Callable[[Any], bytes]] = {
    "TensorFlow": with_tensorflow,
    "edgeconv, unverified": functools.partial(edgeconv.convert, verify=False),
    "edgeconv": edgeconv.convert,
}


def compare(name: str, rounds: int) -> None:
    model = network(name)
    seconds: dict[str, list[float]] = {label: [] for label in CONVERTERS}
    operators = {}
    for _ in range(rounds):
        for label, convert in CONVERTERS.items():
            start = time.perf_counter()
            content = convert(model)
            seconds[label].append(time.perf_counter() - start)
            operators[label] = len(list(read_model(content).nodes()))
    peer = statistics.median(seconds["TensorFlow"])
    for label, times in seconds.items():
        median = statistics.median(times)
        print(f"| {name} | {label} | {operators[label]} | {median:.1f} | {peer / median:.1f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["MobileNetV2"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Model | Converter | Operators | Seconds | Speed |\n| --- | --- | ---: | ---: | ---: |")
    for name in arguments.models:
        compare(name, arguments.rounds)


if __name__ == "__main__":
    main()
