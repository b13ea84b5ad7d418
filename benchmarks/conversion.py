"""Measure conversion: time and peak memory on a real model, and how time grows with the graph.

python -m benchmarks.conversion resnet18.onnx

Each measurement runs in a new process. Memory is the peak resident size above that process's size
after its imports, as a multiple of the model's weights.
"""

import argparse
import importlib
import itertools
import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import edgeconv

NODE_COUNTS = (1_000, 2_000, 5_000, 10_000)
CHANNELS = 8


def memory_bytes(field: str) -> int:
    """From /proc, since getrusage reports the parent's peak in a new process."""
    match = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024


def convert_once(path: Path, verify: bool) -> tuple[float, int]:
    for module in ("pipeline", "frontends.onnx"):
        importlib.import_module(f"edgeconv.converter.{module}")
    imports, start = memory_bytes("VmRSS"), time.perf_counter()
    edgeconv.convert(path, verify=verify)
    return time.perf_counter() - start, memory_bytes("VmHWM") - imports


def measure(path: Path, verify: bool) -> tuple[float, int]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(convert_once, (path, verify))


def residual_network(node_count: int) -> onnx.ModelProto:
    """Blocks of five nodes that give every pass work: layout, fusion and folding."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    names = [f"x{i}" for i in range(node_count // 5 + 1)]
    for x, y in itertools.pairwise(names):
        for suffix, shape in (("w", (CHANNELS, CHANNELS, 3, 3)), ("s", (CHANNELS, 1, 1))):
            values = random.standard_normal(shape, np.float32) / 8
            weights.append(numpy_helper.from_array(values, y + suffix))
        nodes += [
            helper.make_node("Conv", [x, y + "w"], [y + "a"], pads=[1] * 4),
            helper.make_node("Mul", [y + "a", y + "s"], [y + "b"]),
            helper.make_node("Relu", [y + "b"], [y + "c"]),
            helper.make_node("Add", [y + "c", x], [y + "d"]),
            helper.make_node("Tanh", [y + "d"], [y]),
        ]
    first, last = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, CHANNELS, 8, 8))
        for name in (names[0], names[-1])
    )
    graph = helper.make_graph(nodes, "residual", [first], [last], weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX model, such as ResNet-18")
    model = parser.parse_args().model
    weights = sum(numpy_helper.to_array(t).nbytes for t in onnx.load(model).graph.initializer)
    print(f"{model.name}, {weights / 1e6:.1f} MB of weights")
    for verify in (False, True):
        seconds, peak = measure(model, verify)
        print(f"  verify={verify!s:5} {seconds:5.2f} s, peak {peak / weights:.2f} x the weights")
    print("Synthetic residual networks, without verification")
    with tempfile.TemporaryDirectory() as folder:
        for count in NODE_COUNTS:
            onnx.save(residual_network(count), path := Path(folder, "network.onnx"))
            seconds, _ = measure(path, verify=False)
            print(f"  {count:6} nodes {seconds:6.2f} s, {seconds / count * 1e3:.2f} ms a node")


if __name__ == "__main__":
    main()
