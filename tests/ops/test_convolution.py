import numpy as np
import pytest

from edgeconv.interpreter._native import isa_names
from edgeconv.interpreter._session import Session
from tests.support.layers import ACTIVATIONS, CHANNELS, FORMATS, layer, window
from tests.support.models import build, const, fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check, run

TUNED = ("float32", "int8", "uint8")
# LiteRT's depthwise kernel takes only an int64 bias with int16.
DEPTHWISE_FORMATS = [form for form in FORMATS if form != "int16_bias32"]


def image_shape(pick, reaches, options, channels, extra=9):
    least = reaches if options["padding"] == "VALID" else [1] * len(reaches)
    return (pick.choice([1, 1, 2]), *(pick.int(n, n + extra) for n in least), channels)


def square_window(pick, size, stride, dilation=1):
    options = {"padding": pick.choice(["SAME", "SAME", "VALID"])}
    options |= dict.fromkeys(["stride_h", "stride_w"], stride)
    options |= dict.fromkeys(["dilation_h_factor", "dilation_w_factor"], dilation)
    return [size, size], [(size - 1) * dilation + 1] * 2, options


def check_layer(pick, name, operands, options):
    activation = pick.choice(ACTIVATIONS)
    inputs = [operands.input, operands.weights, operands.bias]
    options = options | operands.options | {"fused_activation_function": activation}
    check(op(name, inputs, operands.output, **options))


def check_conv(pick, form, geometry, inputs, outputs, groups=1, extra=9):
    sizes, reaches, options = geometry
    shape = image_shape(pick, reaches, options, inputs * groups, extra)
    # With one scale, LiteRT's dynamic-range kernel misplaces dilated taps and reads past the scale.
    is_plain = groups == 1 and reaches == sizes
    per_channel = True if form == "dynamic" and not is_plain else None
    outputs = max(outputs, 2) if per_channel else outputs
    operands = layer(pick, form, shape, (outputs * groups, *sizes, inputs), 0, None, per_channel)
    check_layer(pick, "CONV_2D", operands, options)


def check_depthwise(pick, form, geometry, channels, multiplier=1, extra=9):
    sizes, reaches, options = geometry
    shape = image_shape(pick, reaches, options, channels, extra)
    per_channel = True if form == "dynamic" else None
    operands = layer(pick, form, shape, (1, *sizes, channels * multiplier), 3, None, per_channel)
    check_layer(pick, "DEPTHWISE_CONV_2D", operands, options | {"depth_multiplier": multiplier})


@pytest.mark.parametrize("form", FORMATS)
@property_test("CONV_2D", examples=25)
def test_any_window(pick, form):
    check_conv(pick, form, window(pick), pick.size(17), pick.choice(CHANNELS))


@pytest.mark.parametrize("form", FORMATS)
@property_test("CONV_2D")
def test_groups(pick, form):
    check_conv(pick, form, window(pick, largest=3), pick.size(9), pick.size(17), pick.int(2, 4))


@pytest.mark.parametrize("form", FORMATS)
@property_test("CONV_2D", examples=40)
def test_pointwise(pick, form):
    inputs, outputs = (pick.choice([*CHANNELS, 96, 130, 320]) for _ in range(2))
    check_conv(
        pick, form, square_window(pick, 1, pick.choice([1, 1, 2])), inputs, outputs, extra=15
    )


@pytest.mark.parametrize("form", TUNED)
@property_test("CONV_2D", examples=25)
def test_3x3(pick, form):
    geometry = square_window(pick, 3, pick.choice([1, 1, 2]))
    check_conv(pick, form, geometry, pick.choice(CHANNELS), pick.choice(CHANNELS), extra=17)


@pytest.mark.parametrize("form", ["int8", "uint8"])
@property_test("CONV_2D", examples=30)
def test_small_weights_with_a_few_extreme_runs(pick, form):
    """Where x86 multiplies bytes in pairs, these are the pairs that would saturate."""
    sizes, reaches, options = square_window(pick, *pick.choice([(1, 1), (1, 1), (3, 2)]))
    inputs = pick.choice([30, 64, 131, 300])
    shape = image_shape(pick, reaches, options, inputs, extra=pick.choice([0, 7]))
    operands = layer(pick, form, shape, (pick.choice(CHANNELS), *sizes, inputs), 0)
    weights, limits = operands.weights.value.reshape(-1), np.iinfo(form)
    small = pick.rng.integers(-50, 50, weights.size) + np.ravel(operands.weights.zero_point)[0]
    weights[:] = small.clip(limits.min, limits.max)
    for start in pick.rng.integers(0, weights.size, 3):
        weights[start : start + 3] = pick.choice([limits.min, limits.max])
    check_layer(pick, "CONV_2D", operands, options)


@pytest.mark.parametrize("form", TUNED)
@property_test("CONV_2D", examples=12)
def test_3x3_with_enough_channels_for_winograd(pick, form):
    inputs, outputs = (pick.choice([16, 17, 24, 40, 65, 96]) for _ in range(2))
    check_conv(pick, form, square_window(pick, 3, 1), inputs, outputs, extra=30)


