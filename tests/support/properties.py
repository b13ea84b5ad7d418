"""Seeded property tests of operators, and the record of which operators have one.

    @pytest.mark.parametrize("dtype", ["float32", "int8"])
    @property_test("ABS")
    def test_abs(pick, dtype):
        check(op("ABS", [pick.tensor(pick.shape(), dtype)]))

`make sweep` runs each of them again, on many more cases.
"""

import functools
import inspect
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tests.support import models, reference

SWEEP_FACTOR = 25
# Around the widths of vectors and tiles.
AWKWARD_SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65)
QUANTIZED = ("int8", "uint8", "int16")
COMMON_TYPES = ("float32", "float16", *QUANTIZED, "int32", "int64", "bool")
covered_operators = set()


class Picker:
    """Random parts of a case. Uniform draws find more in a few cases than small ones do."""

    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)

    def __repr__(self):
        return f"Picker({self.seed})"

    def int(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high + 1))

    def bool(self, chance=0.5):
        return bool(self.rng.random() < chance)

    def choice(self, options):
        return options[self.int(0, len(options) - 1)]

    def size(self, limit=65):
        return self.choice([size for size in AWKWARD_SIZES if size <= limit])

    def shape(self, min_rank=0, max_rank=4, *, empty=False, limit=4000):
        """At most `limit` elements. With `empty`, now and then none."""
        dims = []
        for _ in range(self.int(min_rank, max_rank)):
            dims.append(self.size(min(limit, self.choice([5, 65]))))
            limit //= dims[-1]
        if empty and dims and self.bool(0.1):
            dims[0] = 0
        return tuple(self.rng.permutation(dims).tolist())

    def array(self, shape, dtype="float32", low=None, high=None):
        """By default, integers span their type and floats -4 to 4."""
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "iu":
            low = np.iinfo(dtype).min if low is None else low
            high = np.iinfo(dtype).max if high is None else high
            return np.asarray(self.rng.integers(low, high, shape, dtype, endpoint=True))
        bounds = (-4 if low is None else low, 4 if high is None else high)
        real, imaginary = self.rng.uniform(*bounds, (2, *shape))
        return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real, dtype)

    def quantization(self, dtype):
        """A scale and zero point for int8, uint8 and int16, else (None, 0)."""
        if np.dtype(dtype).name not in QUANTIZED:
            return None, 0
        limits, span = np.iinfo(dtype), 2 ** self.rng.uniform(-1, 5)
        zero_point = 0 if limits.bits == 16 else self.int(limits.min, limits.max)
        return float(np.float32(span / 2**limits.bits)), zero_point

    def tensor(self, shape, dtype="float32", low=None, high=None):
        """A fed input, quantized if its type usually is."""
        return models.fed(self.array(shape, dtype, low, high), *self.quantization(dtype))

    def like(self, tensor, shape):
        """A fed input with the type and scale of another."""
        return models.fed(self.array(shape, tensor.dtype), tensor.scale, tensor.zero_point)

    def out(self, dtype):
        return models.out(dtype, *self.quantization(dtype))

    def const_or_fed(self, value, *quantization):
        return self.choice([models.const, models.fed])(value, *quantization)


def property_test(*operators, examples=12):
    """Run a test on seeded cases. It fails unless it has compared the operators that it names.

    With several operators, the test is parametrized over them if it has an argument `name`.
    """
    covered_operators.update(operators)

    def decorate(test):
        parameters = inspect.signature(test).parameters

        @functools.wraps(test)
        def run_cases(factor, request, **arguments):
            @seed(zlib.crc32(request.node.name.encode()))
            @settings(
                max_examples=examples * factor,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                report_multiple_bugs=False,
                suppress_health_check=list(HealthCheck),
            )
            @given(st.integers(0, 2**32).map(Picker))
            def run_case(pick):
                test(pick=pick, **arguments)

            reference.compared_operators.clear()
            run_case()
            claimed = {arguments["name"]} if "name" in arguments and operators else set(operators)
            assert claimed <= reference.compared_operators, "an operator was never compared"

        names = ["factor", "request", *(name for name in parameters if name != "pick")]
        kind = inspect.Parameter.KEYWORD_ONLY
        run_cases.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in names])
        if "name" in parameters and operators:
            run_cases = pytest.mark.parametrize("name", operators)(run_cases)
        long = pytest.param(SWEEP_FACTOR, id="sweep", marks=pytest.mark.sweep)
        return pytest.mark.parametrize("factor", [pytest.param(1, id="quick"), long])(run_cases)

    return decorate
