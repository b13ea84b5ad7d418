"""Shape rules for arithmetic, reductions and layers."""

from edgeconv.graph.array_shapes import constant
from edgeconv.graph.dims import Dim, Shape, product, unknown
from edgeconv.graph.ir import Node
from edgeconv.graph.operators import ELEMENTWISE, REDUCTIONS
from edgeconv.graph.shape_rules import broadcast, normalize_axis, replaced, rule, same_size
from edgeconv.graph.values import elements, integers


@rule(*ELEMENTWISE)
def _elementwise(node: Node) -> Shape:
    return broadcast(*(x.shape for x in node.operands))


@rule(
    "CUMSUM", "DENSIFY", "DYNAMIC_UPDATE_SLICE", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION",
    "LOG_SOFTMAX", "MATRIX_SET_DIAG", "REVERSE_SEQUENCE", "REVERSE_V2", "SOFTMAX", "BITCAST",
)  # fmt: skip
def _like_first(node: Node) -> Shape:
    return node.input(0).shape


@rule("SELECT")
def _like_second(node: Node) -> Shape:
    return node.input(1).shape


@rule(*REDUCTIONS)
def _reduce(node: Node) -> Shape:
    x, axes, keep = node.input(0), integers(node.input(1)), node.options.get("keep_dims")
    if axes is None:
        rank = x.rank if keep else x.rank - len(elements(node.input(1)))
        return tuple(unknown(*x.shape) for _ in range(rank))
    reduced = {normalize_axis(axis, max(x.rank, 1)) for axis in axes}
    return tuple(
        1 if i in reduced else d for i, d in enumerate(x.shape) if keep or i not in reduced
    )


@rule("ARG_MAX", "ARG_MIN")
def _arg_extreme(node: Node) -> Shape:
    x = node.input(0)
    return replaced(x.shape, normalize_axis(constant(node, 1)[0], x.rank))


@rule("TOPK_V2")
def _top_k(node: Node) -> list[Shape]:
    return [(*node.input(0).shape[:-1], elements(node.input(1))[0])] * 2


@rule("SEGMENT_SUM")
def _segment_sum(node: Node) -> Shape:
    ids = integers(node.input(1))
    return (unknown() if ids is None else max(ids, default=-1) + 1, *node.input(0).shape[1:])


@rule(*(f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")))
def _unsorted_segment(node: Node) -> Shape:
    x, ids, count = node.operands
    return (elements(count)[0], *x.shape[ids.rank :])


def _window(node: Node, axis: str, size: Dim, kernel: Dim) -> Dim:
    """How many positions a window takes along the axis "d", "h" or "w"."""
    stride: int = node.options[f"stride_{axis}"]
    dilation: int = node.options.get(f"dilation_{axis}_factor", 1)
    if stride < 1 or dilation < 1:
        raise ValueError("strides and dilations must be positive")
    if node.options.get("padding", "SAME") == "SAME":
        return (size + stride - 1) // stride
    count = (size - (kernel - 1) * dilation + stride - 1) // stride
    if isinstance(count, int) and count < 1:
        raise ValueError(f"a window of {(kernel - 1) * dilation + 1} does not fit in {size}")
    return count


@rule("CONV_2D", "DEPTHWISE_CONV_2D")
def _conv_2d(node: Node) -> Shape:
    (n, h, w, c), (filters, kh, kw, depth) = node.input(0).shape, node.input(1).shape
    channels, (whole, part) = (filters, (c, depth)) if node.op == "CONV_2D" else (depth, (depth, c))
    if isinstance(whole, int) and isinstance(part, int) and (not part or whole % part):
        raise ValueError(f"{c} channels do not fit weights of shape {list(node.input(1).shape)}")
    return (n, _window(node, "h", h, kh), _window(node, "w", w, kw), channels)


@rule("CONV_3D")
def _conv_3d(node: Node) -> Shape:
    shape, kernel = node.input(0).shape, node.input(1).shape
    space = [_window(node, axis, shape[i + 1], kernel[i]) for i, axis in enumerate("dhw")]
    return (shape[0], *space, kernel[4])


@rule("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(node: Node) -> Shape:
    n, h, w, c = node.input(0).shape
    kh, kw = node.options["filter_height"], node.options["filter_width"]
    return (n, _window(node, "h", h, kh), _window(node, "w", w, kw), c)


@rule("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(node: Node) -> Shape:
    (n, _, _, c), (h, w) = node.input(0).shape, elements(node.input(1))
    return (n, h, w, c)


@rule("FULLY_CONNECTED")
def _fully_connected(node: Node) -> Shape:
    shape, (units, depth) = node.input(0).shape, node.input(1).shape
    if node.options.get("keep_num_dims"):
        same_size([shape[-1], depth])
        return (*shape[:-1], units)
    return (
        shape[0] if len(shape) == 2 and not isinstance(shape[1], int) else product(shape) // depth,
        units,
    )


@rule("BATCH_MATMUL")
def _batch_matmul(node: Node) -> Shape:
    a, b = (x.shape for x in node.operands)
    rows, a_depth = reversed(a[-2:]) if node.options.get("adj_x") else a[-2:]
    b_depth, columns = reversed(b[-2:]) if node.options.get("adj_y") else b[-2:]
    same_size([a_depth, b_depth])
    return (*broadcast(a[:-2], b[:-2]), rows, columns)


@rule("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _sequence_lstm(node: Node) -> Shape:
    return (*node.input(0).shape[:-1], node.input(8).shape[1])


@rule("UNIDIRECTIONAL_SEQUENCE_RNN", "RNN")
def _rnn(node: Node) -> Shape:
    return (*node.input(0).shape[:-1], node.input(1).shape[0])


@rule("RFFT2D")
def _rfft_2d(node: Node) -> Shape:
    height, width = elements(node.input(1))
    return (*node.input(0).shape[:-2], height, width // 2 + 1)


@rule("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(node: Node) -> list[Shape]:
    selected: Shape = (elements(node.input(2))[0],)
    return [selected, ()] if node.op.endswith("V4") else [selected, selected, ()]
