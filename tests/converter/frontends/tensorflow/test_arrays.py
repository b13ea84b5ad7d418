import numpy as np
import pytest
import tensorflow as tf

from tests.support.tensorflow_programs import (
    check,
    floats,
    ints,
)

X = floats(2, 4, 6)
S = np.s_
ROWS = [[0, 1], [1, 3], [0, 1]]

PROGRAMS = {
    "pack": lambda x: [tf.stack([x, -x, x * 2], axis) for axis in (0, 2, 3, -1, -4)],
    "unpack": lambda x: [tf.unstack(x, axis=1), tf.unstack(x, axis=-1)],
    "concat": lambda x: [tf.concat([x, x[:, :1], x[:, :0]], -2), tf.concat([x > 0, x < 1], 0)],
    "split": lambda x: [tf.split(x, 3, -1), tf.split(x, [1, -1, 1], 1), tf.split(x, 1)],
    "slice": lambda x: [tf.slice(x, [1, 0, 2], [-1, 3, -1]), tf.slice(x, [0, 0, 0], [-1, -1, -1])],
    "strided slice": lambda x: [
        x[index]
        for index in (
            S[1],
            S[-1, ::-1],
            S[..., 1:5:2],
            S[None, :, None, -2, ..., None],
            S[:, ..., -1],
            S[0, 1, 2],
            S[:, 3:0:-2, -100:100],
            S[..., None, ::-3],
            S[:, 2:2],
        )
    ],
    "int64 slice": lambda x: tf.strided_slice(x, *np.array([[0, 1], [2**62, -1], [1, 1]])),
    "reshape": lambda x: [tf.reshape(x, [-1, 8]), tf.squeeze(tf.expand_dims(x, -1), 3)],
    "tile": lambda x: tf.tile(x, [2, 1, 3]),
    "pad": lambda x: [tf.pad(x, ROWS), tf.pad(x, ROWS, constant_values=1.5)],
    "mirror pad": lambda x: [tf.pad(x, ROWS, mode) for mode in ("REFLECT", "SYMMETRIC")],
    "transpose": lambda x: [tf.transpose(x), tf.transpose(x, [1, 2, 0])],
    "reverse": lambda x: [tf.reverse(x, [0, -1]), tf.roll(x, [1, -2], [0, 2])],
    "gather": lambda x: [
        tf.gather(x, [[3, 0], [1, 1]], axis=1),
        tf.gather(x, 1, axis=-1),
        tf.gather(x, tf.argmax(x, 2) % 4, batch_dims=1),
        tf.gather_nd(x, [[[1, 3]], [[0, 2]]]),
        tf.gather_nd(x, tf.argmax(x, 1)[:, :2, None], batch_dims=1),
    ],
    "select": lambda x: [
        tf.where(x > 0, x, x[:1] * 3),
        tf.compat.v1.where(x[:, 0, 0] > x[0, 0, 0], x, -x),
        tf.where(x > 1),
    ],
    "one hot": lambda x: [
        tf.one_hot(tf.argmax(x, 1), 5),
        tf.one_hot(tf.argmin(x, 2), 6, True, False, axis=1),
    ],
    "scatter": lambda x: [
        tf.scatter_nd([[1], [0], [1]], x[0, :3], [3, 6]),
        tf.tensor_scatter_nd_add(x, [[1, 2], [0, 0]], x[0, :2]),
        tf.tensor_scatter_nd_sub(x, [[1, 2, 3]], [1.0]),
        tf.tensor_scatter_nd_update(x, [[1, 2], [0, 0]], -x[0, :2]),
    ],
    "matrix parts": lambda x: [
        tf.linalg.band_part(x, -1, 0),
        tf.linalg.band_part(x, 1, 2),
        tf.linalg.diag(x),
        tf.linalg.diag_part(x),
        tf.linalg.set_diag(x, x[:, :, 5]),
    ],
    "blocks": lambda x: [
        tf.nn.space_to_depth(x[..., None], 2),
        tf.nn.depth_to_space(tf.transpose(x, [0, 2, 1])[:, None], 2),
        tf.space_to_batch(x, [2], [[1, 1]]),
        tf.space_to_batch(x, [2, 4], [[0, 0], [1, 1]]),
        tf.batch_to_space(x, [2], [[1, 0]]),
        tf.batch_to_space(tf.concat([x, -x, x * 2], 0)[:4], [1, 2], [[0, 1], [2, 1]]),
    ],
    "unique": lambda x: tf.unique(tf.cast(x[0, 0], tf.int32)),
}


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("name", PROGRAMS)
def test_array_operators(name, batch):
    check(PROGRAMS[name], X, shapes=[(batch, 4, 6)])


def test_slices_at_run_time_positions():
    def program(x, i):
        return x[:, i], x[i - 1 :, 1:3], tf.slice(x, [0, i, 0], [2, 1, -1]), x[..., : i + 2]

    check(program, X, np.int32(1), also=[[X, np.int32(2)]])


def test_stack_reverse_sequence_unstack():
    def program(a, b, c, lengths):
        steps = tf.reverse_sequence(tf.stack([a, b, c]), lengths, seq_axis=0, batch_axis=1)
        return tf.unstack(steps)

    check(program, *(floats(4, 2, seed=seed) for seed in range(3)), ints(3, 1, 2, 0))


def test_embedding_lookup():
    table = tf.Variable(floats(10, 4))
    check(lambda ids: tf.nn.embedding_lookup(table, ids), ints([9, 0, 3], [3, 3, 1], dtype="i8"))


@pytest.mark.parametrize("shape", [(7,), (3, 4), (2, 1, 2, 2, 3)])
def test_dense_to_sparse_and_back(shape):
    def program(x):
        indices = tf.where(tf.not_equal(x, 0))
        values = tf.gather_nd(x, indices)
        sparse = tf.SparseTensor(indices, values, tf.shape(x, tf.int64))
        return indices, values, tf.sparse.to_dense(sparse, -1.0)

    check(program, np.maximum(floats(*shape), 0), also=[[np.maximum(floats(*shape), 1) - 1]])
