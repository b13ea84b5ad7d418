"""Tracing a Keras model for inference."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from edgeconv.converter.frontends.tensorflow.loading.functions import from_function, name_outputs
from edgeconv.converter.frontends.tensorflow.loading.program import Program, failing_as
from edgeconv.errors import InputError


def is_keras_model(source: object) -> bool:
    return _is_a(source, "Model")


def _is_a(source: object, name: str) -> bool:
    """By name, so that the classes of tf_keras, which continues Keras 2, count too."""
    return any(
        kind.__name__ == name and "keras" in kind.__module__ for kind in type(source).__mro__
    )


def from_keras(model: Any, input_shapes: Mapping[str, Sequence[int]]) -> Program:
    if keras.backend.backend() != "tensorflow":
        raise InputError("converting a Keras model needs KERAS_BACKEND=tensorflow")
    structure, specs = _inputs(model, input_shapes)

    def infer(*tensors: Any) -> Any:
        return model(tf.nest.pack_sequence_as(structure, tensors), training=False)

    with failing_as(f"cannot trace the Keras model {model.name!r}"):
        # AutoGraph is slow, and only a user's own layers can need it.
        function = tf.function(infer, autograph=_has_custom_code(model))
        concrete = function.get_concrete_function(*specs.values())
    return from_function(concrete, list(specs), _output_names(model, concrete.structured_outputs))


def _inputs(model: Any, shapes: Mapping[str, Sequence[int]]) -> tuple[Any, dict[str, Any]]:
    """The nesting of the model's argument, and a specification of each tensor in it."""
    try:
        structure = model.inputs if _is_a(model, "Sequential") else model.input
    except (AttributeError, ValueError):
        if not shapes:
            raise InputError(
                f"the Keras model {model.name!r} does not declare its inputs; give input_shapes"
            ) from None
        specs = {name: tf.TensorSpec(shape) for name, shape in shapes.items()}
        return _unwrapped(list(specs)), specs
    tensors = tf.nest.flatten(structure)
    is_named = isinstance(structure, Mapping) and len(structure) == len(tensors)
    names = sorted(structure) if is_named else [tensor.name for tensor in tensors]
    specs = {
        name: tf.TensorSpec(tensor.shape, tensor.dtype)
        for name, tensor in zip(names, tensors, strict=True)
    }
    return _unwrapped(structure) if _is_a(model, "Sequential") else structure, specs


def _unwrapped(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _has_custom_code(layer: Any) -> bool:
    if isinstance(layer, keras.layers.Lambda) or not type(layer).__module__.startswith("keras."):
        return True
    inner = [getattr(layer, name, None) for name in ("cell", "layer", "forward_layer")]
    return any(map(_has_custom_code, [*getattr(layer, "layers", ()), *filter(None, inner)]))


def _output_names(model: Any, structure: Any) -> list[str]:
    """A dictionary's keys, or else the names of the layers that produce the outputs."""
    names = name_outputs(structure)
    if isinstance(structure, Mapping):
        return names
    if _is_a(model, "Sequential"):
        layers = [model.layers[-1].name] * len(names)
    else:
        layers = getattr(model, "output_names", None) or names
    seen: Counter[str] = Counter()
    unique = []
    for name in layers:
        unique.append(f"{name}_{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return unique
