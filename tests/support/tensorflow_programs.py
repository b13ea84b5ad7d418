"""Converting small TensorFlow programs, and comparing both runtimes with TensorFlow itself."""

import numpy as np
import tensorflow as tf

import edgeconv
from edgeconv.format.reader import read_model
from edgeconv.interpreter import Interpreter
from tests.support.reference import assert_match, invoke, litert_interpreter


def floats(*shape, low=-2.0, high=2.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(np.float32)


def ints(*values, dtype=np.int32):
    return np.array(values, dtype)


def operator_names(content):
    return [node.op for node in read_model(content).nodes()]


def assert_runs_as(content, feeds, expected):
    """Both our runtime and LiteRT, as it comes, give the expected outputs in the file's order."""
    runtimes = {"edgeconv": Interpreter(model_content=content)}
    runtimes["LiteRT"] = litert_interpreter(content, "AUTO")
    for name, interpreter in runtimes.items():
        actual = invoke(interpreter, [np.asarray(value) for value in feeds])
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_match(*pair, where=f"output {index} in {name}")


def specs(feeds, shapes=None):
    shapes = shapes or [np.shape(value) for value in feeds]
    return [
        tf.TensorSpec(shape, np.asarray(value).dtype, f"x{index}")
        for index, (shape, value) in enumerate(zip(shapes, feeds, strict=True))
    ]


def trace(program, *feeds, shapes=None):
    return tf.function(program, autograph=False).get_concrete_function(*specs(feeds, shapes))


def check(program, *feeds, shapes=None, also=(), reference=None):
    """Convert a function and compare it on `feeds` and each of `also`. Returns its operators."""
    function = trace(program, *feeds, shapes=shapes)
    content = edgeconv.convert(function, verify=False)
    for case in (feeds, *also):
        expected = (reference or function)(*map(tf.constant, case))
        assert_runs_as(content, case, tf.nest.flatten(expected))
    return operator_names(content)


def graph_of(program, *feeds, shapes=None):
    """The program as TensorFlow 1 would build it, and the names of its outputs."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            inputs = [
                tf.compat.v1.placeholder(s.dtype, s.shape, s.name) for s in specs(feeds, shapes)
            ]
            outputs = tf.nest.flatten(program(*inputs))
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return graph, [tensor.name for tensor in outputs]


def check_v1(program, *feeds, shapes=None, also=()):
    graph, outputs = graph_of(program, *feeds, shapes=shapes)
    inputs = [f"x{index}:0" for index in range(len(feeds))]
    content = edgeconv.convert(graph.as_graph_def(), inputs=inputs, outputs=outputs, verify=False)
    with tf.compat.v1.Session(graph=graph) as session:
        for case in (feeds, *also):
            assert_runs_as(
                content, case, session.run(outputs, dict(zip(inputs, case, strict=True)))
            )
    return operator_names(content)
