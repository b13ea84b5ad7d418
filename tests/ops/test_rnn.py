import numpy as np
import pytest

from tests.support.models import const, fed, like, op, out, variable
from tests.support.properties import property_test
from tests.support.recurrent import check_invokes, sequence, weights
from tests.support.reference import assert_refused

FORMS = ["float32", "dynamic"]


def random_options(pick):
    activation = pick.choice(["NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH"])
    return {"fused_activation_function": activation, "asymmetric_quantize_inputs": pick.bool()}


def parameters(pick, form, batches, depth, units):
    matrices = [weights(pick, form, (units, n)) for n in (depth, units)]
    return [*matrices, pick.array((units,), low=-1, high=1), variable((batches, units))]


def check_rnn(pick, outputs, form, options):
    """Without tanh, a dynamic-range layer has no inexact step, and gets no looser bound."""
    check_invokes(
        pick, outputs, form if options["fused_activation_function"] == "TANH" else "float32"
    )


@pytest.mark.parametrize("form", FORMS)
@property_test("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def test_one_direction(pick, name, form):
    batches, depth, options = pick.int(1, 3), pick.size(33), random_options(pick)
    x = pick.tensor((batches, depth))
    if name != "RNN":
        options["time_major"] = pick.bool()
        x = sequence(pick, batches, pick.choice([1, 4, 30]), depth, options["time_major"])
    inputs = [x, *parameters(pick, form, batches, depth, pick.size(33))]
    check_rnn(pick, op(name, inputs, **options), form, options)


@pytest.mark.parametrize("form", FORMS)
@property_test("BIDIRECTIONAL_SEQUENCE_RNN", examples=16)
def test_both_directions(pick, form):
    batches, depth, units = pick.int(1, 3), pick.size(33), [pick.size(33), pick.size(33)]
    options = random_options(pick) | {"time_major": pick.bool(), "merge_outputs": pick.bool()}
    steps, aux_use = pick.choice([1, 4, 30]), pick.choice(["none", "weighted", "backward"])
    if form == "dynamic" and options["time_major"]:
        # LiteRT runs the sequence once for each step, and crashes on a symmetric merged batch.
        steps = 1
        options["asymmetric_quantize_inputs"] |= options["merge_outputs"]
    x = sequence(pick, batches, steps, depth, options["time_major"])
    inputs = [x, *(p for n in units for p in parameters(pick, form, batches, depth, n))]
    inputs.append(None if aux_use == "none" else pick.tensor(x.shape))
    inputs += [weights(pick, form, (n, depth)) if aux_use == "weighted" else None for n in units]
    outputs = [like(x) for _ in range(2 - options["merge_outputs"])]
    check_rnn(pick, op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, **options), form, options)


def svdf_sizes(pick):
    batches, depth, units, rank = pick.int(1, 3), pick.size(33), pick.size(17), pick.int(1, 3)
    return batches, depth, units, rank, pick.int(1, 9)


@pytest.mark.parametrize("form", FORMS)
@property_test("SVDF")
def test_svdf(pick, form):
    batches, depth, units, rank, history = svdf_sizes(pick)
    matrices = [weights(pick, form, (units * rank, n)) for n in (depth, history)]
    bias = pick.array((units,)) if pick.bool() else None
    inputs = [
        pick.tensor((batches, depth)),
        *matrices,
        bias,
        variable((batches, units * rank * history)),
    ]
    check_invokes(pick, op("SVDF", inputs, rank=rank, **random_options(pick)), invokes=11)


@property_test("SVDF")
def test_svdf_int8(pick):
    batches, depth, units, rank, history = svdf_sizes(pick)
    x = fed(pick.array((batches, depth), "int8"), 0.031, pick.int(-128, 127))
    time = const(pick.array((units * rank, history), "int16", -3000, 3000), 1.3e-4)
    bias = const(pick.array((units,), "int32", -(10**7), 10**7)) if pick.bool() else None
    state = variable((batches, units * rank * history), "int16", pick.rng.uniform(1e-4, 3e-4))
    inputs = [x, weights(pick, "int8", (units * rank, depth)), time, bias, state]
    y = op(
        "SVDF",
        inputs,
        out("int8", 0.023, pick.int(-128, 20)),
        rank=rank,
        fused_activation_function="RELU",
    )
    check_invokes(pick, y, invokes=11)


def test_refusals():
    x, matrix = fed(np.ones((1, 4), "float32")), np.ones((4, 4), "float32")
    assert_refused(op("RNN", [x, matrix, matrix, matrix[0], variable((2, 4))]), "8 elements")
    assert_refused(op("SVDF", [x, matrix, matrix, None, variable((1, 16))], rank=3), "rank 3")
    assert_refused(op("SVDF", [x, matrix, matrix, None, variable((1, 15))], rank=2), "do not fit")
    assert_refused(op("SVDF", [x, matrix, matrix, None, matrix], rank=2), "must be a variable")
