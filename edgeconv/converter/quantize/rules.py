"""Which operators have an integer form, and what the format asks of their scales."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from edgeconv.converter.quantize.grid import FLOAT, INT8, INT16, Grid
from edgeconv.graph import DType, Node, Tensor


class Scale(enum.Enum):
    """Where an operator's output gets its scale."""

    OWN = enum.auto()
    FIXED = enum.auto()
    MOVED = enum.auto()  # The input's. Values are only picked, so clipping them first is free.
    BLENDED = enum.auto()  # The input's, with arithmetic on the values.


@dataclass(frozen=True)
class Weights:
    """The positions of a layer's constant inputs, and the weights' output-channel axis."""

    index: int
    bias: int
    axis: int


@dataclass(frozen=True)
class Rule:
    scale: Scale
    data: tuple[int, ...] | None = (0,)  # The inputs that hold real values; None for all.
    weights: Weights | None = None
    int16: bool = True
    fixed: tuple[Grid, ...] = ()

    @property
    def shares_scale(self) -> bool:
        return self.scale in (Scale.MOVED, Scale.BLENDED)

    def fixed_grid(self, dtype: DType) -> Grid | None:
        return next((grid for grid in self.fixed if grid.dtype == dtype), None)


def _each(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_UNIT = Grid.at(INT8, 1 / 256, -128)
_SIGNED_UNIT = Grid.at(INT8, 1 / 128)
_UNIT_16 = Grid.at(INT16, 1 / 32768)

# DIV, NEG and SQRT are absent because LiteRT's integer kernels for them are wrong or biased.
RULES: dict[str, Rule] = {
    "CONV_2D": Rule(Scale.OWN, weights=Weights(1, 2, 0)),
    "DEPTHWISE_CONV_2D": Rule(Scale.OWN, weights=Weights(1, 2, 3)),
    "FULLY_CONNECTED": Rule(Scale.OWN, weights=Weights(1, 2, 0)),
    "TRANSPOSE_CONV": Rule(Scale.OWN, (2,), Weights(1, 3, 0)),
    **_each("ADD SUB MUL BATCH_MATMUL", Rule(Scale.OWN, (0, 1))),
    **_each("PRELU SQUARED_DIFFERENCE", Rule(Scale.OWN, (0, 1), int16=False)),
    **_each("ABS EXP GELU LEAKY_RELU LOG MEAN RELU RELU6 RSQRT SUM", Rule(Scale.OWN)),
    **_each("ELU HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1", Rule(Scale.OWN, int16=False)),
    **_each("ARG_MAX ARG_MIN", Rule(Scale.OWN, int16=False)),
    **_each("LOGISTIC SOFTMAX", Rule(Scale.FIXED, fixed=(_UNIT, _UNIT_16))),
    "TANH": Rule(Scale.FIXED, fixed=(_SIGNED_UNIT, _UNIT_16)),
    **_each(f"L2_NORMALIZATION {LSTM}", Rule(Scale.FIXED, int16=False, fixed=(_SIGNED_UNIT,))),
    "LOG_SOFTMAX": Rule(Scale.FIXED, int16=False, fixed=(Grid.at(INT8, 16 / 256, 127),)),
    **_each("AVERAGE_POOL_2D RESIZE_BILINEAR", Rule(Scale.BLENDED)),
    **_each(
        "BATCH_TO_SPACE_ND BROADCAST_TO EXPAND_DIMS GATHER GATHER_ND MAX_POOL_2D MIRROR_PAD PAD "
        "REDUCE_MAX REDUCE_MIN RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2 SLICE SPACE_TO_BATCH_ND "
        "SPLIT_V SQUEEZE STRIDED_SLICE TILE TRANSPOSE UNPACK",
        Rule(Scale.MOVED),
    ),
    **_each("DEPTH_TO_SPACE SPACE_TO_DEPTH", Rule(Scale.MOVED, int16=False)),
    "TOPK_V2": Rule(Scale.BLENDED),  # Clipping would make ties, and change the indices.
    "SPLIT": Rule(Scale.MOVED, (1,)),
    "PADV2": Rule(Scale.MOVED, (0, 2)),
    **_each("CONCATENATION PACK", Rule(Scale.MOVED, None)),
    **_each("MAXIMUM MINIMUM DYNAMIC_UPDATE_SLICE", Rule(Scale.MOVED, (0, 1))),
    **_each("SELECT SELECT_V2", Rule(Scale.MOVED, (1, 2))),
}
_CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def activation(node: Node) -> str:
    return str(node.options.get("fused_activation_function", "NONE"))


def data_inputs(node: Node) -> dict[int, Tensor]:
    """The inputs of a node with a rule that hold real values, weights aside, by position."""
    positions = RULES[node.op].data or range(len(node.inputs))
    return {i: tensor for i in positions if (tensor := node.optional_input(i))}


def variable_inputs(node: Node) -> list[Tensor]:
    return [tensor for tensor in data_inputs(node).values() if not tensor.is_constant]


def data_outputs(node: Node) -> list[Tensor]:
    return [tensor for tensor in node.outputs if tensor.dtype == FLOAT]


def layer_weights(node: Node) -> Weights | None:
    return RULES[node.op].weights if node.op in RULES else None


def layer_name(node: Node) -> str:
    """What the source calls a node, or else its result."""
    if node.source or not node.outputs:
        return node.source or node.op
    return node.output.origin.name if node.output.origin else node.output.name


def has_integer_form(node: Node, dtype: DType) -> bool:
    rule = RULES.get(node.op)
    if rule is None or (dtype == INT16 and not rule.int16):
        return False
    if any(t.dtype != FLOAT or t.is_variable for t in data_inputs(node).values()):
        return False
    if node.op == LSTM:
        return _is_plain_lstm(node)
    # LiteRT's CONCATENATION has no fused activation.
    return activation(node) in (("NONE",) if node.op == "CONCATENATION" else _CLAMPS)


def _is_plain_lstm(node: Node) -> bool:
    """With constant weights, and without peepholes, a projection or layer normalization."""
    extras = [node.optional_input(i) for i in (9, 10, 11, 16, 17, 20, 21, 22, 23)]
    constant = all(t.is_constant and t.dtype == FLOAT for t in node.inputs[1:18] if t)
    diagonal = node.options.get("diagonal_recurrent_tensors")
    return constant and not any(extras) and not diagonal and activation(node) == "TANH"


def scales_fit(node: Node, inputs: Sequence[float], output: Grid) -> bool:
    """Whether LiteRT's kernels, reference and XNNPACK, take these scales of inputs and weights."""
    wide = output.dtype == INT16
    if node.op in ("ADD", "SUB"):
        return all(2**-10 <= scale / output.scale < 2**8 for scale in inputs)
    if node.op == "MUL":
        return (2**-30 if wide else 2**-16) <= inputs[0] * inputs[1] / output.scale < 2**7
    if node.op == "BATCH_MATMUL" or layer_weights(node):
        return inputs[0] * inputs[1] / output.scale < 2**7
    if node.op in ("MEAN", "SUM", "LEAKY_RELU"):
        return 2**-8 <= inputs[0] / output.scale < 2**7
    if node.op == "SQUARED_DIFFERENCE":
        return (2 * max(inputs)) ** 2 / (2**14 * output.scale) < 1
    if node.op == "HARD_SWISH":
        return inputs[0] / 128 / output.scale < 1
    if node.op in ("SOFTMAX", "LOG_SOFTMAX"):
        return bool(1e-7 < inputs[0] * node.options.get("beta", 1.0) < 8)
    return True
