"""Builds small ONNX models, and holds their conversions against ONNX's own runtimes."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import edgeconv
from edgeconv.format.reader import read_model
from edgeconv.interpreter import Interpreter
from edgeconv.oracles import onnxruntime
from edgeconv.oracles.tolerances import TOLERANCES
from tests.converter.onnx.litert_worker import invoke, run_in_litert
from tests.support.reference import assert_match


def parse(text, opset=21, **constants):
    """A model from a graph in ONNX's text syntax, and its weights."""
    imports = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def single(op, x, *constants, opset=21, outputs=1, dynamic=(), **attributes):
    """One node that reads `x` and constants. The axes of `x` in `dynamic` get no size."""
    names = ["" if value is None else f"c{index}" for index, value in enumerate(constants)]
    results = [f"y{index}" for index in range(outputs)]
    domain, _, op = op.rpartition(".")
    shape = [f"d{axis}" if axis in dynamic else size for axis, size in enumerate(x.shape)]
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], results, domain=domain, **attributes)],
        "single",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape)],
        [onnx.ValueInfoProto(name=name) for name in results],
        [
            numpy_helper.from_array(np.asarray(v), n)
            for n, v in zip(names, constants, strict=True)
            if n
        ],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=imports)


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def named(model, feeds):
    stored = {tensor.name for tensor in model.graph.initializer}
    names = [info.name for info in model.graph.input if info.name not in stored]
    return dict(zip(names, feeds, strict=True))


def run_source(model, feeds, optimized=False):
    names = [info.name for info in model.graph.output]
    return list(onnxruntime.run(model, named(model, feeds), names, optimized).values())


def run_converted(content, runs):
    """Each runtime's outputs for each run."""
    ours = Interpreter(model_content=content)
    return {
        "edgeconv": [invoke(ours, feeds) for feeds in runs],
        "LiteRT": run_in_litert(content, runs),
    }


def assert_all_match(results, expected):
    for runtime, runs in results.items():
        for run, (actual, wanted) in enumerate(zip(runs, expected, strict=True)):
            for index, (got, want) in enumerate(zip(actual, wanted, strict=True)):
                tolerance = TOLERANCES["float16" if want.dtype == np.float16 else "float"].value
                assert_match(got, want, tolerance, f"output {index} of run {run} in {runtime}")


def check(model, *runs, **options):
    """Convert, and compare both runtimes with onnxruntime on each list of feeds."""
    content = edgeconv.convert(model, verify=False, **options)
    expected = [run_source(model, feeds) for feeds in runs]
    assert_all_match(run_converted(content, runs), expected)
    return content


def operators(content):
    return [node.op for node in read_model(content).nodes()]
