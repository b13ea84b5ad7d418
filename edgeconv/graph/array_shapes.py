"""Shape rules for operators that make, cut and rearrange arrays."""

import math
from collections.abc import Sequence

from edgeconv.graph import dims
from edgeconv.graph.dims import Dim, Shape, product, unknown
from edgeconv.graph.ir import Node, Tensor
from edgeconv.graph.shape_rules import normalize_axis, replaced, rule, same_size
from edgeconv.graph.values import elements, integers

#: A slice bound this large means "to the end", whatever the size.
_BEYOND = 2**31 - 2


def constant(node: Node, index: int) -> list[int]:
    values = integers(node.input(index))
    if values is None:
        raise ValueError(f"operand {index} must be a constant")
    return values


def pairs(tensor: Tensor) -> list[tuple[Dim, Dim]]:
    values = elements(tensor)
    return list(zip(values[::2], values[1::2], strict=True))


def resolve_reshape(shape: Shape, target: Sequence[Dim]) -> Shape:
    """The target with its -1 worked out."""
    total = product(shape)
    # A number read from a tensor might itself be -1.
    free = [i for i, dim in enumerate(target) if dim == -1 or not dims.from_sizes(dim)]
    rest = product(dim for i, dim in enumerate(target) if i not in free)
    result = list(target)
    for i in free:
        result[i] = total // rest if len(free) == 1 and rest != 0 else unknown(total, target[i])
    count = product(result)
    mismatch = isinstance(total, int) and isinstance(count, int) and total != count
    if mismatch or list(target).count(-1) > 1 or any(isinstance(d, int) and d < 0 for d in result):
        raise ValueError(f"cannot reshape {list(shape)} to {list(target)}")
    return tuple(result)


@rule("RESHAPE")
def _reshape(node: Node) -> Shape:
    target = node.optional_input(1)
    wanted = elements(target) if target and target.rank == 1 else node.options["new_shape"]
    return resolve_reshape(node.input(0).shape, wanted)


@rule("SQUEEZE")
def _squeeze(node: Node) -> Shape:
    x = node.input(0)
    axes = {normalize_axis(axis, x.rank) for axis in node.options.get("squeeze_dims", ())}
    if not axes and not x.is_static:
        raise ValueError(f"which axes of {x} have size 1 is unknown")
    same_size([1, *(x.shape[axis] for axis in axes)])
    return tuple(d for i, d in enumerate(x.shape) if (i not in axes if axes else d != 1))


@rule("EXPAND_DIMS")
def _expand_dims(node: Node) -> Shape:
    shape = node.input(0).shape
    axis = normalize_axis(constant(node, 1)[0], len(shape) + 1)
    return (*shape[:axis], 1, *shape[axis:])


@rule("TRANSPOSE")
def _transpose(node: Node) -> Shape:
    x, perm = node.input(0), integers(node.input(1))
    if perm is None:
        return tuple(unknown(*x.shape) for _ in x.shape)
    if sorted(normalize_axis(axis, x.rank) for axis in perm) != list(range(x.rank)):
        raise ValueError(f"{perm} is not a permutation of {x.rank} axes")
    return tuple(x.shape[axis] for axis in perm)


@rule("CONCATENATION")
def _concatenation(node: Node) -> Shape:
    axis = normalize_axis(node.options.get("axis", 0), node.input(0).rank)
    columns = zip(*(x.shape for x in node.operands), strict=True)
    return tuple(sum(sizes) if i == axis else same_size(sizes) for i, sizes in enumerate(columns))


@rule("PACK")
def _pack(node: Node) -> Shape:
    shape = [same_size(sizes) for sizes in zip(*(x.shape for x in node.operands), strict=True)]
    shape.insert(normalize_axis(node.options.get("axis", 0), len(shape) + 1), len(node.inputs))
    return tuple(shape)


@rule("UNPACK")
def _unpack(node: Node) -> list[Shape]:
    x, count = node.input(0), int(node.options["num"])
    axis = normalize_axis(node.options.get("axis", 0), x.rank)
    same_size([count, x.shape[axis]])
    return [replaced(x.shape, axis)] * count


