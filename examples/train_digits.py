"""Train a small convolutional network on handwritten digits, and write digits.onnx.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0): 1,797 images of 8 by 8 pixels.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits

Array = NDArray[Any]
Weights = dict[str, Array]

MODEL = Path(__file__).with_name("digits.onnx")
SHAPES = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "dense": (10, 512)}
EPOCHS, BATCH, LEARNING_RATE = 30, 32, 3e-3


def load_split() -> tuple[Array, Array, Array, Array]:
    """Training images and labels, then held-out ones. Images are NCHW, from 0 to 1."""
    digits = load_digits()
    images = (digits.images[:, np.newaxis] / 16).astype(np.float32)
    held_out = np.arange(len(images)) % 4 == 0
    return images[~held_out], digits.target[~held_out], images[held_out], digits.target[held_out]


def windows(images: Array, stride: int) -> Array:
    """Each output pixel's 3x3 neighbourhood: [batch, channel, y, x, 3, 3]."""
    padded = np.pad(images, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return sliding_window_view(padded, (3, 3), axis=(2, 3))[:, :, ::stride, ::stride]


def convolve(patches: Array, kernel: Array, bias: Array) -> Array:
    sums = np.einsum("ncyxij,ocij->noyx", patches, kernel, optimize=True)
    return np.asarray(np.maximum(sums + bias[:, np.newaxis, np.newaxis], 0))


def gradients(w: Weights, images: Array, labels: Array) -> Weights:
    """The gradient of the cross-entropy loss, by backpropagation."""
    patches1 = windows(images, 1)
    hidden1 = convolve(patches1, w["conv1"], w["conv1_bias"])
    patches2 = windows(hidden1, 2)
    hidden2 = convolve(patches2, w["conv2"], w["conv2_bias"])
    features = hidden2.reshape(len(images), -1)
    logits = features @ w["dense"].T + w["dense_bias"]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))

    d_logits = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(images)
    d_hidden2 = (d_logits @ w["dense"]).reshape(hidden2.shape) * (hidden2 > 0)
    d_patches2 = np.einsum("noyx,ocij->ijncyx", d_hidden2, w["conv2"], optimize=True)
    d_padded = np.zeros((*hidden1.shape[:2], 10, 10))
    for i, j in np.ndindex(3, 3):
        d_padded[:, :, i : i + 8 : 2, j : j + 8 : 2] += d_patches2[i, j]
    d_hidden1 = d_padded[:, :, 1:-1, 1:-1] * (hidden1 > 0)
    return {
        "conv1": np.einsum("noyx,ncyxij->ocij", d_hidden1, patches1, optimize=True),
        "conv2": np.einsum("noyx,ncyxij->ocij", d_hidden2, patches2, optimize=True),
        "dense": d_logits.T @ features,
        "conv1_bias": d_hidden1.sum(axis=(0, 2, 3)),
        "conv2_bias": d_hidden2.sum(axis=(0, 2, 3)),
        "dense_bias": d_logits.sum(axis=0),
    }


def train(images: Array, labels: Array) -> Weights:
    """RMSProp, with a learning rate that falls to zero."""
    rng = np.random.default_rng(0)
    weights: Weights = {}
    for name, shape in SHAPES.items():
        weights[name] = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        weights[f"{name}_bias"] = np.zeros(shape[0])
    power = {name: np.zeros_like(value) for name, value in weights.items()}
    for epoch in range(EPOCHS):
        rate = LEARNING_RATE * (1 - epoch / EPOCHS)
        for batch in np.array_split(rng.permutation(len(images)), len(images) // BATCH):
            for name, gradient in gradients(weights, images[batch], labels[batch]).items():
                power[name] = 0.9 * power[name] + 0.1 * gradient**2
                weights[name] -= rate * gradient / (np.sqrt(power[name]) + 1e-6)
    return weights


def export(weights: Weights) -> onnx.ModelProto:
    node, same = helper.make_node, [1, 1, 1, 1]
    nodes = [
        node("Conv", ["image", "conv1", "conv1_bias"], ["sums1"], pads=same),
        node("Relu", ["sums1"], ["hidden1"]),
        node("Conv", ["hidden1", "conv2", "conv2_bias"], ["sums2"], pads=same, strides=[2, 2]),
        node("Relu", ["sums2"], ["hidden2"]),
        node("Flatten", ["hidden2"], ["features"]),
        node("Gemm", ["features", "dense", "dense_bias"], ["logits"], transB=1),
        node("Softmax", ["logits"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, 8, 8])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 10])],
        [numpy_helper.from_array(v.astype(np.float32), name) for name, v in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


if __name__ == "__main__":
    train_images, train_labels, _, _ = load_split()
    onnx.save(export(train(train_images, train_labels)), MODEL)
    print(f"Wrote {MODEL}")
