"""What it means for two results to match."""

from dataclasses import dataclass

import numpy as np

from edgeconv.graph import Array


@dataclass(frozen=True)
class Tolerance:
    value: float
    reason: str


TOLERANCES = {
    "float": Tolerance(
        1e-4,
        "Of the expected range. Runtimes sum in different orders, and float32 rounding grows "
        "with depth; a wrong weight, pad or axis is off by far more.",
    ),
    "float16": Tolerance(
        2e-3,
        "Of the expected range: two units in float16's last place. The source rounds each "
        "result to float16, where the converted model stays in float32.",
    ),
    "oracle gap": Tolerance(
        3,
        "Times the gap between the oracle's optimized and plain runs. A model that amplifies "
        "rounding cannot be held closer than its own runtime holds it.",
    ),
    "quantized": Tolerance(
        1,
        "Steps, for one operator on the same inputs. onnxruntime requantizes in float with ties "
        "to even; .tflite does it in fixed point with ties away from zero.",
    ),
    "tvm quantized": Tolerance(
        1,
        "Steps, for one operator on the same inputs. TVM computes a quantized operator in float "
        "and rounds once; .tflite's fixed-point kernels round twice, or read a table.",
    ),
    "tvm bilinear": Tolerance(
        2,
        "Steps. The integer RESIZE_BILINEAR kernel also rounds its positions, to 10 bits.",
    ),
    "rounded state": Tolerance(
        2 / 127,
        "Of the expected range, for a dynamic-range LSTM, RNN or SVDF. It rounds its own state "
        "to 127 steps, so a last bit can tip one over. That lasts, and can happen again.",
    ),
    "rounding noise": Tolerance(
        3,
        "Times the error from moving each weight at random by up to half a step, for a quantized "
        "operator against its float source. Rounding the weights moved them as much. The same "
        "goes for the operands that a float16 source shows us.",
    ),
}


@dataclass(frozen=True)
class Difference:
    """The largest difference between two arrays, and the most that is allowed."""

    error: float
    allowed: float
    #: The expected values' range, by which `error` is scaled in messages.
    span: float = 1
    #: What is wrong, if the arrays cannot be compared.
    problem: str = ""

    @property
    def matches(self) -> bool:
        return self.error <= self.allowed

    @property
    def relative(self) -> float:
        return self.error / self.span if self.span else self.error

    def __str__(self) -> str:
        return self.problem or f"differs by {self.error:.3g} where {self.allowed:.3g} is allowed"


def value_range(expected: Array) -> float:
    """From the least to the greatest finite value, zero included: rounding follows magnitude."""
    finite = expected[np.isfinite(expected)]
    values = np.abs(finite) if finite.dtype.kind == "c" else finite
    return float(values.max(initial=0)) - float(values.min(initial=0))


def largest_error(actual: Array, expected: Array) -> float:
    """Infinities and NaNs must be in the same places."""
    differ = (actual != expected) & ~((actual != actual) & (expected != expected))
    wide = np.result_type(actual.dtype, expected.dtype, np.float64)
    errors = np.abs(actual[differ].astype(wide) - expected[differ].astype(wide))
    least = float(differ.any() and expected.dtype.kind in "iu")  # float64 rounds large integers.
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max(initial=least))


def compare(
    actual: Array, expected: Array, *, optimized: Array | None = None, slack: float = 0
) -> Difference:
    """Integers must be equal, and floats close. `slack` widens either.

    `optimized` is the oracle's other result for the same inputs.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        problem = f"has the shape {list(actual.shape)} instead of {list(expected.shape)}"
        return Difference(np.inf, 0, problem=problem)
    error, span = largest_error(actual, expected), value_range(expected)
    if expected.dtype.kind not in "fc":
        return Difference(error, slack, span)
    allowed = TOLERANCES["float16" if expected.dtype == np.float16 else "float"].value * span
    if optimized is not None and np.shape(optimized) == expected.shape:
        gap = largest_error(np.asarray(optimized), expected)
        allowed = max(allowed, TOLERANCES["oracle gap"].value * gap if np.isfinite(gap) else 0)
    return Difference(error, allowed + slack, span)
