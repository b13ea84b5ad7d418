"""What the converter knows about operators: their families, options and accepted types."""

from typing import Any


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


UNARY = _names(
    "ABS CAST CEIL COMPLEX_ABS COS DEQUANTIZE ELU EXP FAKE_QUANT FLOOR GELU HARD_SWISH IMAG "
    "LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG QUANTIZE REAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 "
    "ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE BUCKETIZE"
)
COMPARISONS = _names("EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL")
BINARY = COMPARISONS | _names(
    "ADD ATAN2 BITWISE_XOR DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL POW "
    "PRELU RIGHT_SHIFT SQUARED_DIFFERENCE SUB"
)
#: Each result depends on the operands at the same, broadcast, position. So an axis permutation
#: passes through unchanged.
ELEMENTWISE = UNARY | BINARY | {"SELECT_V2", "ADD_N"}
REDUCTIONS = _names("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL")
RESHAPES = _names("RESHAPE SQUEEZE EXPAND_DIMS")
#: Operators that have an effect, or whose result does not follow from their operands alone.
STATEFUL = _names(
    "ASSIGN_VARIABLE READ_VARIABLE VAR_HANDLE CALL_ONCE CUSTOM HASHTABLE HASHTABLE_FIND "
    "HASHTABLE_IMPORT HASHTABLE_SIZE MULTINOMIAL RANDOM_STANDARD_NORMAL RANDOM_UNIFORM"
)

#: Operators that only copy elements, and the operands that they copy from.
MOVES: dict[str, slice] = {
    **dict.fromkeys(
        RESHAPES
        | _names(
            "BATCH_TO_SPACE_ND BROADCAST_TO DEPTH_TO_SPACE GATHER GATHER_ND MIRROR_PAD "
            "REVERSE_SEQUENCE REVERSE_V2 SLICE SPACE_TO_DEPTH SPLIT_V STRIDED_SLICE TILE "
            "TRANSPOSE UNPACK"
        ),
        slice(0, 1),
    ),
    **dict.fromkeys(("SPLIT", "FILL", "EMBEDDING_LOOKUP"), slice(1, 2)),
    **dict.fromkeys(("CONCATENATION", "PACK"), slice(None)),
    **dict.fromkeys(("SELECT", "SELECT_V2"), slice(1, 3)),
    "DYNAMIC_UPDATE_SLICE": slice(0, 2),
}
#: Further operators whose quantized result has the scale of their first operand.
KEEP_SCALE = _names(
    "PAD PADV2 SPACE_TO_BATCH_ND MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR "
    "RESIZE_NEAREST_NEIGHBOR MAXIMUM MINIMUM REDUCE_MAX REDUCE_MIN TOPK_V2"
)

#: Options tables that are not named after their operator.
OPTIONS_TABLES = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2DOptions"),
    **dict.fromkeys(REDUCTIONS, "ReducerOptions"),
    **dict.fromkeys(("MAXIMUM", "MINIMUM"), "MaximumMinimumOptions"),
    **dict.fromkeys(("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "MULTINOMIAL"), "RandomOptions"),
    "CONV_3D_TRANSPOSE": "Conv3DOptions",
    "L2_NORMALIZATION": "L2NormOptions",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNNOptions",
}

_WINDOW = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
_DILATED = {**_WINDOW, "dilation_h_factor": 1, "dilation_w_factor": 1}
_VOLUME = {**_DILATED, "stride_d": 1, "dilation_d_factor": 1}
#: What the builder assumes for omitted options, where the schema's zero would make no sense.
DEFAULT_OPTIONS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D", "TRANSPOSE_CONV"), _WINDOW),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _DILATED),
    **dict.fromkeys(("CONV_3D", "CONV_3D_TRANSPOSE"), _VOLUME),
    "SOFTMAX": {"beta": 1.0},
}

_FLOAT = ("float32",)
_INT32 = ("int32", "float32")
_INT64 = ("int32", "int64", "float32")
_SMALL = ("int8", "uint8", "int16", *_INT64)
#: The unquantized types that LiteRT's kernels compute correctly, narrowest first. An operator
#: that is not listed takes whatever it is given.
KERNEL_TYPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        _names(
            "ATAN2 AVERAGE_POOL_2D BATCH_MATMUL CEIL CONV_2D COS DEPTHWISE_CONV_2D ELU EXP FLOOR "
            "GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC LOG_SOFTMAX MAX_POOL_2D PRELU RELU RELU6 "
            "RELU_0_TO_1 RELU_N1_TO_1 RESIZE_BILINEAR ROUND RSQRT SIN SOFTMAX SQRT SQUARE TANH"
        ),
        _FLOAT,
    ),
    **dict.fromkeys(_names("ABS ADD_N DIV FLOOR_DIV POW SIGN SQUARED_DIFFERENCE"), _INT32),
    **dict.fromkeys(
        COMPARISONS | _names("ADD SUB MUL NEG FLOOR_MOD CUMSUM SUM MEAN REDUCE_PROD RANGE"), _INT64
    ),
    **dict.fromkeys(("EQUAL", "NOT_EQUAL"), ("bool", *_INT64)),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_MIN"), _INT64),
    **dict.fromkeys(_names("MAXIMUM MINIMUM PACK SPLIT SPLIT_V TOPK_V2"), _SMALL),
    **dict.fromkeys(_names("GATHER GATHER_ND PAD PADV2 REVERSE_V2"), ("bool", "float16", *_SMALL)),
    **dict.fromkeys(("ARG_MAX", "ARG_MIN"), ("bool", "int8", "uint8", *_INT32)),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), ("int8", "uint8", *_INT64)),
    "RESIZE_NEAREST_NEIGHBOR": ("int8", "uint8", "int16", "float32"),
    "UNPACK": ("bool", "int8", "uint8", "int16", *_INT32),
}
