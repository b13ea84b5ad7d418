"""Operator versions. A runtime refuses a version newer than its own, so each is the lowest that
has the types and options that the node uses."""

from collections.abc import Iterator

from edgeconv.graph.ir import Node, Tensor
from edgeconv.graph.types import type_name


def _by_type(operators: str, **versions: int) -> dict[str, dict[str, int]]:
    return dict.fromkeys(operators.split(), versions)


#: The version that introduced each type of the main operand.
_TYPES = {
    **_by_type("ABS", INT8=2, UINT8=2, INT16=3, INT32=5),
    **_by_type("ADD", INT8=2, INT16=3, INT64=4, FLOAT16=6),
    **_by_type("ARG_MAX ARG_MIN", INT8=2, BOOL=3),
    **_by_type(
        "AVERAGE_POOL_2D MAX_POOL_2D SOFTMAX MEAN REDUCE_MAX REDUCE_MIN LOGISTIC TANH RELU6 "
        "MIRROR_PAD BATCH_MATMUL LESS GREATER_EQUAL",
        INT8=2,
        INT16=3,
    ),
    **_by_type("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND MAXIMUM MINIMUM", INT8=2, INT16=4),
    **_by_type("BROADCAST_TO", INT8=3, INT16=3),
    **_by_type("CAST", UINT32=2, INT8=3, UINT16=4, FLOAT64=5, FLOAT16=5, INT4=6, BFLOAT16=7),
    **_by_type("CONCATENATION PACK", INT8=2, INT16=3, UINT32=4),
    **_by_type("CONV_2D DEPTHWISE_CONV_2D", INT8=3, INT16=4),
    **_by_type(
        "DEPTH_TO_SPACE SPACE_TO_DEPTH GREATER LESS_EQUAL LOG_SOFTMAX "
        "L2_NORMALIZATION SQUARED_DIFFERENCE",
        INT8=2,
    ),
    **_by_type("DEQUANTIZE", INT8=2, INT16=3, FLOAT16=3, INT4=6),
    **_by_type("DYNAMIC_UPDATE_SLICE", FLOAT16=3, INT16=4),
    **_by_type("EQUAL", INT8=2, STRING=3, INT16=5),
    **_by_type("EXP LOG REDUCE_PROD SQRT SUM", INT8=2, INT16=2),
    **_by_type("FILL", BOOL=2, STRING=2, INT8=3, INT16=3, FLOAT16=4),
    **_by_type("FLOOR_DIV", FLOAT32=2, INT8=3, INT16=3),
    **_by_type("FLOOR_MOD", INT8=2, INT16=2),
    **_by_type("FULLY_CONNECTED", INT8=4, INT16=7),
    **_by_type("GATHER", INT8=2, BOOL=3, INT16=4, INT4=7),
    **_by_type("GATHER_ND", STRING=2, INT16=3, BOOL=5),
    **_by_type("GELU", INT8=2, UINT8=2, INT16=3),
    **_by_type("LEAKY_RELU", INT16=2),
    **_by_type("MUL", INT8=2, INT16=4, INT64=5, COMPLEX64=6, UINT32=7, FLOAT16=8),
    **_by_type("NOT_EQUAL", INT8=2, STRING=3, INT16=4),
    **_by_type("PAD PADV2", INT8=2, INT16=3, BOOL=5),
    **_by_type("RANGE", INT64=2),
    **_by_type("RELU", INT8=2, UINT8=2, INT16=3),
    **_by_type("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", INT8=2, INT16=4),
    **_by_type("REVERSE_V2", BOOL=2, INT8=3),
    **_by_type("RSQRT TOPK_V2", INT8=2, INT16=3),
    **_by_type("SELECT", INT8=2, UINT32=4),
    **_by_type("SELECT_V2", UINT32=2),
    **_by_type("SIGN", INT32=2),
    **_by_type("SLICE", INT8=2, STRING=3, INT16=4, UINT32=6),
    **_by_type("SPARSE_TO_DENSE", INT64=2, INT8=3, UINT8=3),
    **_by_type("SPLIT", INT8=2, INT32=3, INT16=4),
    **_by_type("SPLIT_V", INT8=2),
    **_by_type("STRIDED_SLICE", INT8=2, BOOL=3, STRING=5, UINT32=7),
    **_by_type("SUB", INT8=2, INT16=5, INT64=4),
    **_by_type("TILE", STRING=2, INT8=3),
    **_by_type("TRANSPOSE", INT8=2, BOOL=3, INT16=5),
    **_by_type("TRANSPOSE_CONV", INT8=2),
    **_by_type("UNIDIRECTIONAL_SEQUENCE_LSTM", INT16=5),
    **_by_type("UNPACK", INT8=2, UINT8=2, BOOL=3, INT16=4, FLOAT16=5),
    **_by_type("WHERE", FLOAT32=2, INT8=2, UINT8=2, INT32=2, UINT32=2, INT64=2),
}
_MAIN_OPERAND = {
    "SPLIT": 1, "FILL": 1, "SELECT": 1, "SELECT_V2": 1, "TRANSPOSE_CONV": 2, "SPARSE_TO_DENSE": 2
}  # fmt: skip
#: The version that allowed more than four axes.
_HIGH_RANK = {
    "DIV": 2, "MAXIMUM": 3, "MINIMUM": 3, "PAD": 4, "PADV2": 4, "SELECT": 3, "SLICE": 5,
    "STRIDED_SLICE": 4, "SUB": 3, "TRANSPOSE": 4,
}  # fmt: skip
#: The version that introduced each option, needed when it is set.
_OPTIONS = {
    "BATCH_MATMUL": {"asymmetric_quantize_inputs": 4},
    "FULLY_CONNECTED": {"keep_num_dims": 5, "asymmetric_quantize_inputs": 9},
    "GATHER": {"batch_dims": 5},
    "RESIZE_BILINEAR": {"half_pixel_centers": 3},
    "RESIZE_NEAREST_NEIGHBOR": {"half_pixel_centers": 3, "align_corners": 3},
    "STRIDED_SLICE": {"ellipsis_mask": 6, "new_axis_mask": 6, "offset": 8},
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {"asymmetric_quantize_inputs": 3},
}


