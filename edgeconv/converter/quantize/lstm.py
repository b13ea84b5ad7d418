"""The integer form of the fused LSTM: int8 weights and output, and an int16 cell."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from edgeconv.converter.quantize.grid import INT8, INT16, Grid
from edgeconv.converter.quantize.rewrite import Change
from edgeconv.converter.quantize.statistics import Distribution
from edgeconv.graph import Node, Tensor

_WEIGHTS = range(1, 9)
_BIASES = range(12, 16)  # In the order of the input weights, which come first.
_HIDDEN, _CELL = 18, 19
_WIDEST_CELL = 64  # The kernel's tanh takes no more integer bits.
_GATE_SCALE = 2**-12


def integer_lstm(
    node: Node, source: Grid, output: Grid, distributions: Mapping[Tensor, Distribution]
) -> Change | None:
    cell = distributions[node.input(_CELL)]
    peak = max(cell.below.peak, cell.above.peak)
    if peak > _WIDEST_CELL:
        return None
    # Calibration sees the cell only after the last step, and 16 bits have room to spare.
    reach = min(2 ** math.ceil(math.log2(max(4 * peak, 8))), _WIDEST_CELL)
    inputs: dict[int, Grid | Tensor] = {0: source}
    for i, grid in ((_HIDDEN, output), (_CELL, Grid.at(INT16, reach / 32768))):
        state = node.input(i)
        inputs[i] = dataclasses.replace(state, dtype=grid.dtype, quantization=grid.quantization)
    for i in _WEIGHTS:
        if (weights := node.optional_input(i)) is None:
            continue
        scale = max(float(np.abs(np.asarray(weights.data)).max()), 1e-6) / 127
        if i <= len(_BIASES):
            bias = np.asarray(node.input(_BIASES[i - 1]).data)
            scale = max(scale, float(np.abs(bias).max()) / 2**30 / source.scale)
            inputs[_BIASES[i - 1]] = Grid.at(np.dtype(np.int32), scale * source.scale)
        inputs[i] = Grid.at(INT8, scale)
    # The format keeps the scales of the four gates and the hidden state in empty tensors.
    grids = [*[Grid.at(INT16, _GATE_SCALE)] * 4, output]
    empty = [Tensor("lstm_scale", grid.dtype, (0,), None, grid.quantization) for grid in grids]
    return Change(inputs, output, stored={"intermediates": empty})
