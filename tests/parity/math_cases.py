"""Cases of elementwise operators, reductions and layers."""

import numpy as np

from tests.parity.cases import FLOAT, INT8, case
from tests.support.models import const, fed, like, op, out

ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


def scale_to(dtype, low, high):
    """The scale and zero point that span a range, or none for floats."""
    if dtype == "float32":
        return None, 0
    scale = float(np.float32((high - low) / 255))
    return scale, int(np.iinfo(dtype).min - round(low / scale))


def real(pick, shape, dtype, low=-4.0, high=4.0):
    """A fed input with values in a range, which need not hold zero."""
    values = pick.array(shape, "float32", low, high)
    scale, zero_point = scale_to(dtype, min(low, 0), high)
    if scale:
        limits = np.iinfo(dtype)
        values = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
    return fed(np.asarray(values, dtype), scale, zero_point)


def result(dtype, low=-4.3, high=5.0):
    return out(dtype, *scale_to(dtype, low, high))


def fixed(dtype, scale, int8_zero_point):
    """An output whose scale the format prescribes."""
    return (
        out(dtype)
        if dtype == "float32"
        else out(dtype, scale, int8_zero_point + 128 * (dtype == "uint8"))
    )


def pair(pick):
    """Two shapes that broadcast."""
    shape = pick.dims()
    return shape, tuple(1 if pick.bool(0.3) else size for size in shape[pick.int(0, len(shape)) :])


@case("CEIL COS FLOOR NEG ROUND SIGN SIN SQUARE ZEROS_LIKE RELU_0_TO_1", FLOAT)
@case("ABS ELU EXP GELU", INT8)
@case("HARD_SWISH LEAKY_RELU RELU RELU6 RELU_N1_TO_1")
def unary(pick, name, dtype):
    options = {"GELU": {"approximate": pick.bool()}, "LEAKY_RELU": {"alpha": 0.2}}.get(name, {})
    return op(name, [real(pick, pick.dims(), dtype)], result(dtype), **options)


@case("LOG RSQRT SQRT", INT8)
def positive(pick, name, dtype):
    return op(name, [real(pick, pick.dims(), dtype, 0.2)], result(dtype, -2, 2.5))


@case("LOGISTIC TANH SOFTMAX LOG_SOFTMAX L2_NORMALIZATION")
def squashing(pick, name, dtype):
    grids = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "LOG_SOFTMAX": (1 / 16, 127)}
    x = real(pick, (*pick.dims(1, 3), pick.int(2, 9)), dtype)
    options = {"beta": 1.0} if name == "SOFTMAX" else {}
    return op(name, [x], fixed(dtype, *grids.get(name, (1 / 128, 0))), **options)


@case("ADD SUB MUL")
def arithmetic(pick, name, dtype):
    a, b = pair(pick)
    inputs = [real(pick, a, dtype), real(pick, b, dtype, -1, 2)]
    return op(name, inputs, result(dtype), fused_activation_function=pick.choice(ACTIVATIONS))


@case("ATAN2 FLOOR_DIV FLOOR_MOD POW", FLOAT)
@case("SQUARED_DIFFERENCE", INT8)
@case("DIV PRELU")
def binary(pick, name, dtype):
    a, b = pair(pick)
    x = real(pick, a, dtype, 0.1 if name == "POW" else -4)
    return op(
        name, [x, real(pick, a if name == "ATAN2" else b, dtype, 0.5, 2)], result(dtype, -9, 9)
    )


@case("MAXIMUM MINIMUM")
def extreme(pick, name, dtype):
    return op(name, [real(pick, shape, dtype) for shape in pair(pick)])


@case("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL")
def comparison(pick, name, dtype):
    values = [pick.array(shape, "int8", 0, 2).astype(dtype) for shape in pair(pick)]
    return op(name, [fed(value, *scale_to(dtype, -1, 1)) for value in values], out("bool"))


@case("LOGICAL_AND LOGICAL_OR LOGICAL_NOT", FLOAT)
def logical(pick, name, dtype):
    return op(name, [pick.tensor(s, "bool") for s in pair(pick)[: 1 + (name != "LOGICAL_NOT")]])


@case("BITWISE_XOR RIGHT_SHIFT", FLOAT)
def bitwise(pick, name, dtype):
    a, b = pair(pick)
    return op(name, [pick.tensor(a, "int32"), pick.tensor(b, "int32", 0, 31)])


@case("ADD_N", FLOAT)
def add_n(pick, name, dtype):
    shape = pick.dims()
    return op(name, [pick.tensor(shape) for _ in range(pick.int(2, 4))])


