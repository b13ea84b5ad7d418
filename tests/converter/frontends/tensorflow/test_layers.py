import keras
import pytest
import tensorflow as tf

import edgeconv
from tests.support.tensorflow_programs import (
    assert_runs_as,
    check,
    floats,
    graph_of,
)

IMAGE = floats(2, 9, 8, 4)
PADDINGS = ["SAME", "VALID", [[0, 0], [2, 0], [1, 1], [0, 0]]]


def in_order(entries, data_format):
    if isinstance(entries, str) or data_format == "NHWC":
        return entries
    return [entries[axis] for axis in (0, 3, 1, 2)]


def check_layouts(layer, x=IMAGE):
    """TensorFlow's CPU kernels are channels-last, so that form judges both."""
    check(lambda x: layer(x, "NHWC"), x, shapes=[(None, *x.shape[1:])])

    def transposed(x):
        results = tf.nest.flatten(layer(tf.transpose(x, [0, 2, 3, 1]), "NHWC"))
        return [tf.transpose(y, [0, 3, 1, 2]) for y in results]

    check(lambda x: layer(x, "NCHW"), x.transpose(0, 3, 1, 2), reference=transposed)


@pytest.mark.parametrize("padding", PADDINGS)
def test_convolutions(padding):
    def layer(x, form):
        pads, strides = in_order(padding, form), in_order([1, 2, 2, 1], form)
        return [
            tf.nn.bias_add(
                tf.nn.conv2d(x, floats(3, 2, 4, 5), (2, 1), pads, form), floats(5), form
            ),
            tf.nn.conv2d(x, floats(3, 3, 4, 2), 1, pads, form, dilations=(2, 3)),
            tf.nn.conv2d(x, floats(3, 3, 2, 6), 1, pads, form),
            tf.nn.depthwise_conv2d(x, floats(3, 3, 4, 2), strides, pads, form),
            tf.nn.max_pool2d(x, (3, 2), (2, 1), pads, form),
        ]

    check_layouts(layer)


def test_pools_blocks_and_batch_norms():
    scale, offset, mean, variance = (floats(4, low=0.5, seed=seed) for seed in range(4))
    norm = tf.compat.v1.nn.fused_batch_norm

    def layer(x, form):
        return [
            tf.nn.avg_pool2d(x, 3, 2, "SAME", form),
            tf.nn.avg_pool2d(x, (2, 3), 1, "VALID", form),
            tf.nn.depth_to_space(x, 2, data_format=form),
            tf.nn.space_to_depth(x, 2, data_format=form),
            norm(x, scale, offset, mean, variance, 0.01, form, is_training=False)[0],
            norm(x, scale, offset, data_format=form)[0],
        ]

    check_layouts(layer, IMAGE[:, :8])


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "size"),
    [
        (3, 2, "SAME", (18, 16)),
        (4, 2, "SAME", (17, 15)),
        (1, 2, "SAME", (18, 16)),
        (3, 2, "VALID", (20, 17)),
        (3, 1, PADDINGS[2], (9, 8)),
    ],
)
def test_deconvolution(kernel, stride, padding, size):
    def layer(x, form):
        shape = tf.stack(in_order([tf.shape(x)[0], *size, 3], form))
        weights = floats(kernel, kernel, 3, 4)
        return tf.nn.conv2d_transpose(x, weights, shape, stride, in_order(padding, form), form)

    check_layouts(layer)


def test_dilated_deconvolution():
    weights = floats(3, 2, 3, 4)
    check(
        lambda x: tf.nn.conv2d_transpose(x, weights, [2, 9, 8, 3], 1, "SAME", dilations=2),
        IMAGE,
        reference=lambda x: tf.nn.atrous_conv2d_transpose(x, weights, [2, 9, 8, 3], 2, "SAME"),
    )


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_dilation_through_space_to_batch(padding):
    def program(x):
        x = tf.nn.with_space_to_batch(
            x,
            [2, 2],
            padding,
            lambda y, *_, **__: tf.nn.conv2d(y, floats(3, 3, 4, 4), 1, "VALID"),
            [3, 3],
        )
        return tf.nn.depthwise_conv2d(x, floats(2, 2, 4, 1), [1] * 4, padding, dilations=[3, 2])

    assert check(program, IMAGE) == ["CONV_2D", "DEPTHWISE_CONV_2D"]
    check(program, IMAGE, shapes=[(None, None, None, 4)], also=[[floats(1, 12, 11, 4)]])


