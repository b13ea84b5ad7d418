"""Seeded random graphs, with sizes known and unknown, against onnxruntime or ONNX's reference."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import edgeconv
from edgeconv.errors import RunError
from tests.converter.onnx import random_nodes
from tests.converter.onnx.support import assert_all_match, floats, run_converted, run_source, single


def random_node(family, seed):
    rng = random.Random(f"{family.__name__} {seed}")
    op, shape, constants, attributes = family(rng)
    dynamic = [axis for axis in range(len(shape)) if seed % 2 and rng.random() < 0.7]
    x = floats(*shape, seed=seed)
    return single(op, x, *constants, **{"dynamic": dynamic} | attributes), x


def random_chain(seed):
    """Convolutions with other operators between them, on a tensor with C = H = W."""
    rng, size = random.Random(seed), 4
    weights = {
        "w": floats(size, size, 3, 3) / 6,
        "one": floats(size),
        "two": floats(size, size),
        "three": floats(size, 1, 1),
        "order": np.int64([2, -1, 0, 1]),
    }
    nodes, names = [], ["x"]
    for index in range(8):
        axis = rng.choice([1, 2, 3, -1, -2, -3])
        op, others, attributes = rng.choice([
            *[("Conv", ["w"], {"pads": rng.choice([[1, 1, 1, 1], [2, 0, 0, 2]])})] * 3,
            ("MaxPool", [], {"kernel_shape": [2, 2], "auto_pad": "SAME_LOWER"}),
            (rng.choice(["Add", "Mul", "Sub", "PRelu"]), [rng.choice(["one", "two", "three"])], {}),
            ("Add", [rng.choice(names)], {}),
            ("MatMul", ["two"], {}),
            ("Transpose", [], {"perm": [0, *rng.sample([1, 2, 3], 3)]}),
            ("Softmax", [], {"axis": axis}),
            ("Gather", ["order"], {"axis": axis}),
            ("LpNormalization", [], {"axis": axis}),
            ("InstanceNormalization", ["one", "one"], {"epsilon": 0.1}),
            ("Relu", [], {}),
        ])  # fmt: skip
        nodes.append(helper.make_node(op, [names[-1], *others], [f"t{index}"], **attributes))
        names.append(f"t{index}")
    x = floats(2, size, size, size, seed=seed)
    model = single("Identity", x, dynamic=[0] * (seed % 2))
    model.graph.node[0].input[0] = names[-1]
    model.graph.node.extend(nodes)
    model.graph.node.sort(key=lambda node: node.output[0])
    model.graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in weights.items())
    return model, x


def check_against_either(model, x):
    try:
        results = run_converted(edgeconv.convert(model, verify=False), [[x]])
        try:
            assert_all_match(results, [run_source(model, [x])])
        except (RunError, AssertionError):
            assert_all_match(results, [ReferenceEvaluator(model).run(None, {"x": x})])
    except Exception as error:
        error.add_note(onnx.printer.to_text(model.graph)[:2000])
        raise


SEEDS = [range(16), pytest.param(range(16, 300), marks=pytest.mark.sweep)]


@pytest.mark.parametrize("seeds", SEEDS, ids=["few", "many"])
@pytest.mark.parametrize("family", random_nodes.FAMILIES)
def test_random_nodes(family, seeds):
    for seed in seeds:
        check_against_either(*random_node(family, seed))


@pytest.mark.parametrize("seeds", SEEDS, ids=["few", "many"])
def test_random_chains(seeds):
    for seed in seeds:
        check_against_either(*random_chain(seed))
