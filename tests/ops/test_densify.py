import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.support.models import const, op
from tests.support.properties import property_test
from tests.support.reference import assert_match, assert_refused, check


def level(size, segments=None, indices=None, width="Int32"):
    table = schema.DimensionMetadataT(denseSize=size)
    if segments is not None:
        vector = getattr(schema, f"{width}VectorT")
        kind = getattr(schema.SparseIndexVector, f"{width}Vector")
        table.format, table.denseSize = schema.DimensionType.SPARSE_CSR, 0
        table.arraySegmentsType, table.arraySegments = kind, vector(segments)
        table.arrayIndicesType, table.arrayIndices = kind, vector(indices)
    return table


def densify(values, shape, order, levels, blocked=()):
    tensor = const(values, sparsity=schema.SparsityParametersT(order, [*blocked], levels))
    tensor.shape = shape
    return op("DENSIFY", [tensor])


def compress(pick, tree, sparse_depths):
    """The levels and stored values of an array whose axes are in traversal order."""
    levels, nodes = [], [tree]
    for depth, size in enumerate(tree.shape):
        is_sparse = depth in sparse_depths
        kept = [[i for i in range(size) if not is_sparse or node[i].any()] for node in nodes]
        nodes = [node[i] for node, row in zip(nodes, kept, strict=True) for i in row]
        segments = np.cumsum([0, *map(len, kept)]).tolist() if is_sparse else None
        width = pick.choice(["Int32", "Uint16", "Uint8"][: 3 if len(nodes) < 256 else 2])
        levels.append(level(size, segments, [i for row in kept for i in row], width))
    return levels, np.array(nodes)


@property_test("DENSIFY", examples=24)
def test_densify(pick):
    grid = pick.shape(1, 4, limit=100)
    rank = len(grid)
    blocks = {axis: pick.int(2, 4) for axis in range(rank) if pick.bool(0.4)}
    shape = tuple(dim * blocks.get(axis, 1) for axis, dim in enumerate(grid))
    dense = pick.array(shape, pick.choice(["float32", "float16", "int8"]))
    dense[pick.rng.random(shape) < 0.8] = 0
    dense.flat[-1] = 1

    split = dense.reshape([n for axis, dim in enumerate(grid) for n in (dim, blocks.get(axis, 1))])
    tiled = np.moveaxis(split, range(0, 2 * rank, 2), range(rank)).reshape(*grid, *blocks.values())
    order = [*pick.rng.permutation(rank).tolist(), *range(rank, tiled.ndim)]
    sparse_depths = [depth for depth in range(rank) if pick.bool()]
    levels, values = compress(pick, tiled.transpose(order), sparse_depths)
    (result,) = check(densify(values, shape, order, levels, blocks))
    assert_match(result, dense, 0)


@pytest.mark.parametrize(
    ("order", "inner", "message"),
    [
        ([0, 0], level(3, [0, 1, 2], [0, 1]), "not a permutation"),
        ([0], level(3, [0, 1, 2], [0, 1]), "does not fit rank 2"),
        ([0, 1], level(3, [0, 1], [0]), "too few segments"),
        ([0, 1], level(3, [0, 2, 1], [0, 1]), "segment outside"),
        ([0, 1], level(3, [0, 1, 2], [0, 3]), "index 3 in an axis of 3"),
        ([0, 1], level(3), "too few values"),
    ],
)
def test_bad_layouts_are_refused(order, inner, message):
    assert_refused(densify([1.0, 2.0], (2, 3), order, [level(2), inner]), message)