@case("CAST BITCAST", FLOAT)
def cast(pick, name, dtype):
    x = pick.tensor(pick.dims(), low=-100, high=100)
    if name == "BITCAST":
        return op(name, [x], out("int32"))
    target = pick.choice(["int32", "int64", "bool"])
    return op(name, [x], out(target), in_data_type="FLOAT32", out_data_type=target)


@case("QUANTIZE DEQUANTIZE", ("int8", "uint8"))
def quantize(pick, name, dtype):
    if name == "DEQUANTIZE":
        return op(name, [real(pick, pick.dims(), dtype)], out("float32"))
    return op(name, [real(pick, pick.dims(), pick.choice(["float32", dtype]))], result(dtype))


@case("DEQUANTIZE", FLOAT)
def widen(pick, name, dtype):
    weights = op(name, [const(pick.array(pick.dims(), "float16"))], out("float32"))
    return op("ADD", [pick.tensor((1,)), weights])


@case("FAKE_QUANT", FLOAT)
def fake_quant(pick, name, dtype):
    return op(name, [pick.tensor(pick.dims())], min=-2.0, max=3.1, num_bits=pick.int(4, 8))


@case("BUCKETIZE", FLOAT)
def bucketize(pick, name, dtype):
    boundaries = sorted(pick.array((pick.int(1, 5),)).tolist())
    return op(name, [pick.tensor(pick.dims())], out("int32"), boundaries=boundaries)


@case("REAL IMAG COMPLEX_ABS", FLOAT)
def complex_part(pick, name, dtype):
    return op(name, [pick.tensor(pick.dims(), "complex64")], out("float32"))


@case("RFFT2D", FLOAT)
def fourier(pick, name, dtype):
    sizes = [2 ** pick.int(1, 3), 2 ** pick.int(1, 3)]
    return op(name, [pick.tensor((*pick.dims(0, 1), *sizes)), sizes], out("complex64"))


@case("REDUCE_ALL REDUCE_ANY REDUCE_PROD", FLOAT)
@case("MEAN SUM REDUCE_MAX REDUCE_MIN")
def reduction(pick, name, dtype):
    shape = pick.dims(2, 3 if name == "REDUCE_PROD" else 4)
    x = (
        pick.tensor(shape, "bool")
        if name in ("REDUCE_ALL", "REDUCE_ANY")
        else real(pick, shape, dtype)
    )
    axes = [axis for axis in range(len(shape)) if pick.bool()] or [-1]
    y = result(dtype, -9, 9) if name in ("MEAN", "SUM") else like(x)
    return op(name, [x, axes], y, keep_dims=pick.bool())


@case("ARG_MAX ARG_MIN")
def position(pick, name, dtype):
    x, index_type = real(pick, pick.dims(2), dtype), pick.choice(["int32", "int64"])
    return op(name, [x, [pick.axis(len(x.shape))]], out(index_type), output_type=index_type)


@case("CUMSUM", FLOAT)
def running_sum(pick, name, dtype):
    x = pick.tensor(pick.dims())
    return op(name, [x, pick.axis(len(x.shape))], exclusive=pick.bool(), reverse=False)


@case("SEGMENT_SUM UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", FLOAT)
@case("UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM", FLOAT)
def segments(pick, name, dtype):
    count = pick.int(1, 3)
    ids = np.sort(np.arange(count + pick.int(0, 4), dtype="int32") % count)
    x = pick.tensor((len(ids), *pick.dims(0, 2)))
    return op(name, [x, ids] if name == "SEGMENT_SUM" else [x, pick.rng.permutation(ids), count])


def image(pick, dtype, channels=None):
    return real(
        pick, (pick.int(1, 2), pick.int(5, 9), pick.int(5, 9), channels or pick.int(1, 4)), dtype
    )


def window(pick):
    strides = {"stride_h": pick.int(1, 2), "stride_w": pick.int(1, 2)}
    return {"padding": pick.choice(["VALID", "SAME"]), **strides}


@case("L2_POOL_2D", FLOAT)
@case("AVERAGE_POOL_2D MAX_POOL_2D")
def pool(pick, name, dtype):
    sizes = {"filter_height": pick.int(1, 3), "filter_width": pick.int(1, 3)}
    return op(name, [image(pick, dtype)], **sizes, **window(pick))


