import numpy as np
import pytest

from edgeconv.interpreter._session import Session
from tests.support.models import build, const, fed, like, op, out
from tests.support.properties import QUANTIZED, property_test
from tests.support.reference import assert_refused, check, paths

ACTIVATIONS = ["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


def broadcasting_shapes(pick, max_rank=4):
    """Two shapes: equal, or with a scalar, a suffix or any ones."""
    shape = pick.shape(0, max_rank)
    if shape and pick.bool(0.2):
        shape = (*pick.shape(0, len(shape) - 1, limit=12), pick.choice([128, 257, 300]))

    def thinned():
        dims = [1 if pick.bool(0.4) else dim for dim in shape]
        return tuple(dims[pick.int(0, len(dims) // 2) :])

    pair = pick.choice(
        [
            (shape, shape),
            (shape, ()),
            (shape, shape[-1:]),
            (shape, thinned()),
            (thinned(), thinned()),
        ]
    )
    return pair[:: pick.choice([1, -1])]


def operands(pick, dtype, low=None, high=None, *, quantized=True, max_rank=4):
    """Two tensors that broadcast, of which one may be a constant."""
    makers = pick.choice([(fed, fed), (fed, const), (const, fed)])
    return [
        make(pick.array(shape, dtype, low, high), *(pick.quantization(dtype) if quantized else ()))
        for make, shape in zip(makers, broadcasting_shapes(pick, max_rank), strict=True)
    ]


def avoid(tensor, value):
    tensor.value = np.where(tensor.value == value, tensor.value ^ 1, tensor.value).astype(
        tensor.dtype
    )


def every_pair(dtype, a_quantization, b_quantization):
    values = np.arange(256).astype(dtype)
    a, b = np.meshgrid(values, values)
    return [fed(a, *a_quantization), fed(b, *b_quantization)]


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", *QUANTIZED])
@property_test("ADD", "SUB", "MUL", examples=20)
def test_arithmetic(pick, name, dtype):
    inputs = operands(pick, dtype, max_rank=6)
    check(
        op(name, inputs, pick.out(dtype), fused_activation_function=pick.choice(ACTIVATIONS)),
        tolerance=0,
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@property_test("ADD", "SUB", "MUL", "PRELU", examples=8)
def test_every_pair_of_bytes(pick, name, dtype):
    inputs = every_pair(dtype, pick.quantization(dtype), pick.quantization(dtype))
    check(op(name, inputs, pick.out(dtype)))


@property_test("ADD", "SUB", "MUL", "DIV", "PRELU", examples=4)
def test_multipliers_to_the_last_bit(pick, name):
    """Only many unsaturated int16 results show whether a ratio was worked out in float32."""
    scales = pick.rng.uniform(1, 2, 3) * {
        "MUL": [1, 2**-15, 2],
        "DIV": [1, 2**-15, 2],
        "PRELU": [1, 2**-7, 2],
    }.get(name, [1, 1, 3])
    b = pick.array((50000,), "int8") if name == "PRELU" else pick.array((50000,), "int16") | 0x4000
    inputs = [fed(pick.array((50000,), "int16"), scales[0]), fed(b, scales[1])]
    check(op(name, inputs, out("int16", scales[2])))


@pytest.mark.parametrize("name", ["ADD", "SUB"])
@pytest.mark.parametrize("scales", [(1, 1, 1), (1, 1, 2), (1, 0.5, 4), (1, 1e-7, 1), (1, 3, 0.002)])
def test_sums_with_ties_or_extreme_scales(name, scales):
    inputs = every_pair("int8", (scales[0], 3), (scales[1], -7))
    check(op(name, inputs, out("int8", scales[2], 5)))


def test_most_residual_adds_take_the_linear_kernel():
    rng, kernels = np.random.default_rng(0), []
    for a, b, total in rng.uniform(0.03, 0.1, (20, 3)):
        content, _ = build(op("ADD", every_pair("int8", (a, -4), (b, 9)), out("int8", total, 2)))
        session = Session(content, isa=paths()[-1][0])
        session.allocate()
        kernels += session.plan()[0].kernels
    assert sum("linear" in kernel for kernel in kernels) >= 16


@property_test("ADD", "SUB")
def test_int16_with_scales_that_are_powers_of_two(pick, name):
    shape, scales = pick.shape(), [2.0**-10, 2.0 ** -pick.int(10, 14)]
    inputs = [fed(pick.array(shape, "int16"), s) for s in scales[:: pick.choice([1, -1])]]
    check(op(name, inputs, out("int16", scales[0]), pot_scale_int16=pick.bool(0.8)))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("ADD", "int16"),
        ("MUL", "int16"),
        ("MUL", "uint32"),
        ("MUL", "complex64"),
        ("ADD", "float16"),
        ("MUL", "float16"),
    ],
)
@property_test(examples=4)
def test_less_common_types(pick, name, dtype):
    bounds = (0, 150) if "int" in dtype else ()
    check(op(name, operands(pick, dtype, *bounds, quantized=False)))


@pytest.mark.parametrize("dtype", ["float32", "int32", *QUANTIZED])
@property_test("DIV")
def test_div(pick, dtype):
    a, b = operands(pick, dtype)
    if dtype != "float32":
        b.value = np.where(
            np.isin(b.value, [0, b.zero_point]), 1 + (b.zero_point == 1), b.value
        ).astype(dtype)
    check(
        op("DIV", [a, b], pick.out(dtype), fused_activation_function=pick.choice(ACTIVATIONS)),
        tolerance=0,
    )


@pytest.mark.parametrize("scale", [1e-7, 1e-5, 1.0, 1e5, 1e9])
def test_div_where_the_reference_shifts_too_far(scale):
    a = np.int16([[1], [-7], [1000], [5000], [-32768], [32767]])
    b = np.int16([1, -1, 3, 17, 1000, 30000])
    y = out("int16", scale, 0)
    check(op("DIV", [fed(a, 4e-4, 0), fed(b, 2e-5, 0)], y), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int64", *QUANTIZED])
@property_test("MAXIMUM", "MINIMUM", examples=6)
def test_extremes(pick, name, dtype):
    a, b = operands(pick, dtype)
    b.scale, b.zero_point = a.scale, a.zero_point
    check(op(name, [a, b]), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int8"])
@property_test("SQUARED_DIFFERENCE")
def test_squared_difference(pick, dtype):
    bounds = (-9999, 9999) if dtype == "int32" else ()
    check(op("SQUARED_DIFFERENCE", operands(pick, dtype, *bounds), pick.out(dtype)), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", *QUANTIZED])
@property_test("PRELU")
def test_prelu(pick, dtype):
    shape = pick.shape(1)
    slope_type = "int8" if dtype == "int16" else dtype
    slopes = pick.array(pick.choice([shape, shape[-1:], (1,), (*shape[:-1], 1)]), slope_type)
    inputs = [pick.tensor(shape, dtype), pick.const_or_fed(slopes, *pick.quantization(slope_type))]
    check(op("PRELU", inputs, pick.out(dtype)), tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "int32", "int16", "int8"])
@property_test("FLOOR_DIV", "FLOOR_MOD", examples=6)
def test_floor_division(pick, name, dtype):
    a, b = operands(pick, dtype, -100, 100, quantized=False)
    if dtype != "float32":
        avoid(b, 0)
    check(op(name, [a, b]), tolerance=0)


@property_test("POW")
def test_pow(pick):
    check(op("POW", operands(pick, "float32", 0.1, 3)), tolerance=1e-6)
    check(op("POW", operands(pick, "int32", 0, 9)))
    exponent = np.float32(pick.choice([2, 3, -1, 4]))
    check(op("POW", [pick.tensor(pick.shape()), exponent]), tolerance=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@property_test("ATAN2", examples=4)
def test_atan2(pick, dtype):
    shape = pick.shape()
    check(op("ATAN2", [pick.tensor(shape, dtype), pick.tensor(shape, dtype)]), tolerance=1e-6)


@property_test("LOGICAL_AND", "LOGICAL_OR")
def test_logical(pick, name):
    check(op(name, operands(pick, "bool")))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32"])
@property_test("BITWISE_XOR", "RIGHT_SHIFT", examples=4)
def test_bitwise(pick, name, dtype):
    a, b = operands(pick, dtype, quantized=False)
    if name == "RIGHT_SHIFT":
        b.value = pick.array(b.shape, dtype, 0 if dtype[0] == "u" else -2, 40)
    check(op(name, [a, b]))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@property_test("ADD_N", examples=6)
def test_add_n(pick, dtype):
    shape = pick.shape()
    check(op("ADD_N", [pick.tensor(shape, dtype) for _ in range(pick.int(2, 5))]), tolerance=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@property_test(examples=8)
def test_chains_that_are_fused_and_threaded(pick, dtype):
    shape = (2, pick.int(60, 70), pick.int(20, 40), pick.choice([3, 17, 24, 64]))
    x = pick.tensor(shape, dtype)
    for _ in range(4):
        other = pick.choice([shape, shape[-1:], (), (*shape[:-1], 1), (2, 1, 1, shape[-1])])
        y = pick.const_or_fed(pick.array(other, dtype), *pick.quantization(dtype))
        x = op(pick.choice(["ADD", "SUB", "MUL"]), [x, y][:: pick.choice([1, -1])], pick.out(dtype))
    check(x, tolerance=0)


def test_empty_operands():
    check(op("ADD", [fed(np.zeros((2, 0, 3), "float32")), np.ones(3, "float32")]))


def test_infinities_and_nans_pass_through():
    x = np.array([np.inf, -np.inf, np.nan, 1] * 9, "float32")
    check(op("MUL", [fed(x), 2.0]), expected=x * 2)


def test_the_one_quotient_that_overflows_wraps():
    x = np.array([np.iinfo("int64").min, 7])
    check(op("FLOOR_DIV", [fed(x), np.int64(-1)]), expected=-x)


@pytest.mark.parametrize("make", [const, fed])
@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_integer_division_by_zero_is_refused(name, make):
    assert_refused(op(name, [fed([4, 5]), make([2, 0])]), "division by zero")


def test_bad_operands_are_refused():
    x, q = fed(np.ones((2, 3), "float32")), fed(np.ones(3, "int8"), 0.5)
    assert_refused(op("ADD", [x, [1.0, 2.0]]), "do not broadcast")
    assert_refused(op("ADD", [x, [1]]), "is FLOAT32 but")
    assert_refused(op("ADD", [q, const(q.value)], like(q)), "needs one positive scale")
    assert_refused(op("POW", [fed([2]), fed([-1])]), "negative power")
    assert_refused(op("ADD_N", [x, [1.0]]), "differ")
