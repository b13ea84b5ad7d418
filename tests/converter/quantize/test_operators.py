"""Every rule gives an operator that LiteRT runs, with our bits and near the float result."""

import numpy as np
import pytest

from edgeconv.converter.quantize.rules import LSTM, RULES
from tests.support.quantizing import conv, dense, normal, operator_types, quantize, run_litert

PADS = [[0, 0], [1, 2], [2, 1], [0, 0]]
POOL = {"filter_height": 2, "filter_width": 2, "padding": "VALID"}
MASK = normal(1, 8, 8, 4) > 0


def other(b, x):
    return conv(b, x, 4, gain=1.5)


def positive(b, x):
    return b.op("ADD", b.op("ABS", x), 1.0)


def unary(op, *operands, **options):
    return lambda b, x: b.op(op, x, *operands, **options)


def binary(op):
    return lambda b, x: b.op(op, x, other(b, x))


UNARY = (
    "ABS ELU EXP GELU HARD_SWISH L2_NORMALIZATION LOGISTIC LOG_SOFTMAX RELU RELU6 RELU_0_TO_1 "
    "RELU_N1_TO_1 SOFTMAX TANH"
)
BINARY = "ADD SUB MUL MAXIMUM MINIMUM SQUARED_DIFFERENCE"
CASES = {
    **{op: unary(op) for op in UNARY.split()},
    **{op: binary(op) for op in BINARY.split()},
    **{op: unary(op, [1]) for op in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REVERSE_V2")},
    **{op: lambda b, x, op=op: b.op(op, positive(b, x)) for op in ("LOG", "RSQRT")},
    **{op: unary(op, **POOL) for op in ("AVERAGE_POOL_2D", "MAX_POOL_2D")},
    **{op: unary(op, [12, 12]) for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")},
    **{op: unary(op, block_size=2) for op in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")},
    **{op: lambda b, x, op=op: b.op(op, MASK, x, other(b, x)) for op in ("SELECT", "SELECT_V2")},
    **{op: unary(op, 3, dtype=np.int32) for op in ("ARG_MAX", "ARG_MIN")},
    "BATCH_MATMUL": lambda b, x: b.op("BATCH_MATMUL", x, other(b, x), adj_y=True),
    "BATCH_TO_SPACE_ND": lambda b, x: b.op(
        "BATCH_TO_SPACE_ND", b.reshape(x, [4, 4, 4, 4]), [2, 2], [[0, 0], [0, 1]]
    ),
    "BROADCAST_TO": unary("BROADCAST_TO", [2, 8, 8, 4]),
    "CONCATENATION": lambda b, x: b.concat([x, other(b, x), b.constant(normal(1, 8, 8, 1))], 3),
    "CONV_2D": lambda b, x: conv(b, x, 8, dilation_h_factor=2, stride_w=2),
    "DEPTHWISE_CONV_2D": unary("DEPTHWISE_CONV_2D", normal(1, 3, 3, 8), normal(8), padding="SAME"),
    "DYNAMIC_UPDATE_SLICE": unary("DYNAMIC_UPDATE_SLICE", normal(1, 2, 2, 4), [0, 1, 1, 0]),
    "EXPAND_DIMS": unary("EXPAND_DIMS", 1),
    "FULLY_CONNECTED": lambda b, x: dense(b, x, 6),
    "GATHER": unary("GATHER", [2, 0], axis=1),
    "GATHER_ND": unary("GATHER_ND", [[0, 1], [0, 5]]),
    "LEAKY_RELU": unary("LEAKY_RELU", alpha=0.2),
    "MIRROR_PAD": unary("MIRROR_PAD", PADS, mode="REFLECT"),
    "PACK": lambda b, x: b.op("PACK", x, other(b, x), axis=1),
    "PAD": unary("PAD", PADS),
    "PADV2": unary("PADV2", PADS, 5.0),
    "PRELU": unary("PRELU", normal(1, 1, 4) / 4),
    "RESHAPE": unary("RESHAPE", [16, 16]),
    "SLICE": unary("SLICE", [0, 1, 1, 0], [1, 4, 4, 2]),
    "SPACE_TO_BATCH_ND": unary("SPACE_TO_BATCH_ND", [2, 2], [[1, 1], [0, 2]]),
    "SPLIT": lambda b, x: b.op_multi("SPLIT", 3, x, num_splits=2),
    "SPLIT_V": lambda b, x: b.op_multi("SPLIT_V", x, [1, 3], 3),
    "SQUEEZE": unary("SQUEEZE", squeeze_dims=(0,)),
    "STRIDED_SLICE": unary("STRIDED_SLICE", [0, 0, 0, 0], [1, 8, 8, 4], [1, 2, 3, 1]),
    "TILE": unary("TILE", [1, 2, 1, 1]),
    "TOPK_V2": lambda b, x: b.op_multi("TOPK_V2", x, 2)[0],
    "TRANSPOSE": unary("TRANSPOSE", [0, 3, 1, 2]),
    "TRANSPOSE_CONV": lambda b, x: b.op(
        "TRANSPOSE_CONV", [1, 17, 17, 3], normal(3, 3, 3, 4), x, stride_h=2, stride_w=2
    ),
    "UNPACK": lambda b, x: b.op_multi("UNPACK", x, axis=3),
}


def test_every_rule_has_a_case():
    assert {*CASES, LSTM} == set(RULES)  # The corpus has an LSTM.


@pytest.mark.parametrize("mode", ["int8", "int16"])
@pytest.mark.parametrize("op", CASES)
def test_operator(op, mode):
    result = quantize(CASES[op], mode)
    if mode == "int16" and not RULES[op].int16:
        assert (op, "no int16 form") in [entry[1:] for entry in result.report.left_float]
        return
    assert not result.report.left_float
    assert "float32" not in [t for op, t in operator_types(result.content) if op != "DEQUANTIZE"]
    for resolver in ("BUILTIN_REF", "AUTO"):
        if op.startswith("ARG_"):
            [expected] = run_litert(result.source, result.samples)
            assert (run_litert(result.content, result.samples, resolver) == expected).mean() > 0.95
        else:
            assert result.sqnr(resolver=resolver) > (25 if mode == "int8" else 40)
    result.check_bits()


@pytest.mark.parametrize(
    "build",
    [
        unary("SQUARE"),
        unary("NEG"),
        unary("DIV", np.float32([1, 2, 3, 4])),
        lambda b, x: b.op("ADD_N", x, other(b, x), b.op("RELU", x)),
        unary("AVERAGE_POOL_2D", filter_height=8, filter_width=8, padding="VALID"),
        unary("BATCH_MATMUL", normal(1, 8, 4, 5)),
        unary("CONV_2D", normal(6, 3, 3, 2), normal(6), padding="SAME"),
        unary("FULLY_CONNECTED", normal(3, 32), None),
    ],
)
def test_other_forms(build):
    result = quantize(build)
    assert not result.operators("float32")
    assert min(result.sqnr(), result.sqnr(resolver="AUTO")) > 27
    result.check_bits()
