"""Random operands for the operators that multiply by weights, in every number format."""

import dataclasses

import numpy as np

from tests.support import models

# "int16" has an int64 bias. "dynamic" is float32 with int8 weights.
FORMATS = ("float32", "int8", "uint8", "int16", "int16_bias32", "dynamic")
ACTIVATIONS = ("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")
# On either side of every vector and tile width.
CHANNELS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 23, 24, 25, 31, 32, 33, 47, 48, 49, 63, 64, 65)


@dataclasses.dataclass
class Layer:
    input: models.Tensor
    weights: models.Tensor
    bias: models.Tensor
    output: models.Tensor
    options: dict  # those that the format needs


def stored_values(pick, shape, dtype, low=None):
    """Mostly uniform; else bell-shaped like trained weights, tiny, or at the ends of the range."""
    limits = np.iinfo(dtype)
    low = limits.min if low is None else low
    middle = (limits.min + limits.max + 1) // 2
    kind = pick.choice(["uniform", "uniform", "bell", "tiny", "ends"])
    if kind == "ends":
        chance = pick.choice([0.1, 0.5, 0.9])
        return np.where(pick.rng.random(shape) < chance, low, limits.max).astype(dtype)
    spread = {"bell": 2**limits.bits / 8, "tiny": 1.5}.get(kind)
    if spread:
        return np.clip(pick.rng.normal(middle, spread, shape).round(), low, limits.max).astype(
            dtype
        )
    return pick.array(shape, dtype, low)


def zero_point(pick, dtype):
    limits = np.iinfo(dtype)
    if limits.bits == 16:
        return 0
    return pick.choice([limits.min, limits.max, limits.min + 128, pick.int(limits.min, limits.max)])


def _typical(tensor):
    """The root mean square of the stored values less their zero point, and at least 1."""
    centred = tensor.value.astype("float64") - tensor.zero_point
    return max(1.0, np.sqrt(np.sum(centred**2) / max(centred.size, 1)))


def _weights(pick, form, shape, axis, per_channel):
    make = models.fed if pick.bool(0.15) else models.const
    if form == "float32":
        return make(pick.array(shape, low=-1, high=1))
    if per_channel is None:
        per_channel = form != "uint8" and pick.bool(0.7)
    scale = np.float32(2 ** pick.rng.uniform(-9, -7, shape[axis] if per_channel else None))
    dtype = {"uint8": "uint8", "int16x16": "int16"}.get(form, "int8")
    # LiteRT's dynamic-range kernels for x86 negate weights, which is wrong for -128.
    value = stored_values(pick, shape, dtype, -127 if form == "dynamic" else None)
    return make(value, scale, zero_point(pick, dtype) if form == "uint8" else 0, axis)


def layer(pick, form, in_shape, weight_shape, axis, depth=None, per_channel=None):
    """Operands whose results spread over the output's range, so that a wrong sum shows.

    Output channels lie along the weights' `axis`. Each output sums about `depth` products.
    """
    channels, weights = weight_shape[axis], _weights(pick, form, weight_shape, axis, per_channel)
    make_bias = models.fed if pick.bool(0.1) else models.const
    if form in ("float32", "dynamic"):
        x = pick.tensor(in_shape, low=pick.choice([-4, -1, 0]), high=pick.choice([1, 4]))
        return Layer(x, weights, make_bias(pick.array((channels,))), models.out("float32"), {})
    dtype = form if form in ("int8", "uint8") else "int16"
    scale = pick.quantization(dtype)[0]
    x = models.fed(stored_values(pick, in_shape, dtype), scale, zero_point(pick, dtype))
    depth = weights.value.size // channels if depth is None else depth
    typical_sum = _typical(x) * _typical(weights) * np.sqrt(max(depth, 1))
    sum_scale = np.float32(scale) * weights.scale
    bias_type = "int64" if form in ("int16", "int16x16") else "int32"
    bias = pick.array((channels,), bias_type, -int(typical_sum), int(typical_sum))
    # Tiny operands give multipliers above 1. Powers of two give ties.
    ratio = 2 ** (np.iinfo(dtype).bits - pick.rng.uniform(2, 4)) / typical_sum
    ratio = min(ratio, 16)
    if pick.bool(0.2):
        ratio = 2 ** np.round(np.log2(ratio))
    # LiteRT refuses a scale at which an activation's bound overflows an int32.
    out_scale = float(np.float32(max(np.ravel(sum_scale)[0] / ratio, 1e-8)))
    output = models.out(dtype, out_scale, zero_point(pick, dtype))
    options = {"quantized_bias_type": "INT32"} if form == "int16_bias32" else {}
    return Layer(x, weights, make_bias(bias, sum_scale), output, options)


def window(pick, axes="hw", largest=5, dilates=True):
    """The sizes of a random window, how far it reaches along each axis, and its options."""
    sizes = [pick.int(1, largest) for _ in axes]
    options = {"padding": pick.choice(["SAME", "VALID"])}
    reaches = []
    for axis, size in zip(axes, sizes, strict=True):
        options[f"stride_{axis}"] = pick.choice([1, 1, 2, 3])
        dilation = pick.choice([1, 1, 2, 3]) if dilates else 1
        if dilates:
            options[f"dilation_{axis}_factor"] = dilation
        reaches.append((size - 1) * dilation + 1)
    return sizes, reaches, options
