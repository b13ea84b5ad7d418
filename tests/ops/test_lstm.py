import platform

import numpy as np
import pytest

from tests.support import reference
from tests.support.models import const, fed, like, op, out, variable
from tests.support.properties import property_test
from tests.support.recurrent import TOLERANCES, check_invokes, sequence, weights
from tests.support.reference import assert_refused, check, run

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
FLOAT_FORMS = ["float32", "dynamic"]


class Cell:
    """The random structure of one direction."""

    def __init__(self, pick, normalizes=True):
        self.is_coupled, self.has_peepholes, self.projects = (pick.bool() for _ in range(3))
        self.normalizes = normalizes and pick.bool()
        self.units = pick.choice([4, 7, 16, 20, 33] if self.normalizes else [1, 2, 7, 16, 20, 33])
        self.outputs = pick.int(1, self.units) if self.projects else self.units

    def per_gate(self, make, present=True, count=4):
        return [make() if present and (i or not self.is_coupled) else None for i in range(count)]

    def parameters(self, pick, form, depth, peephole=None, bias=None):
        peephole = peephole or (lambda: weights(pick, form, (self.units,)))
        bias = bias or (lambda count: const(pick.array((count,), low=-1, high=1)))
        return [
            *self.per_gate(lambda: weights(pick, form, (self.units, depth))),
            *self.per_gate(lambda: weights(pick, form, (self.units, self.outputs))),
            *self.per_gate(peephole, self.has_peepholes, 3),
            *self.per_gate(lambda: bias(self.units)),
            weights(pick, form, (self.outputs, self.units)) if self.projects else None,
            bias(self.outputs) if self.projects and pick.bool() else None,
        ]

    def state(self, batches):
        return [variable((batches, self.outputs)), variable((batches, self.units))]


def random_options(pick):
    return {
        "fused_activation_function": pick.choice(["TANH", "TANH", "TANH", "RELU_N1_TO_1"]),
        "cell_clip": pick.choice([0.0, 0.7, 10.0]),
        "proj_clip": pick.choice([0.0, 0.4]),
        "asymmetric_quantize_inputs": pick.bool(),
    }


def input_for(pick, name, options, batches, longest=30):
    if name == "LSTM":
        return pick.tensor((batches, pick.size(33)))
    options["time_major"] = pick.bool()
    steps = pick.choice([1, 3, longest])
    return sequence(pick, batches, steps, pick.size(33), options["time_major"])


def float_lstm(pick, name, form, batches, longest=30):
    # Normalization magnifies a tipped value beyond the bound, so it has the stricter test below.
    cell, options = Cell(pick, form == "float32" or longest < 5), random_options(pick)
    x = input_for(pick, name, options, batches, longest)
    inputs = [x, *cell.parameters(pick, form, x.shape[-1]), *cell.state(batches)]
    if cell.normalizes or pick.bool():
        inputs += cell.per_gate(lambda: weights(pick, "float32", (cell.units,)), cell.normalizes)
    return op(name, inputs, **options)


@pytest.mark.parametrize("form", FLOAT_FORMS)
@property_test("LSTM", SEQUENCE, examples=16)
def test_float(pick, name, form):
    check_invokes(pick, float_lstm(pick, name, form, pick.int(1, 3)), form)


@property_test(SEQUENCE, examples=16)
def test_most_dynamic_range_sequences_match_like_floats(pick):
    y = float_lstm(pick, SEQUENCE, "dynamic", batches=5, longest=4)
    (expected,), (actual,) = check(y, tolerance=1), run(y)
    others = (0, 2) if y.producer.options["time_major"] else (1, 2)
    errors = np.abs(actual - expected).max(axis=others)
    assert np.median(errors) <= reference.FLOAT_TOLERANCE * np.abs(expected).max()


@pytest.mark.parametrize("form", FLOAT_FORMS)
@property_test(SEQUENCE, examples=4)
def test_diagonal_recurrence(pick, form):
    cell, x = Cell(pick, normalizes=False), sequence(pick, 2, 5, 6, time_major=False)
    cell.projects, cell.outputs = False, cell.units
    parameters = cell.parameters(pick, form, 6)
    parameters[4:8] = cell.per_gate(lambda: weights(pick, "float32", (cell.units,)))
    options = random_options(pick) | {"diagonal_recurrent_tensors": True}
    check_invokes(pick, op(SEQUENCE, [x, *parameters, *cell.state(2)], **options))


@property_test(SEQUENCE, examples=4)
def test_state_that_the_graph_computes(pick):
    """Keras exports an initial state as the result of other operators, marked as a variable."""
    cell, x = Cell(pick, normalizes=False), sequence(pick, 2, 3, 6, time_major=False)
    hidden, memory = cell.state(2)
    op("FILL", [list(hidden.shape), 0.25], hidden)
    op("NEG", [pick.tensor(memory.shape)], memory)
    inputs = [x, *cell.parameters(pick, "float32", 6), hidden, memory]
    y = op(SEQUENCE, inputs, **random_options(pick))
    check_invokes(pick, y)


