"""The ranges that quantization-aware training learnt, as QUANTIZE and DEQUANTIZE pairs."""

import numpy as np
import numpy.typing as npt

from edgeconv.converter.frontends.lowering.value import Value, clip, emit
from edgeconv.converter.frontends.tensorflow.registry import operator
from edgeconv.graph import Array, Quantization


@operator("FakeQuantWithMinMaxArgs")
def with_attributes(
    x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Value:
    return _fake_quantize(x, min, max, int(narrow_range), 2**num_bits - 1)


@operator("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def with_variables(
    x: Value, low: Value, high: Value, *, num_bits: int, narrow_range: bool
) -> Value:
    bounds = low.require("the learnt range"), high.require("the learnt range")
    return _fake_quantize(x, *bounds, int(narrow_range), 2**num_bits - 1)


def _fake_quantize(
    x: Value, low: npt.ArrayLike, high: npt.ArrayLike, first: int, last: int
) -> Value:
    """Round to the levels `first` to `last`, after moving the range so that zero is a level."""
    low, high = np.asarray(low, np.float32), np.asarray(high, np.float32)
    is_empty = low >= high  # TensorFlow gives zeros for a range that was never trained.
    scale = np.where(is_empty, np.float32(1), (high - low) / np.float32(last - first))
    zero = np.floor(np.clip(first - low / scale, first, last) + np.float32(0.5))
    least, most = (np.where(is_empty, 0, (level - zero) * scale) for level in (first, last))
    if x.data is not None or scale.size > 1 or last > 255 or is_empty.any():
        # Weights stay float: batch norms still fold into them, and their grid is found again.
        return _on_grid(clip(x, least, most), least, scale)
    if (first, last) != (0, 255):
        x = clip(x, least, most)
    quantization = Quantization(scale, zero - (last + 1) // 2)
    return emit("DEQUANTIZE", emit("QUANTIZE", x, dtype=np.int8, quantization=quantization))


def _on_grid(x: Value, least: Array, scale: Array) -> Value:
    return emit("FLOOR", (x - least) * (1 / scale) + 0.5) * scale + least
