import numpy as np
import pytest
import tensorflow as tf

import edgeconv
from tests.support.tensorflow_programs import (
    assert_runs_as,
    check,
    floats,
)


def constant_graph(tensor):
    graph = tf.compat.v1.GraphDef()
    node = graph.node.add(name="c", op="Const")
    node.attr["dtype"].type = tensor.dtype
    node.attr["value"].tensor.CopyFrom(tensor)
    return graph


def listed(dtype, shape, **values):
    tensor = tf.make_tensor_proto(np.zeros(shape), dtype)
    return type(tensor)(dtype=tensor.dtype, tensor_shape=tensor.tensor_shape, **values)


@pytest.mark.parametrize(
    "tensor",
    [
        tf.make_tensor_proto(floats(2, 3)),
        listed("float32", [2, 3]),
        listed("float32", [2, 3], float_val=[1.5]),
        listed("float32", [2, 3], float_val=[1, 2, 3]),
        listed("float64", [3], double_val=[0.5, 2]),
        listed("float16", [2], half_val=[0x3C00, 0xC000]),
        listed("int32", [], int_val=[-7]),
        listed("int64", [2], int64_val=[2**40]),
        listed("uint8", [3], int_val=[255, 1]),
        listed("int8", [2], int_val=[-128]),
        listed("bool", [3], bool_val=[False, True]),
        listed("float32", [0, 2]),
    ],
)
def test_every_encoding_of_a_constant(tensor):
    graph = constant_graph(tensor)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        expected = session.run(tf.import_graph_def(graph, return_elements=["c:0"]))
    assert_runs_as(edgeconv.convert(graph, outputs=["c"], verify=False), [], expected)


def test_a_large_constant_of_one_value_is_not_stored():
    big = listed("float32", [2048, 2048], float_val=[0.5])
    content = edgeconv.convert(constant_graph(big), outputs=["c"], verify=False)
    assert len(content) < 10_000
    assert_runs_as(content, [], [np.full((2048, 2048), 0.5, np.float32)])


def test_a_constant_that_would_fill_the_memory_is_refused():
    tensor = listed("float32", [1, 1], float_val=[1, 2])
    for dim in tensor.tensor_shape.dim:
        dim.size = 1 << 20
    with pytest.raises(edgeconv.EdgeconvError, match="would expand to"):
        edgeconv.convert(constant_graph(tensor), outputs=["c"])


def makers(x):
    rows = tf.shape(x)[0]
    return [
        tf.fill([rows, 2], x[0, 0]),
        tf.zeros_like(x) + tf.ones_like(x),
        tf.range(1, rows * 3, 2),
        tf.range(0.0, tf.cast(rows, tf.float32), 0.5),
        tf.linspace(0.0, 1.0, rows + 1),
        tf.shape(x, tf.int64),
        tf.raw_ops.Rank(input=x),
        tf.size(x),
        tf.broadcast_to(x[:1], [rows, 2, 3]),
        tf.broadcast_dynamic_shape(tf.shape(x), [4, 1, 1]),
        tf.eye(rows),
        *tf.shape_n([x, x[1:]]),
    ]


@pytest.mark.parametrize("rows", [2, None])
def test_fills_ranges_and_shapes(rows):
    check(makers, floats(2, 3), shapes=[(rows, 3)], also=[] if rows else [[floats(5, 3)]])


def test_zero_state_shaped_by_an_unknown_batch():
    def program(x):
        state = tf.zeros(tf.stack([tf.shape(x)[0], 4]))
        return tf.matmul(tf.concat([x, state + 1], 1), floats(7, 2))

    operators = check(program, floats(1, 3), shapes=[(None, 3)], also=[[floats(6, 3)]])
    assert "FULLY_CONNECTED" in operators


def test_the_known_part_of_a_shape_folds_away():
    def program(x):
        shape = tf.shape(x)
        target = tf.concat([shape[:1], tf.stack([shape[1] * shape[-1]])], 0)
        return tf.reshape(x, target) * tf.cast(shape[2], tf.float32)

    operators = check(program, floats(2, 3, 4), shapes=[(None, 3, 4)], also=[[floats(5, 3, 4)]])
    assert sorted(operators) == ["MUL", "RESHAPE"]
