"""Small files that once crashed the runtime or kept it busy beyond the reach of a cancel."""

import gzip
import threading

import numpy as np
import pytest

from edgeconv import EdgeconvError
from edgeconv.interpreter._native import library
from edgeconv.interpreter._session import Session
from tests.support.models import build, const, fed, like, op, out, variable
from tests.support.over_limits import nested_branches
from tests.support.reference import assert_refused, check, run

STRIDES = {"stride_h": 1, "stride_w": 1}
LONG = 1 << 22


def zeros(*shape, dtype="float32", scale=None):
    return fed(np.zeros(shape, dtype), scale)


def pool(x, width):
    return op("AVERAGE_POOL_2D", [x], filter_height=1, filter_width=width, **STRIDES)


def transposed(height, width):
    """Every output sums half of the weights."""
    shape = [1, height, width, 1]
    return op("TRANSPOSE_CONV", [shape, zeros(*shape), zeros(*shape)], out("float32"), **STRIDES)


def convolved(name, *shape, dtype="float32", weights="float32"):
    x, w = zeros(*shape, dtype=dtype, scale=1), zeros(*shape, dtype=weights, scale=1)
    return op(name, [x, w], **STRIDES)


#: The work of each grows with the square of its size.
QUADRATIC = {
    "pool": lambda: pool(zeros(1, 1, LONG, 1), LONG // 2),
    "local response": lambda: op("LOCAL_RESPONSE_NORMALIZATION", [zeros(LONG)], radius=LONG),
    "resize": lambda: op("RESIZE_BILINEAR", [zeros(1, 1, LONG, 1, dtype="uint8"), [LONG, 1]]),
    "wide convolution": lambda: convolved("CONV_2D", 1, 1, LONG, 1),
    "tall convolution": lambda: convolved("CONV_2D", 1, LONG, 1, 1),
    "mixed convolution": lambda: convolved("CONV_2D", 1, 1, LONG, 1, weights="int8"),
    "depthwise": lambda: convolved("DEPTHWISE_CONV_2D", 1, 1, LONG, 1),
    "wide transposed": lambda: transposed(1, LONG // 16),
    "tall transposed": lambda: transposed(LONG // 32, 1),
    "sum": lambda: op("ADD_N", [zeros(4 * LONG)] * 100_000),
    "empty parts": lambda: op(
        "CONCATENATION", [zeros(16 * LONG, 1), *[zeros(16 * LONG, 0)] * 10**5], axis=1
    ),
}


def assert_cancellable(session, call):
    """A call clears the flag when it starts, so the cancel is repeated."""
    finished = threading.Event()

    def keep_cancelling():
        while not finished.wait(0.05):
            library().interpreter_cancel(session._handle)

    thread = threading.Thread(target=keep_cancelling)
    thread.start()
    try:
        with pytest.raises(EdgeconvError, match="cancelled"):
            call()
    finally:
        finished.set()
        thread.join()


@pytest.mark.parametrize("name", QUADRATIC)
def test_one_slow_operator_can_be_cancelled(name):
    session = Session(build(QUADRATIC[name]())[0], threads=2)
    session.allocate()
    assert_cancellable(session, session.invoke)


def test_folding_can_be_cancelled():
    x = op("FILL", [[LONG], 1.0], out("float32"))
    session = Session(build(op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=LONG))[0])
    assert_cancellable(session, session.allocate)
    with pytest.raises(EdgeconvError, match="allocated"):
        session.invoke()


def test_preparing_a_billion_branches_can_be_cancelled():
    session = Session(nested_branches(31))
    assert_cancellable(session, session.allocate)


def test_a_depthwise_window_of_any_size():
    random = np.random.default_rng(0)
    x, w = (random.standard_normal((1, n, n, 3), "float32") for n in (40, 33))
    inputs = [fed(x), w, np.zeros(3, "float32")]
    check(op("DEPTHWISE_CONV_2D", inputs, padding="VALID", depth_multiplier=1, **STRIDES))


def test_a_join_does_not_misalign_the_floats_behind_a_bitcast():
    floats = op("NEG", [fed([1.0, 2.0])])
    as_bytes = op("RESHAPE", [op("BITCAST", [floats], out("uint8")), [-1]])
    joined = op("CONCATENATION", [const(np.uint8([7])), as_bytes])
    content, feeds = build([joined, floats])
    session = Session(content)
    assert session.run(feeds)[0].tobytes() == b"\7" + np.float32([-1, -2]).tobytes()
    assert session.outputs()[1].array().flags.aligned


def test_a_crowd_of_tensors_may_live_at_once():
    x = fed(np.arange(1500 * 3, dtype="int32").reshape(1500, 3))
    rows = op("UNPACK", [x], [like(x) for _ in range(1500)], num=1500)
    negated = [op("NEG", [row]) for row in rows[::-1]]
    [y] = run(op("PACK", negated, axis=1, values_count=1500))
    np.testing.assert_array_equal(y, -x.value[::-1].T)


def test_a_basic_lstm_without_units_is_refused():
    empty = zeros(1 << 28, 0)
    inputs = [empty, empty, zeros(0, 0), zeros(0), empty]
    assert_refused(op("LSTM", inputs, [like(empty) for _ in "abcd"], kernel_type="BASIC"), "units")


def test_an_empty_fft_makes_no_tables():
    y = op("RFFT2D", [zeros(0, 1, 4), [1, 1 << 27]], out("complex64"))
    assert run(y, memory_budget=1 << 20)[0].shape == (0, 1, (1 << 26) + 1)


def test_an_archive_is_called_what_it_is():
    with pytest.raises(EdgeconvError, match="archive; unpack it"):
        Session(gzip.compress(nested_branches(1)))


def test_an_int8_lstm_checks_its_output_before_it_scales_the_clip():
    """A float output has no scale, so the clip overflowed an int. As a seed, UBSan sees this."""
    weights, bias = const(np.ones((1, 1), "int8"), 0.5), const([0])
    states = [variable((1, 1), "int8", 0.5), variable((1, 1), "int16", 2**-11)]
    inputs = [zeros(1, 1, dtype="int8", scale=0.5), *[weights] * 8, *[None] * 3, *[bias] * 4]
    gates = [out("int8", 0.5) for _ in range(5)]
    y = op("LSTM", [*inputs, None, None, *states], out("float32"), intermediates=gates, proj_clip=1)
    assert_refused(y, "is INT8 but .* is FLOAT32")