def assert_tiles(y, are_large):
    """The set after the portable one is AVX2 or NEON, and both have these tiles."""
    session = Session(build(y)[0], isa=isa_names()[1])
    session.allocate()
    assert ("i16_4x4" in session.plan()[0].kernels[0]) == are_large


def plain_3x3(x, weights, y):
    y.shape = (*x.value.shape[:3], len(weights.value))  # The size in the file picks the method.
    bias = const(np.zeros(len(weights.value), "int32"), 1.0)
    return op("CONV_2D", [x, weights, bias], y, padding="SAME", stride_h=1, stride_w=1)


@pytest.mark.parametrize(
    ("inputs", "weight", "are_large"),
    [(227, -128, True), (228, -128, False), (256, 113, True), (256, 114, False)],
)
def test_large_integer_tiles_at_the_limit_of_their_sums(inputs, weight, are_large):
    """They are exact below 2^25, which the second of each pair reaches."""
    x = fed(np.full((1, 32, 32, inputs), -128, "int8"), 1.0, 0)
    weights = const(np.full((64, 3, 3, inputs), weight, "int8"), 1.0)
    y = plain_3x3(x, weights, out("int8", 2.0**18.1))
    assert_tiles(y, are_large)
    assert abs(int(check(y)[0].flat[400 * 64])) > 100


@pytest.mark.parametrize(
    ("zero", "are_large"), [(27, False), (28, True), (227, True), (228, False)]
)
def test_large_integer_tiles_at_the_limit_of_their_operands(zero, are_large):
    """Extreme values in every pattern of signs, which the transforms grow most."""
    rng = np.random.default_rng(zero)
    x = fed(rng.choice(np.uint8([0, 255]), (1, 30, 33, 72)), 1.0, 128)
    weights = const(rng.choice(np.uint8([0, 255]), (80, 3, 3, 72)), 1.0, zero)
    y = plain_3x3(x, weights, out("uint8", 12000.0, 128))
    assert_tiles(y, are_large)
    assert len(np.unique(check(y)[0])) > 100


@property_test("CONV_2D", examples=6)
def test_large_winograd_tiles_give_the_same_bits_on_any_threads(pick):
    """Wide layers are split by channels, and the others by rows, in strips."""
    side, channels = pick.choice([(26, 128), (45, 32), (70, 16)])
    x = y = pick.tensor((pick.int(1, 2), side + pick.int(0, 3), side, channels))
    for size in (1, 3, 1):
        weights = const(pick.array((channels, size, size, channels), low=-1, high=1))
        operands = [y, weights, const(pick.array((channels,)))]
        y = op("CONV_2D", operands, out("float32"), padding="SAME", stride_h=1, stride_w=1)
        y.shape = x.shape
    check(y)
    for threads in (2, 3, 5):
        np.testing.assert_array_equal(run(y, threads=threads), run(y, keep_tensors=True))


@pytest.mark.parametrize("form", TUNED)
@property_test("CONV_2D", examples=20)
def test_first_layer(pick, form):
    geometry = square_window(pick, pick.choice([3, 3, 5, 7]), pick.int(1, 2))
    check_conv(pick, form, geometry, pick.choice([1, 3, 3, 4]), pick.choice(CHANNELS), extra=40)


@pytest.mark.parametrize("form", DEPTHWISE_FORMATS)
@property_test("DEPTHWISE_CONV_2D", examples=25)
def test_depthwise_any_window(pick, form):
    check_depthwise(
        pick, form, window(pick), pick.choice(CHANNELS), pick.choice([1, 1, 1, 2, 3, 8])
    )


@pytest.mark.parametrize("form", DEPTHWISE_FORMATS)
@pytest.mark.parametrize("size", [3, 5])
@property_test("DEPTHWISE_CONV_2D", examples=30)
def test_depthwise_square(pick, form, size):
    geometry = square_window(
        pick, size, *pick.choice([(1, 1), (1, 1), (2, 1), (2, 1), (1, 2), (1, 4)])
    )
    check_depthwise(pick, form, geometry, pick.choice([*CHANNELS, 96, 130]), extra=24)


@pytest.mark.parametrize("form", ["int8", "int16"])
@property_test("DEPTHWISE_CONV_2D", examples=2)
def test_depthwise_with_hundreds_of_taps(pick, form):
    check_depthwise(pick, form, square_window(pick, 25, 1), 3, extra=3)


@property_test("CONV_3D", examples=25)
def test_three_dimensions(pick):
    sizes, reaches, options = window(pick, "dhw", largest=3)
    inputs, outputs = pick.size(9), pick.size(33)
    shape = image_shape(pick, reaches, options, inputs, extra=5)
    operands = layer(pick, "float32", shape, (*sizes, inputs, outputs), 4)
    if pick.bool(0.3):
        operands.bias = None
    check_layer(pick, "CONV_3D", operands, options)


