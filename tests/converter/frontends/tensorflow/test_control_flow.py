import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import edgeconv
from tests.support.tensorflow_programs import (
    assert_runs_as,
    check,
    check_v1,
    floats,
    ints,
    trace,
)

X = floats(2, 3)
both_versions = pytest.mark.parametrize("compare", [check, check_v1])


@both_versions
def test_euclid(compare):
    def gcd(a, b):
        return tf.while_loop(lambda _, b: b > 0, lambda a, b: (b, a % b), [a, b])[0]

    assert "WHILE" in compare(gcd, *ints(1071, 462), also=[ints(17, 5), ints(9, 0)])


@both_versions
def test_conditionals(compare):
    def program(x, a, b):
        def inner():
            return tf.cond(b > 0, lambda: x * 2, lambda: tf.ones([2, 3])), a + 1

        y, n = tf.cond(a > 0, inner, lambda: (-x, tf.constant(7)))
        return tf.cond(a > 0, lambda: y + 1, lambda: y[:1]), n

    compare(program, X, *ints(1, 1), also=[[X, *ints(1, 0)], [X, *ints(0, 1)]])


@both_versions
def test_branches_that_turn_a_tensor(compare):
    def program(x, a):
        turned = tf.cond(a > 0, lambda: tf.transpose(tf.reverse(x, [-1])), lambda: x)
        mixed = tf.cond(a > 0, lambda: tf.reverse(x, [0]), lambda: tf.ones([2, 3]))
        return turned, mixed, tf.cond(a > 0, lambda: tf.shape(x), lambda: ints(1, 2))

    compare(program, X, np.int32(1), also=[[X, np.int32(0)]])


@both_versions
def test_case(compare):
    def program(x, i):
        chosen = tf.case([(i > 1, lambda: x + 1), (i < 0, lambda: x - 1)], lambda: x)
        return chosen, tf.switch_case(i, [lambda: x, lambda: x * 2, lambda: -x, lambda: x * x])

    program = program if compare is check else lambda *inputs, whole=program: whole(*inputs)[0]
    compare(program, X, np.int32(0), also=[[X, np.int32(i)] for i in (1, 2, 3, 9, -1)])


@both_versions
def test_nested_loops_with_a_conditional(compare):
    def program(x, n):
        def outer(i, y):
            def inner(j, z):
                return j + 1, tf.cond(tf.equal(j % 2, 0), lambda: z + x, lambda: z * 0.5)

            return i + 1, tf.while_loop(lambda j, _: j <= i, inner, [0, y])[1]

        return tf.cond(
            n > 1, lambda: tf.while_loop(lambda i, _: i < n, outer, [0, x])[1], lambda: x
        )

    compare(program, X, np.int32(4), also=[[X, np.int32(0)]])


@both_versions
def test_a_variable_that_grows(compare):
    def program(x, n):
        def step(i, y):
            return i + 1, tf.concat([y, y[-1:] + 1], 0)

        invariants = [tf.TensorShape([]), tf.TensorShape([None, 3])]
        return tf.while_loop(lambda i, _: i < n, step, [0, x], invariants)[1]

    compare(program, X, np.int32(3), also=[[X, np.int32(0)]])


def recurrence(x, **options):
    steps = tf.shape(x)[0]
    inputs = tf.TensorArray(tf.float32, steps).unstack(x)

    def step(t, state, outputs):
        state = tf.tanh(inputs.read(t) + tf.matmul(state, floats(3, 3) / 3))
        return t + 1, state, outputs.write(t, state)

    outputs = tf.TensorArray(tf.float32, **{"size": steps, "clear_after_read": False, **options})
    _, state, outputs = tf.while_loop(lambda t, *_: t < steps, step, [0, x[0] * 0, outputs])
    return state, outputs.stack(), outputs.size(), outputs.gather([1, 0])


