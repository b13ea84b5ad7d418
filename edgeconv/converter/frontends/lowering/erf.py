"""The error function, which .tflite has only inside GELU."""

import math

import numpy as np

from edgeconv.converter.frontends.lowering.value import Value, clip, emit, where
from edgeconv.graph import Tensor

# erf(x) = tanh(x * P(x * x)). P is a minimax fit on [0, 4], with a relative error of 1e-7 in erf;
# beyond 4, erf is 1 in float32.
_LIMIT = 4.0
_COEFFICIENTS = (
    1.12837927,
    0.102769056,
    -0.000191830528,
    -0.000619784892,
    8.76374135e-05,
    -5.66848945e-06,
    1.41853003e-07,
)
# erfc(x) = t * exp(Q(t) - x * x) with t = 2 / (2 + x). Q is a least-squares fit at Chebyshev
# points for x in [0, 10], with a relative error of 8e-7; beyond 10, erfc is 0 in float32.
_TAIL_COEFFICIENTS = (
    -1.26547794,
    0.998576941,
    0.39417261,
    -0.040865868,
    0.352873231,
    -1.0049527,
    0.75412425,
    -0.188451256,
)


def _polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    result = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


def erf(x: Value) -> Value:
    x = clip(x, -_LIMIT, _LIMIT)
    return emit("TANH", x * _polynomial(x * x, _COEFFICIENTS))


def erfc(x: Value) -> Value:
    """1 - erf(x), without the cancellation that would erase its tail."""
    t = 2 / (abs(x) + 2)
    tail = t * emit("EXP", _polynomial(t, _TAIL_COEFFICIENTS) - x * x)
    return where(x < 0, 2 - tail, tail)


def multiply(a: Value, b: Value) -> Value:
    """`a * b`, as a GELU where the product completes `x * (1 + erf(x / sqrt(2))) / 2`."""
    if a.is_float:
        for first, second in ((a.tensor, b.tensor), (b.tensor, a.tensor)):
            (x, x_factor), (gate, gate_factor) = _scaled(first), _scaled(second)
            if _is_gate(gate, x):
                return _times(emit("GELU", x, approximate=False), 2 * x_factor * gate_factor)
            if x.producer and x.producer.op == "GELU" and (factor := _scalar(second, x.rank)):
                return _times(Value(x), x_factor * factor)
    return a * b


def _times(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor


def _scalar(tensor: Tensor, rank: int) -> float | None:
    """The value of a constant that broadcasts against the given rank without adding to it."""
    if tensor.data is None or tensor.data.size != 1 or tensor.rank > rank:
        return None
    return float(tensor.data.item())


def _with_scalar(tensor: Tensor, op: str) -> tuple[Tensor, float] | None:
    """(x, c) if the tensor is `op(x, c)`."""
    if tensor.producer is None or tensor.producer.op != op:
        return None
    a, b = tensor.producer.operands
    for x, other in [(a, b)] if op == "DIV" else [(a, b), (b, a)]:
        if (value := _scalar(other, x.rank)) is not None:
            return x, value
    return None


def _scaled(tensor: Tensor) -> tuple[Tensor, float]:
    """(x, c) such that the tensor is `x * c`."""
    if (found := _with_scalar(tensor, "DIV")) and found[1]:
        return found[0], 1 / found[1]
    return _with_scalar(tensor, "MUL") or (tensor, 1.0)


def _is_gate(gate: Tensor, x: Tensor) -> bool:
    """Whether `gate` is `1 + erf(x / sqrt(2))`."""
    found = _with_scalar(gate, "ADD")
    argument = _erf_argument(found[0]) if found and found[1] == 1 else None
    if argument is None:
        return False
    base, factor = _scaled(argument)
    return base is x and math.isclose(factor, math.sqrt(0.5), rel_tol=1e-6)


def _erf_argument(tensor: Tensor) -> Tensor | None:
    """x, if the tensor came from `erf(x)`, which the polynomial's constant term gives away."""
    tanh = tensor.producer
    product = tanh.input(0).producer if tanh and tanh.op == "TANH" else None
    if product is None or product.op != "MUL":
        return None
    last_term = _with_scalar(product.input(1), "ADD")
    upper = _with_scalar(product.input(0), "MINIMUM")
    lower = upper and _with_scalar(upper[0], "MAXIMUM")
    if lower and last_term and last_term[1] == np.float32(_COEFFICIENTS[0]):
        return lower[0]
    return None