@rule("SPLIT")
def _split(node: Node) -> list[Shape]:
    x, count = node.input(1), int(node.options["num_splits"])
    axis = normalize_axis(constant(node, 0)[0], x.rank)
    same_size([x.shape[axis], x.shape[axis] // count * count])
    return [replaced(x.shape, axis, x.shape[axis] // count)] * count


@rule("SPLIT_V")
def _split_v(node: Node) -> list[Shape]:
    x = node.input(0)
    axis = normalize_axis(constant(node, 2)[0], x.rank)
    sizes = [size if dims.from_sizes(size) else unknown(size) for size in elements(node.input(1))]
    sizes = [x.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    same_size([x.shape[axis], sum(sizes)])
    return [replaced(x.shape, axis, size) for size in sizes]


@rule("SLICE")
def _slice(node: Node) -> Shape:
    axes = zip(node.input(0).shape, elements(node.input(1)), elements(node.input(2)), strict=True)
    return tuple(
        dim - begin if size == -1 else size if dims.from_sizes(size) else unknown(size)
        for dim, begin, size in axes
    )


def slice_length(size: Dim, begin: Dim | None, end: Dim | None, step: Dim) -> Dim:
    """The length of `range(size)[begin:end:step]`."""
    if step == 0:
        raise ValueError("a slice's step is zero")
    bounds = [bound for bound in (begin, end, step) if not isinstance(bound, dims.Symbol)]
    if isinstance(size, int) and len(bounds) == 3:
        return len(range(size)[slice(*bounds)])
    if step == -1 and begin is None and end is None:
        return size
    start = 0 if begin is None else _position(begin, size)
    stop = size if end is None else _position(end, size)
    if start is None or stop is None or not isinstance(step, int) or step < 0:
        given = [dims.symbol("") if bound is None else bound for bound in (begin, end)]
        length = dims.opaque("slice", size, *given, step)
        return dims.Symbol(length.terms, length.roots - {""})
    return (dims.maximum(stop - start, 0) + step - 1) // step


def _position(bound: Dim, size: Dim) -> Dim | None:
    if isinstance(bound, int) and abs(bound) >= _BEYOND:
        return size if bound > 0 else 0
    if dims.nonnegative(bound):
        return dims.minimum(bound, size)
    return dims.maximum(size + bound, 0) if dims.nonnegative(-bound - 1) else None


@rule("STRIDED_SLICE")
def _strided_slice(node: Node) -> Shape:
    def is_set(mask: str, bit: int) -> bool:
        return bool(node.options.get(f"{mask}_mask", 0) >> bit & 1)

    left = list(node.input(0).shape)
    bounds = list(zip(*(elements(node.input(i)) for i in (1, 2, 3)), strict=True))
    shape: list[Dim] = []
    for i, (begin, end, step) in enumerate(bounds):
        if is_set("ellipsis", i):
            later = sum(not is_set("new_axis", j) for j in range(i + 1, len(bounds)))
            shape += [left.pop(0) for _ in range(len(left) - later)]
        elif is_set("new_axis", i):
            shape.append(1)
        elif is_set("shrink_axis", i):
            left.pop(0)
        else:
            stop = begin + end if node.options.get("offset") else end
            span = (None if is_set("begin", i) else begin, None if is_set("end", i) else stop)
            shape.append(slice_length(left.pop(0), *span, step))
    return (*shape, *left)


@rule("PAD", "PADV2", "MIRROR_PAD")
def _pad(node: Node) -> Shape:
    axes = zip(node.input(0).shape, pairs(node.input(1)), strict=True)
    return tuple(size + before + after for size, (before, after) in axes)


@rule("TILE")
def _tile(node: Node) -> Shape:
    return tuple(a * b for a, b in zip(node.input(0).shape, elements(node.input(1)), strict=True))


@rule("FILL", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "CONV_3D_TRANSPOSE", "TRANSPOSE_CONV")
def _shape_is_first(node: Node) -> Shape:
    return tuple(elements(node.input(0)))


@rule("BROADCAST_TO", "SPARSE_TO_DENSE")
def _shape_is_second(node: Node) -> Shape:
    return tuple(elements(node.input(1)))


@rule("SCATTER_ND")
def _scatter_nd(node: Node) -> Shape:
    return tuple(elements(node.input(2)))


@rule("BROADCAST_ARGS")
def _broadcast_args(node: Node) -> Shape:
    return (dims.maximum(node.input(0).shape[0], node.input(1).shape[0]),)


@rule("RANGE")
def _range(node: Node) -> Shape:
    start, limit, delta = (elements(x)[0] for x in node.operands)
    if delta == 0:
        raise ValueError("a range's step is zero")
    is_float = node.input(0).dtype.kind == "f"
    if is_float and all(x.data is not None for x in node.operands):
        low, high, step = (x.data.reshape(-1)[0] for x in node.operands if x.data is not None)
        return (max(0, math.ceil((high - low) / step)),)
    if is_float or not isinstance(delta, int):
        return (unknown(start, limit, delta),)
    span = limit - start if delta > 0 else start - limit
    return ((dims.maximum(span, 0) + abs(delta) - 1) // abs(delta),)


@rule("GATHER")
def _gather(node: Node) -> Shape:
    x, indices = node.operands
    batch = node.options.get("batch_dims", 0)
    axis = normalize_axis(node.options.get("axis", 0), x.rank)
    return replaced(x.shape, axis, *indices.shape[batch:])


@rule("GATHER_ND")
def _gather_nd(node: Node) -> Shape:
    x, indices = node.operands
    depth = indices.shape[-1]
    if not isinstance(depth, int):
        raise ValueError(f"the last size of {indices} must be known")
    return (*indices.shape[:-1], *x.shape[depth:])


@rule("EMBEDDING_LOOKUP")
def _embedding_lookup(node: Node) -> Shape:
    return (node.input(0).shape[0], *node.input(1).shape[1:])


@rule("ONE_HOT")
def _one_hot(node: Node) -> Shape:
    shape = list(node.input(0).shape)
    axis = normalize_axis(node.options.get("axis", 0), len(shape) + 1)
    shape.insert(axis, elements(node.input(1))[0])
    return tuple(shape)


@rule("SHAPE")
def _shape(node: Node) -> Shape:
    return (node.input(0).rank,)


@rule("RANK")
def _scalar(node: Node) -> Shape:
    return ()


@rule("WHERE")
def _where(node: Node) -> Shape:
    return (unknown(), node.input(0).rank)


@rule("UNIQUE")
def _unique(node: Node) -> list[Shape]:
    return [(unknown(),), node.input(0).shape]


@rule("MATRIX_DIAG")
def _matrix_diag(node: Node) -> Shape:
    return (*node.input(0).shape, node.input(0).shape[-1])


@rule("DEPTH_TO_SPACE")
def _depth_to_space(node: Node) -> Shape:
    (n, h, w, c), block = node.input(0).shape, node.options["block_size"]
    return (n, h * block, w * block, c // (block * block))


@rule("SPACE_TO_DEPTH")
def _space_to_depth(node: Node) -> Shape:
    (n, h, w, c), block = node.input(0).shape, node.options["block_size"]
    return (n, h // block, w // block, c * block * block)


@rule("SPACE_TO_BATCH_ND")
def _space_to_batch(node: Node) -> Shape:
    shape, blocks = node.input(0).shape, elements(node.input(1))
    axes = zip(shape[1:], blocks, pairs(node.input(2)), strict=False)
    space = [(size + before + after) // block for size, block, (before, after) in axes]
    return (shape[0] * product(blocks), *space, *shape[1 + len(blocks) :])


@rule("BATCH_TO_SPACE_ND")
def _batch_to_space(node: Node) -> Shape:
    shape, blocks = node.input(0).shape, elements(node.input(1))
    axes = zip(shape[1:], blocks, pairs(node.input(2)), strict=False)
    space = [size * block - before - after for size, block, (before, after) in axes]
    return (shape[0] // product(blocks), *space, *shape[1 + len(blocks) :])