@both_versions
@pytest.mark.parametrize("shape", [(4, 2, 3), (40, 2, 3), (40, None, 3), (None, None, 3)])
@pytest.mark.parametrize(
    "options", [{}, {"element_shape": [2, 3]}, {"size": 0, "dynamic_size": True}]
)
def test_tensor_arrays(compare, shape, options):
    x = floats(shape[0] or 5, 2, 3)
    operators = compare(lambda x: recurrence(x, **options), x, shapes=[shape])
    assert ("WHILE" in operators) == (shape[0] != 4)


@both_versions
def test_an_array_written_in_one_branch(compare):
    def program(x):
        def step(i, kept):
            write = lambda: kept.write(kept.size(), x[i])  # noqa: E731
            return i + 1, tf.cond(x[i, 0] > 0, write, lambda: kept)

        kept = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, kept])[1].concat()

    compare(program, floats(9, 3), shapes=[(None, 3)])


@both_versions
def test_map_and_scan(compare):
    def program(x):
        return tf.map_fn(lambda row: row[:2] * 2, x), tf.scan(tf.add, x, reverse=True)

    compare(program, X, shapes=[(None, 3)], also=[[floats(5, 3)]])


def test_control_flow_that_freezing_has_lowered():
    """TensorFlow 2's freezer turns If, Case and While back into Switch and Merge nodes."""
    gain = tf.Variable(2.0)

    def program(x, i):
        tf.debugging.assert_less(i, 10)
        y = tf.cond(i > 0, lambda: recurrence(x * gain)[1], lambda: x - gain)
        return tf.switch_case(i, [lambda: y, lambda: -y, lambda: y * gain])

    x = floats(5, 2, 3)
    function = trace(program, x, np.int32(0), shapes=[(None, 2, 3), ()])
    graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
    assert {"Enter", "Merge"} <= {node.op for node in graph.node}
    content = edgeconv.convert(graph)
    for i in np.arange(-1, 4, dtype=np.int32):
        assert_runs_as(content, [x, i], [function(tf.constant(x), tf.constant(i))])


def test_a_list_that_a_loop_appends_to():
    def program(x, n):
        ops, kind = tf.raw_ops, {"element_dtype": tf.float32, "element_shape": -1}

        def step(i, items):
            return i + 1, ops.TensorListPushBack(input_handle=items, tensor=x * tf.cast(i, x.dtype))

        items = ops.EmptyTensorList(max_num_elements=-1, **kind)
        items = tf.while_loop(lambda i, _: i < n, step, [0, items])[1]
        return ops.TensorListStack(input_handle=items, **kind)

    others = [[floats(4, 3), np.int32(n)] for n in (1, 5)]
    check(program, X, np.int32(3), shapes=[(None, 3), ()], also=others)


def test_list_operators():
    def program(x):
        ops, kind = tf.raw_ops, {"element_dtype": tf.float32}
        items = ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, **kind)
        for row in (x, -x, x * 3):
            items = ops.TensorListPushBack(input_handle=items, tensor=row)
        items, last = ops.TensorListPopBack(input_handle=items, element_shape=-1, **kind)
        items = ops.TensorListResize(input_handle=items, size=4)
        blank = tf.TensorArray(tf.float32, 3, element_shape=[3])
        stacked = ops.TensorListStack(input_handle=items, element_shape=-1, **kind)
        return last, stacked, blank.stack(), blank.scatter([2, 0], x).stack()

    check(program, X)


def test_a_list_without_an_element_shape_is_refused():
    function = trace(lambda n: tf.TensorArray(tf.float32, n).stack(), np.int32(2))
    with pytest.raises(edgeconv.EdgeconvError, match="neither declared nor written"):
        edgeconv.convert(function)


def test_loop_variables_that_no_output_needs_are_dropped():
    def program(x, n):
        def step(i, y, noise):
            return i + 1, y * 2, noise + tf.random.normal([])

        return tf.while_loop(lambda i, *_: i < n, step, [0, x, 0.0])[1]

    check(program, X, np.int32(3))