def operator_version(node: Node) -> int:
    main = node.optional_input(_MAIN_OPERAND.get(node.op, 0))
    if main is None:
        return 1
    return max(
        _TYPES.get(node.op, {}).get(type_name(main.dtype), 1),
        _HIGH_RANK.get(node.op, 1) if main.rank > 4 else 1,
        *(v for name, v in _OPTIONS.get(node.op, {}).items() if node.options.get(name)),
        *_special_cases(node, main),
    )


def _per_axis(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.per_axis


def _scale(tensor: Tensor) -> float:
    return float(tensor.quantization.scale[0]) if tensor.quantization else 0


def _special_cases(node: Node, x: Tensor) -> Iterator[int]:
    second = node.optional_input(1) or x
    hybrid = x.dtype == "float32" and second.dtype == "int8"
    match node.op:
        case "CONV_2D":
            if hybrid:
                yield 5 if _per_axis(second) else 2
            if x.rank == 4 and isinstance(x.shape[3], int) and x.shape[3] != second.shape[3]:
                yield 6
        case "DEPTHWISE_CONV_2D":
            if hybrid:
                yield 6 if _per_axis(second) else 4
            if x.dtype == "int16":
                yield 5
            if any(node.options.get(f"dilation_{axis}_factor", 1) != 1 for axis in "hw"):
                yield 2
        case "FULLY_CONNECTED":
            if hybrid:
                yield 12 if _per_axis(second) else 3
            if len(node.inputs) == 2:
                yield 6
            if "sparsity" in second.stored:
                yield 8
        case "TRANSPOSE_CONV":
            if node.optional_input(3):
                yield 3
            if node.options.get("fused_activation_function", "NONE") != "NONE":
                yield 4
        case "UNIDIRECTIONAL_SEQUENCE_LSTM" if x.dtype == "float32":
            yield 2 if node.input(2).dtype == "int8" else 1
        case "DEQUANTIZE" if _per_axis(x):
            yield 5
        case "QUANTIZE":
            yield 3 if _per_axis(node.output) else 2 if node.output.dtype == "int16" else 1
        case "CAST":
            yield _TYPES["CAST"].get(type_name(node.output.dtype), 1)
        case "SPACE_TO_BATCH_ND" | "BATCH_TO_SPACE_ND" if x.rank != 4:
            yield 3
        case "BROADCAST_TO":
            yield 2  # Version 1 was withdrawn.
        case "ABS" | "ADD" | "MUL" if x.dtype == "int16" and not x.quantization:
            yield {"ABS": 4, "ADD": 5, "MUL": 7}[node.op]
        case "MUL" if _scale(x) * _scale(second) >= _scale(node.output) > 0:
            yield 3
        case "GATHER" | "GATHER_ND" if second.dtype == "int16":
            yield 6 if node.op == "GATHER" else 4
        case "TRANSPOSE" if x.rank > 5:
            yield 6 if x.rank == 6 else 8
        case "DYNAMIC_UPDATE_SLICE" if node.input(2).dtype == "int64":
            yield 2
