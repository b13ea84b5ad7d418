"""Operators on the bits of integers. .tflite has only XOR and a right shift, up to 32 bits."""

import numpy as np

from edgeconv.converter.frontends.lowering import arrays
from edgeconv.converter.frontends.lowering.value import (
    Value,
    binary,
    constant,
    emit,
    minimum,
    where,
)
from edgeconv.converter.frontends.onnx.registry import operator
from edgeconv.converter.frontends.onnx.tensors import interface_type, working_type
from edgeconv.errors import UnsupportedError


def _widen(x: Value) -> Value:
    if x.dtype.itemsize > 4:
        raise UnsupportedError(f"bit operations on {x.dtype} are not supported")
    return x.cast(np.int32)


@operator("BitwiseXor")
def bitwise_xor(a: Value, b: Value) -> Value:
    return emit("BITWISE_XOR", _widen(a), _widen(b)).cast(a.dtype)


@operator("BitwiseNot")
def bitwise_not(x: Value) -> Value:
    return (-1 - x.cast(np.int64 if x.dtype.itemsize > 4 else np.int32)).cast(x.dtype)


@operator("BitwiseAnd")
def bitwise_and(a: Value, b: Value) -> Value:
    # a + b = (a ^ b) + 2 * (a & b). Halving first keeps the sum from overflowing.
    x, y = _widen(a), _widen(b)
    high_x, high_y = binary("RIGHT_SHIFT", x, 1), binary("RIGHT_SHIFT", y, 1)
    return (high_x + high_y - bitwise_xor(high_x, high_y) + (x % 2) * (y % 2)).cast(a.dtype)


@operator("BitwiseOr")
def bitwise_or(a: Value, b: Value) -> Value:
    return bitwise_xor(bitwise_xor(a, b), bitwise_and(a, b))


@operator("BitShift")
def bit_shift(x: Value, amount: Value, *, direction: str) -> Value:
    bits = x.dtype.itemsize * 8
    amount = amount.cast(np.int64)
    amount = where((amount >= 0) & (amount < bits), amount, bits).cast(np.int32)
    if direction == "LEFT":
        powers = np.array([1 << n for n in range(bits)] + [0], np.uint64).view(np.int64)
        return (x.cast(np.int64) * arrays.gather(constant(powers), amount)).cast(x.dtype)
    if x.dtype == np.uint32:
        return where(amount < 32, emit("RIGHT_SHIFT", x, minimum(amount, 31).cast(x.dtype)), 0)
    return emit("RIGHT_SHIFT", _widen(x), minimum(amount, 31)).cast(x.dtype)


@operator("BitCast")
def bit_cast(x: Value, *, to: int) -> Value:
    dtype = interface_type(to, "the result")
    if dtype.itemsize != x.dtype.itemsize or dtype != working_type(to):
        raise UnsupportedError("BitCast is not supported for floats other than float32")
    if "f" not in (dtype.kind, x.dtype.kind):
        return x.cast(dtype)
    return x if dtype == x.dtype else emit("BITCAST", x, dtype=dtype)