@property_test("LSTM", SEQUENCE, examples=40)
def test_int8(pick, name):
    cell, options, batches = Cell(pick), random_options(pick), pick.int(1, 3)
    options["fused_activation_function"] = "TANH"
    x = pick.tensor(input_for(pick, name, options, batches).shape, "int8")

    def shorts(reach):
        return const(pick.array((cell.units,), "int16"), float(np.float32(reach / 32767)))

    def bias(count):
        return const(pick.array((count,), "int32", -3000, 3000))

    parameters = cell.parameters(pick, "int8", x.shape[-1], lambda: shorts(0.5), bias)
    y = out("int8", float(np.float32(pick.rng.uniform(0.003, 0.008))), pick.int(-20, 20))
    hidden = variable((batches, cell.outputs), "int8", y.scale, y.zero_point)
    memory = variable((batches, cell.units), "int16", 2.0 ** pick.int(-15, -9))
    norms = cell.per_gate(lambda: shorts(pick.rng.uniform(0.5, 6)), cell.normalizes)
    gates = [out("int16", float(np.float32(2 ** pick.rng.uniform(-13, -4)))) for _ in range(4)]
    unprojected = out("int8", 0.0071, pick.choice([0, 9, -128])) if cell.projects else like(y)
    inputs = [x, *parameters, hidden, memory, *norms]
    check_invokes(pick, op(name, inputs, y, intermediates=[*gates, unprojected], **options))


@pytest.mark.parametrize("form", FLOAT_FORMS)
@property_test("BIDIRECTIONAL_SEQUENCE_LSTM", examples=16)
def test_both_directions(pick, form):
    cells, options, batches = [Cell(pick, False), Cell(pick, False)], random_options(pick), 2
    x = input_for(pick, SEQUENCE, options, batches)
    depth, aux_use = x.shape[-1], pick.choice(["none", "weighted", "backward"])
    # LiteRT checks both directions against the sizes of the first.
    for key in "units", "outputs", "projects", "is_coupled":
        setattr(cells[1], key, getattr(cells[0], key))
    inputs = [x, *(p for cell in cells for p in cell.parameters(pick, form, depth))]
    inputs += [state for cell in cells for state in cell.state(batches)]
    inputs.append(None if aux_use == "none" else pick.tensor(x.shape))
    for cell in cells:
        shape = cell.units, depth
        inputs += cell.per_gate(lambda s=shape: weights(pick, form, s), aux_use == "weighted")
    name = "BIDIRECTIONAL_SEQUENCE_LSTM"
    apart = check_invokes(pick, op(name, inputs, [like(x), like(x)], **options), form)
    # With merged outputs, LiteRT reads beyond the state of a batch-major sequence.
    merged = op(name, inputs, merge_outputs=True, **options)
    check(merged, expected=np.concatenate(apart, axis=-1), tolerance=TOLERANCES[form])


def basic_lstm(inputs, outputs):
    return op(
        "LSTM", inputs, outputs, version=2, kernel_type="BASIC", fused_activation_function="TANH"
    )


@property_test("LSTM", examples=6)
def test_basic_float(pick):
    batches, depth, units = pick.int(1, 3), pick.size(33), pick.size(33)
    matrix, bias = weights(pick, "float32", (4 * units, depth + units)), pick.array((4 * units,))
    hidden, memory = variable((batches, units)), variable((batches, units))
    inputs = [pick.tensor((batches, depth)), hidden, matrix, bias, memory]
    check_invokes(pick, basic_lstm(inputs, [out("float32") for _ in range(4)]))


def basic_outputs():
    return [
        out("uint8", 1 / 128, 128),
        out("int16", 2**-11),
        out("uint8", 1 / 128, 128),
        out("int16", 2**-12),
    ]


@property_test("LSTM", examples=8)
def test_basic_uint8(pick):
    batches, depth, units = pick.int(1, 3), pick.size(33), pick.size(33)
    x, hidden = (fed(pick.array((batches, n), "uint8"), 1 / 128, 128) for n in (depth, units))
    # Below a multiplier of a half, LiteRT's own rounding here depends on the CPU.
    scale = pick.choice([0.017, 0.003]) if platform.machine() == "x86_64" else 0.017
    matrix = const(pick.array((4 * units, depth + units), "uint8"), scale, pick.int(100, 150))
    bias = const(pick.array((4 * units,), "int32", -9000, 9000), scale / 128)
    memory = fed(pick.array((batches, units), "int16"), 2**-11)
    check(basic_lstm([x, hidden, matrix, bias, memory], basic_outputs()))


def test_every_gate_value():
    """The bias alone sets the gates, so that each function sees all 65536 arguments."""
    values = np.arange(-(2**15), 2**15)
    x = hidden = fed(np.zeros((1, 64), "uint8"), 1 / 128, 128)
    matrix, memory = (
        const(np.zeros((256, 128), "uint8"), 1.0),
        fed(np.full((1, 64), 32767, "int16"), 2**-11),
    )
    bias = fed(np.zeros(256, "int32"), 2**-12)
    feeds = [
        [x.value, np.tile(run, 4).astype("int32"), memory.value] for run in values.reshape(-1, 64)
    ]
    check(basic_lstm([x, hidden, matrix, bias, memory], basic_outputs()), then=feeds)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (2, None, "input 2 is missing"),
        (6, None, "lacks its recurrent weights"),
        (3, np.ones((3, 5), "float32"), r"is \[3, 5\] but must be \[3, 4\]"),
        (13, np.ones(2, "float32"), "has 2 elements but needs 3"),
        (18, variable((2, 3)), "has 6 elements but needs 3"),
        (19, None, "the state is missing"),
    ],
)
def test_refusals(index, value, message):
    shapes = [(3, 4)] * 4 + [(3, 3)] * 4 + [None] * 3 + [(3,)] * 4 + [None] * 2
    parameters = [shape and np.ones(shape, "float32") for shape in shapes]
    inputs = [fed(np.ones((1, 2, 4), "float32")), *parameters, variable((1, 3)), variable((1, 3))]
    inputs[index] = value
    assert_refused(op(SEQUENCE, inputs), message)