@case("LOCAL_RESPONSE_NORMALIZATION", FLOAT)
def local_response(pick, name, dtype):
    return op(name, [image(pick, dtype)], radius=pick.int(1, 2), bias=1.5, alpha=0.3, beta=0.75)


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(pick, name, dtype):
    options = pick.choice([{}, {"half_pixel_centers": True}, {"align_corners": True}])
    return op(name, [image(pick, dtype), [pick.int(2, 19), pick.int(2, 19)]], **options)


def parameters(pick, x, shape, axis=0):
    """Weights and a bias. int8 ones have a scale for each channel."""
    channels = shape[axis]
    if x.dtype == "float32":
        return const(pick.array(shape, low=-0.5, high=0.5)), const(pick.array((channels,)))
    scale = pick.array((channels if x.dtype == "int8" else 1,), low=0.002, high=0.004)
    if x.dtype == "int8":
        weights = const(pick.array(shape, "int8", -127), scale, axis=axis)
    else:
        weights = const(pick.array(shape, "uint8"), scale, 120)
    return weights, const(
        pick.array((channels,), "int32", -9000, 9000), scale * np.float32(x.scale)
    )


@case("CONV_2D DEPTHWISE_CONV_2D")
def convolution(pick, name, dtype):
    x, kernel, count = image(pick, dtype), (pick.int(1, 3), pick.int(1, 3)), pick.int(1, 3)
    options = window(pick) | {"fused_activation_function": pick.choice(ACTIVATIONS)}
    options |= {"dilation_h_factor": pick.int(1, 2), "dilation_w_factor": pick.int(1, 2)}
    if name == "CONV_2D":
        return op(
            name, [x, *parameters(pick, x, (count, *kernel, x.shape[3]))], result(dtype), **options
        )
    inputs = [x, *parameters(pick, x, (1, *kernel, x.shape[3] * count), axis=3)]
    return op(name, inputs, result(dtype), depth_multiplier=count, **options)


def transposed_sizes(sizes, kernel, strides, padding):
    extras = [k - s if padding == "VALID" else 0 for k, s in zip(kernel, strides, strict=True)]
    return [n * s + extra for n, s, extra in zip(sizes, strides, extras, strict=True)]


@case("TRANSPOSE_CONV")
def transposed(pick, name, dtype):
    x, kernel, count = image(pick, dtype), (pick.int(2, 4), pick.int(2, 4)), pick.int(1, 3)
    options = window(pick)
    strides = options["stride_h"], options["stride_w"]
    shape = [
        x.shape[0],
        *transposed_sizes(x.shape[1:3], kernel, strides, options["padding"]),
        count,
    ]
    weights, bias = parameters(pick, x, (count, *kernel, x.shape[3]))
    return op(name, [shape, weights, x, bias], result(dtype, -9, 9), **options)


@case("CONV_3D CONV_3D_TRANSPOSE", FLOAT)
def volume(pick, name, dtype):
    x, count = pick.tensor((1, 4, pick.int(3, 5), pick.int(3, 5), pick.int(1, 3))), pick.int(1, 3)
    kernel, bias = [pick.int(2, 3) for _ in range(3)], pick.array((count,))
    options = window(pick) | {"stride_d": 1}
    if name == "CONV_3D":
        return op(name, [x, pick.array((*kernel, x.shape[4], count)), bias], **options)
    strides = 1, options["stride_h"], options["stride_w"]
    shape = [1, *transposed_sizes(x.shape[1:4], kernel, strides, options["padding"]), count]
    return op(name, [shape, pick.array((*kernel, count, x.shape[4])), x, bias], like(x), **options)


@case("FULLY_CONNECTED")
def dense(pick, name, dtype):
    x = real(pick, (*pick.dims(1, 3), pick.int(1, 20)), dtype)
    inputs = [x, *parameters(pick, x, (pick.int(1, 9), x.shape[-1]))]
    activation = pick.choice(ACTIVATIONS)
    return op(
        name, inputs, result(dtype), keep_num_dims=pick.bool(), fused_activation_function=activation
    )


@case("BATCH_MATMUL", INT8)
def matmul(pick, name, dtype):
    batch, (rows, depth, columns) = pick.dims(0, 2), pick.dims(3, 3)
    adj_x, adj_y = pick.bool(), pick.bool()
    a = real(pick, (*batch, *(rows, depth)[:: -1 if adj_x else 1]), dtype)
    b = real(pick, (*batch, *(depth, columns)[:: -1 if adj_y else 1]), dtype, -1, 1)
    return op(name, [a, b], result(dtype), adj_x=adj_x, adj_y=adj_y)
