"""The types, shapes and scales of an operator's results."""

import numpy as np
from numpy.typing import DTypeLike

from edgeconv.graph import array_shapes, math_shapes  # noqa: F401 (they register their rules)
from edgeconv.graph.dims import Shape
from edgeconv.graph.ir import Node, Quantization, Tensor
from edgeconv.graph.operators import COMPARISONS, KEEP_SCALE, MOVES
from edgeconv.graph.shape_rules import RULES
from edgeconv.graph.types import DType

#: The option that holds an operator's result type.
TYPE_OPTIONS = {
    "ARG_MAX": "output_type",
    "ARG_MIN": "output_type",
    "CAST": "out_data_type",
    "SHAPE": "out_type",
}
_FIXED_TYPES = {
    **dict.fromkeys(COMPARISONS, "bool"),
    **dict.fromkeys(("DEQUANTIZE", "REAL", "IMAG", "COMPLEX_ABS"), "float32"),
    **dict.fromkeys(("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"), "float32"),
    **dict.fromkeys(("RANK", "BUCKETIZE", *TYPE_OPTIONS), "int32"),
    "RFFT2D": "complex64",
    "WHERE": "int64",
}
_MAIN_OPERAND = {
    **{op: moved.start or 0 for op, moved in MOVES.items()},
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE", "ONE_HOT", "SPARSE_TO_DENSE"), 2),
    "SCATTER_ND": 1,
}


def main_operand(node: Node) -> Tensor:
    """The operand whose type the operator computes in."""
    return node.input(_MAIN_OPERAND.get(node.op, 0))


def output_shapes(node: Node) -> list[Shape]:
    """Raises ValueError if the operands do not fit together."""
    if node.op not in RULES:
        raise ValueError(f"{node.op} has no shape rule")
    result = RULES[node.op](node)
    shapes = result if isinstance(result, list) else [result]
    for shape in shapes:
        if any(isinstance(dim, int) and dim < 0 for dim in shape):
            raise ValueError(f"the result would have the shape {list(shape)}")
    return shapes


def output_type(node: Node, index: int) -> DType:
    chosen: DTypeLike
    if TYPE_OPTIONS.get(node.op) in node.options:
        chosen = node.options[TYPE_OPTIONS[node.op]]
    elif node.op in ("TOPK_V2", "UNIQUE") and index == 1:
        chosen = node.options.get("idx_out_type", np.int32)
    elif node.op.startswith("NON_MAX_SUPPRESSION"):
        chosen = np.float32 if node.op.endswith("V5") and index == 1 else np.int32
    else:
        chosen = _FIXED_TYPES.get(node.op) or main_operand(node).dtype
    return np.dtype(chosen)


def inherited_quantization(node: Node, index: int) -> Quantization | None:
    if node.op in MOVES or (node.op in KEEP_SCALE and index == 0):
        return main_operand(node).quantization
    return None