@pytest.mark.parametrize("shape", [(2, 9, 8, 4), (None, 9, 8, 4), (None, None, None, 4)])
def test_keras_upsampling_becomes_one_resize(shape):
    operators = check(keras.layers.UpSampling2D((3, 2)), IMAGE, shapes=[shape])
    assert operators.count("RESIZE_NEAREST_NEIGHBOR") == 1
    assert "TILE" not in operators


def test_one_and_three_dimensions():
    def program(x):
        line, volume = x[:, 0], x[..., None]
        return [
            tf.nn.conv1d(line, floats(3, 4, 2), 2, "SAME"),
            tf.nn.convolution(line, floats(3, 4, 2), padding="SAME", dilations=2),
            tf.nn.conv3d(volume, floats(3, 2, 2, 1, 3), [1, 2, 1, 1, 1], "SAME"),
            tf.nn.conv3d_transpose(volume, floats(2, 3, 2, 2, 1), [2, 18, 16, 8, 2], 2, "SAME"),
            tf.nn.max_pool3d(volume, 2, 2, "VALID"),
            tf.nn.avg_pool3d(volume, 3, 2, "SAME"),
            tf.nn.local_response_normalization(x, 1, 2.0, 0.5, 0.75),
            tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 3, 1], [1, 1, 2, 1], "SAME"),
        ]

    check(program, IMAGE)


def test_operators_of_older_graphs():
    ops, window = tf.raw_ops, {"ksize": [1, 2, 2, 1], "strides": [1, 2, 1, 1]}

    def program(x):
        z = tf.complex(x, x[:1] + 1)
        return [
            ops.Concat(concat_dim=1, values=[x, -x]),
            ops.Reverse(tensor=x, dims=[False, True, True, False]),
            ops.MaxPoolV2(input=x, padding="SAME", **window),
            ops.BiasAddV1(value=tf.ensure_shape(x, [None, 9, 8, 4]), bias=floats(4)),
            ops.LinSpace(start=x[0, 0, 0, 0], stop=3.0, num=5),
            ops.ListDiff(x=tf.range(tf.rank(x)), y=[2]),
            ops.InvertPermutation(x=[2, 0, 1]),
            ops.Empty(shape=tf.shape(x), dtype=tf.float32, init=True),
            ops.Bucketize(input=x, boundaries=[-1, 0.5]),
            ops.ApproximateEqual(x=x, y=tf.math.rint(x), tolerance=0.2),
            ops.Mod(x=x, y=0.7),
            tf.nn.l2_loss(x),
            tf.math.angle(z),
            *(
                ops.ScaleAndTranslate(
                    images=x, size=[5, 12], scale=[0.6, 1.3], translation=[0.4, -1], kernel_type=k
                )
                for k in ("box", "lanczos1")
            ),
        ]

    check(program, IMAGE, shapes=[(None, 9, 8, 4)])


def test_the_batch_norm_of_the_first_inception():
    m, v, beta, gamma = (floats(4, low=0.5, seed=seed) for seed in range(4))
    graph = graph_of(
        lambda x: [tf.constant(c, name=f"c{i}") for i, c in enumerate((m, v, beta, gamma))], IMAGE
    )[0].as_graph_def()
    graph.versions.producer = 0  # Later versions refuse the operator.
    node = graph.node.add(
        name="y", op="BatchNormWithGlobalNormalization", input=["x0", "c0", "c1", "c2", "c3"]
    )
    node.attr["T"].type = tf.float32.as_datatype_enum
    node.attr["variance_epsilon"].f = 0.01
    node.attr["scale_after_normalization"].b = True
    expected = tf.nn.batch_normalization(IMAGE, m, v, beta, gamma, 0.01)
    assert_runs_as(edgeconv.convert(graph), [IMAGE], [expected])


def test_matrix_products():
    def program(a, b):
        return [
            tf.matmul(a[0], floats(5, 4), transpose_b=True),
            tf.matmul(a[0], b[0], transpose_a=True),
            tf.matmul(a, b[:1], adjoint_a=True),
            tf.tensordot(a, floats(4, 2), 1),
            tf.einsum("bij,bik->bjk", a, b),
            tf.einsum("abc,cde->abde", a, floats(4, 2, 3)),
            tf.einsum("...ii->...", a[..., :3]),
        ]

    check(program, floats(2, 3, 4), floats(2, 3, 6), shapes=[(None, 3, 4), (None, 3, 6)])