@pytest.mark.parametrize("weight", [-128, 127])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_largest_sums(dtype, weight):
    """Pairs of these products overflow 16 bits, and the int16 sums overflow 32."""
    limits = np.iinfo(dtype)
    x = fed(np.full((1, 3, 3, 128), limits.min, dtype), 1.0, limits.max if limits.bits == 8 else 0)
    weights = const(np.full((17, 3, 3, 128), weight, "int8"), 1.0)
    bias = const(np.zeros(17, "int32" if dtype == "int8" else "int64"), 1.0)
    y = out(dtype, 1152 * 128 * 2.3)
    (result,) = check(op("CONV_2D", [x, weights, bias], y, stride_h=1, stride_w=1))
    assert len(np.unique(result)) == 3


@pytest.mark.parametrize(
    ("weights", "bias", "options", "message"),
    [
        ((4, 3, 3, 2), 4, {}, "do not fit an input of 3 channels"),
        ((4, 3, 3), 4, {}, "has rank 3"),
        ((4, 3, 3, 3), 5, {}, "5 .* for 4 channels"),
        ((4, 3, 3, 3), 4, {"stride_h": 0}, "must be positive"),
        ((4, 9, 3, 3), 4, {"padding": "VALID"}, "does not fit"),
    ],
)
@pytest.mark.parametrize("weight_type", ["float32", "int8"])
def test_refusals(weights, bias, options, message, weight_type):
    x = fed(np.zeros((1, 4, 4, 3), "float32"))
    inputs = [x, const(np.ones(weights, weight_type), 1.0), np.zeros(bias, "float32")]
    assert_refused(op("CONV_2D", inputs, **{"stride_h": 1, "stride_w": 1} | options), message)


@pytest.mark.parametrize("depth", [3, 511, 513, 5000])
@property_test("CONV_2D", examples=6)
def test_int16_sums_beyond_32_bits_and_channels_that_are_all_bias(pick, depth):
    x = np.where(pick.rng.random((1, 3, 3, depth)) < pick.choice([0, 0.5]), 32767, -32768)
    weights = np.where(pick.rng.random((19, 1, 1, depth)) < pick.choice([0, 0.5]), 127, -127)
    scales = np.float32(2 ** pick.rng.uniform(-18, -6, 19) / depth)
    bias = (pick.rng.uniform(-20000, 20000, 19) / scales).astype("int64")
    operands = [fed(x.astype("int16"), 1.0), const(weights.astype("int8"), scales)]
    options = {"stride_h": 1, "stride_w": 1}
    check(op("CONV_2D", [*operands, const(bias, scales)], out("int16", 1.0), **options))


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("shift", [0, 1, 7, 13, 14, 15])
def test_sums_that_all_but_tie(name, shift):
    """Each channel's sums pass the one step of its output that is closest to a tie."""
    count, rng = 256, np.random.default_rng(shift)
    scales = np.float32(rng.uniform(0.5, 0.98, count) / 2**shift)
    scales[:8] = 0.5 / 2**shift
    ratios = scales.astype("float64") * np.float32(1.0101)
    steps = np.arange(-200, 56)[:, None] - 0.5
    ties = (steps - np.sign(steps) * (shift > 0) / 2 ** (shift + 1)) / ratios
    closest = ties[np.abs(ties - ties.round()).argmin(axis=0), np.arange(count)]
    is_depthwise = name == "DEPTHWISE_CONV_2D"
    x = np.arange(-2, 3, dtype="int8").reshape(1, 1, 5, 1).repeat(count if is_depthwise else 1, 3)
    weights = np.ones((1, 1, 1, count) if is_depthwise else (count, 1, 1, 1), "int8")
    for scale in 1.0101, 1:
        bias = const(closest.round().astype("int32"), scales * np.float32(scale))
        inputs = [fed(x, scale), const(weights, scales, axis=3 * is_depthwise), bias]
        check(op(name, inputs, out("int8", 1.0, 72), stride_h=1, stride_w=1))


@pytest.mark.parametrize("axis", [0, 3])
@property_test(examples=4)
def test_channels_that_are_dead_or_nearly(pick, axis):
    shape = (1, 3, 3, 96) if axis else (96, 3, 3, pick.size(33))
    x = fed(pick.array((1, 6, 6, shape[3]), "int8"), 0.5, pick.int(-128, 127))
    scales = np.float32(2 ** pick.rng.uniform(-29, -13, 96))
    bias = np.clip(pick.rng.uniform(-400, 400, 96) / scales, -2e9, 2e9).astype("int32")
    inputs = [x, const(pick.array(shape, "int8"), scales, axis=axis), const(bias, scales / 2)]
    name, y = "DEPTHWISE_CONV_2D" if axis else "CONV_2D", out("int8", 1.0, pick.int(-128, 127))
    check(op(name, inputs, y, stride_h=1, stride_w=1))
