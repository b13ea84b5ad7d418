"""Time the refusal of inputs beyond each limit, and see how costs grow at ten times the input.

python -m benchmarks.limits

Each measurement runs in a new process. Exits with status 1 if a refusal takes over a second, or if
a cost grows faster than its input by more than a tenth, which is the noise of these measurements.
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import edgeconv
from benchmarks.conversion import CHANNELS, memory_bytes, residual_network
from edgeconv.interpreter import Interpreter
from tests.support.over_limits import REFUSALS, run_capped, write_files

FACTOR = 10
WIDTH = 1024


def dense_network(megabytes: int) -> onnx.ModelProto:
    values = np.random.default_rng(0).standard_normal((WIDTH, megabytes * 256), np.float32)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, None)) for name in "xy")
    x.type.tensor_type.shape.dim[1].dim_value = WIDTH
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "dense", [x], [y], [numpy_helper.from_array(values, "w")])
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])


def convert(path: Path, size: int) -> None:
    edgeconv.convert(path, verify=False)


def calibrate(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    samples = ({"x0": random.random((1, CHANNELS, 8, 8), np.float32)} for _ in range(count))
    edgeconv.convert(path, quantize="int8", calibration=samples, verify=False)


def load(path: Path, size: int) -> None:
    Interpreter(str(path)).allocate_tensors()


Job = Callable[[Path, int], None]
#: What grows, its usual size, the model at a size, and the work.
GROWTH: list[tuple[str, int, Callable[[int], onnx.ModelProto], Job]] = [
    ("convert, nodes", 200, residual_network, convert),
    ("convert, MiB of weights", 32, dense_network, convert),
    ("quantize, samples", 100, lambda _: residual_network(50), calibrate),
    ("load, nodes", 200, residual_network, load),
    ("load, MiB of weights", 32, dense_network, load),
]


def cost(job: Job, path: Path, size: int) -> tuple[float, int]:
    for module in ("pipeline", "frontends.onnx", "quantize"):
        importlib.import_module(f"edgeconv.converter.{module}")
    imports, start = memory_bytes("VmRSS"), time.perf_counter()
    job(path, size)
    return time.perf_counter() - start, memory_bytes("VmHWM") - imports


def measure(job: Job, model: onnx.ModelProto, size: int, path: Path) -> tuple[float, int]:
    """The best of three."""
    content = edgeconv.convert(model, verify=False) if job is load else model.SerializeToString()
    path.write_bytes(content)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        return min(pool.apply(cost, (job, path, size)) for _ in range(3))


def growth_is_linear(folder: Path) -> bool:
    print(f"Growth at {FACTOR} times the input")
    worst = 0.0
    for name, usual, model, job in GROWTH:
        small, large = (
            measure(job, model(n), n, folder / "model") for n in (usual, FACTOR * usual)
        )
        slower, larger = large[0] / small[0], large[1] / small[1]
        print(f"  {name:24} from {usual:4}: time x{slower:4.1f} ({large[0]:.3f} s),", end=" ")
        print(f"memory x{larger:4.1f} ({large[1] / 1e6:.0f} MB)")
        worst = max(worst, slower, larger)
    return worst <= 1.1 * FACTOR


def refusals_are_quick(folder: Path) -> bool:
    print("Refusals under a 1 GiB cap, with Python's start")
    write_files(folder)
    worst = 0.0
    for command, words in REFUSALS.items():
        run_capped(command, folder)  # Writes the bytecode that an install by pip would have.
        start = time.perf_counter()
        result = run_capped(command, folder)
        seconds = time.perf_counter() - start
        assert result.returncode == 2 and words in result.stderr, result.stderr
        print(f"  {seconds:4.2f} s  edgeconv {command}")
        worst = max(worst, seconds)
    return worst <= 1


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        results = [refusals_are_quick(Path(folder)), growth_is_linear(Path(folder))]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
