import numpy as np
import pytest

from tests.support.layers import layer, zero_point
from tests.support.models import fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_refused, check


def operands_for(pick, form, batches, rows, depth, channels):
    adj_x, adj_y = pick.bool(), pick.bool()
    a, b = ([dim if pick.bool(0.7) else 1 for dim in batches] for _ in range(2))
    if pick.bool(0.3):
        b = b[pick.int(0, len(b)) :]
    elif pick.bool(0.3):
        a = a[pick.int(0, len(a)) :]
    a += (depth, rows) if adj_x else (rows, depth)
    b += (channels, depth) if adj_y else (depth, channels)
    per_channel = form == "dynamic" and pick.bool()
    operands = layer(pick, form, tuple(a), tuple(b), len(b) - 1 - adj_y, depth, per_channel)
    operands.weights.is_fed = pick.bool()
    if form == "int8" and pick.bool():
        operands.weights.zero_point = zero_point(pick, "int8")
    return operands, {"adj_x": adj_x, "adj_y": adj_y}


@pytest.mark.parametrize("form", ["float32", "int8", "int16", "int16x16"])
@property_test("BATCH_MATMUL", examples=30)
def test_broadcast_batches(pick, form):
    batches = [pick.int(1, 3) for _ in range(pick.int(0, 3))]
    operands, options = operands_for(pick, form, batches, pick.size(), pick.size(), pick.size())
    check(op("BATCH_MATMUL", [operands.input, operands.weights], operands.output, **options))


@property_test("BATCH_MATMUL", examples=20)
def test_dynamic_range(pick):
    # LiteRT finds a row's scale only with at most one batch axis.
    batches = [pick.int(1, 3)] * pick.bool()
    operands, options = operands_for(pick, "dynamic", batches, *(pick.size() for _ in range(3)))
    operands.weights.value = operands.weights.value.reshape(-1, *operands.weights.shape[-2:])[0]
    operands.weights.axis -= len(operands.weights.shape) - 2
    operands.weights.shape = operands.weights.value.shape
    options["asymmetric_quantize_inputs"] = pick.bool()
    check(op("BATCH_MATMUL", [operands.input, operands.weights], operands.output, **options))


@property_test("BATCH_MATMUL")
def test_int32_sums(pick):
    operands, options = operands_for(pick, "int8", [2], pick.size(), pick.size(), pick.size())
    check(op("BATCH_MATMUL", [operands.input, operands.weights], out("int32"), **options))


@pytest.mark.parametrize("form", ["float32", "int8"])
@property_test("BATCH_MATMUL", examples=3)
def test_attention_sized(pick, form):
    operands, options = operands_for(pick, form, [1, 3], 151, 32, 128)
    check(op("BATCH_MATMUL", [operands.input, operands.weights], operands.output, **options))


@pytest.mark.parametrize(("rows", "depth", "channels"), [(0, 2, 3), (2, 0, 3), (2, 3, 0)])
def test_empty(rows, depth, channels):
    a, b = np.ones((2, rows, depth), "float32"), np.ones((2, depth, channels), "float32")
    check(op("BATCH_MATMUL", [fed(a), fed(b)]), expected=a @ b)


def test_refusals():
    a = fed(np.ones((2, 3, 4), "float32"))
    assert_refused(op("BATCH_MATMUL", [a, a]), "cannot be multiplied")
    assert_refused(op("BATCH_MATMUL", [a, np.ones((3, 4, 1), "float32")]), "do not broadcast")
    assert_refused(op("BATCH_MATMUL", [a, np.ones(4, "float32")]), "has rank 1")
