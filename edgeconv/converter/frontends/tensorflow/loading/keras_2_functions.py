"""The layer in which Keras 2 wrapped a TensorFlow function applied to a model's tensors."""

import functools
import json
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from edgeconv.errors import UnsupportedError

#: A file may name any function, so only those that do nothing but compute are looked up.
_PURE = re.compile(
    r"(compat\.v1\.)?((math|nn|linalg|image|signal)\.[a-z]\w*|cast|clip_by_value|concat|broadcast_to"
    r"|convert_to_tensor|einsum|expand_dims|fill|gather|gather_nd|identity|one_hot|ones|ones_like"
    r"|pad|range|repeat|reshape|reverse|roll|shape|slice|split|squeeze|stack|stop_gradient"
    r"|strided_slice|tensordot|tile|transpose|unstack|where|zeros|zeros_like)"
)
_OPERATORS: dict[str, Callable[..., Any]] = {
    "__operators__.add": tf.add,
    "__operators__.eq": lambda x, other: x == other,
    "__operators__.ne": lambda x, other: x != other,
    "__operators__.getitem": lambda x, slice_spec, **_: operator.getitem(x, slice_spec),
}


class TFOpLambda(keras.Layer):  # type: ignore[misc]
    def __init__(self, function: str, arguments: str, **options: Any) -> None:
        super().__init__(name=options.get("name"), autocast=False)
        if function not in _OPERATORS and not _PURE.fullmatch(function):
            raise UnsupportedError(f"the model calls tf.{function}, which edgeconv does not run")
        self._function = _OPERATORS.get(function) or operator.attrgetter(function)(tf)
        self._arguments = arguments

    def call(self, tensors: Sequence[Any]) -> Any:
        first, keywords = json.loads(
            self._arguments, object_hook=functools.partial(_revive, tensors)
        )
        return self._function(first, **keywords)


def _revive(tensors: Sequence[Any], entry: dict[str, Any]) -> Any:
    if entry.keys() == {"tensor"}:
        return tensors[entry["tensor"]]
    if entry.keys() == {"start", "stop", "step"}:
        return slice(entry["start"], entry["stop"], entry["step"])
    if entry.get("class_name") == "__tuple__":
        return tuple(entry["items"] if "items" in entry else entry["config"])
    return Ellipsis if entry.get("class_name") == "__ellipsis__" else entry
