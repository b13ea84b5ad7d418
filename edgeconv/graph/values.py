"""What is known of a tensor's value before the model runs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeconv.graph import dims
from edgeconv.graph.dims import Dim
from edgeconv.graph.ir import Tensor
from edgeconv.graph.types import Array

#: Values are tracked for tensors of up to this many elements, which covers shapes and paddings.
MOST_ELEMENTS = 64


def static_shape(tensor: Tensor) -> tuple[int, ...] | None:
    shape = tuple(dim for dim in tensor.shape if isinstance(dim, int))
    return shape if len(shape) == tensor.rank else None


def is_small(tensor: Tensor) -> bool:
    shape = static_shape(tensor)
    return shape is not None and math.prod(shape) <= MOST_ELEMENTS


def objects(items: Sequence[Any]) -> Array:
    array = np.empty(len(items), object)
    array[:] = items
    return array


def known(tensor: Tensor) -> Array | None:
    """A small tensor's elements, as Python numbers and symbols; None for any other tensor."""
    shape = static_shape(tensor)
    if tensor.data is not None:
        return tensor.data.astype(object)
    if tensor.partial is None and shape is not None and is_small(tensor):
        elements = [dims.element(tensor, index) for index in range(math.prod(shape))]
        tensor.partial = objects(elements).reshape(shape)
    return tensor.partial


def elements(tensor: Tensor) -> list[Dim]:
    """The flat elements of an operand such as a shape, whose length must be known."""
    values = known(tensor)
    if values is None:
        raise ValueError(f"the length of {tensor} must be known")
    return list(values.reshape(-1))


def integers(tensor: Tensor) -> list[int] | None:
    """The flat elements of a constant operand."""
    return None if tensor.data is None else [int(value) for value in tensor.data.reshape(-1)]
