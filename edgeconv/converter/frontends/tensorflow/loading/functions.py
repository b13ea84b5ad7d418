"""Turning a concrete function into a graph that stands alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from edgeconv.converter.frontends.tensorflow.loading.program import (
    DEFAULT_SIGNATURE,
    Interface,
    Program,
)
from edgeconv.errors import UnsupportedError


def from_function(
    function: Any,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
) -> Program:
    program = Program(function.graph.as_graph_def())
    count = len(function.inputs) - len(function.captured_inputs)
    _bind_captures(program, function, function.inputs[count:])
    inputs, outputs = function.inputs[:count], function.outputs
    input_names = input_names or [_input_name(tensor) for tensor in inputs]
    output_names = output_names or name_outputs(function.structured_outputs)
    if len(output_names) > len(outputs):
        raise UnsupportedError("the function returns values that are not plain tensors")
    program.signatures[DEFAULT_SIGNATURE] = Interface(
        {name: tensor.name for name, tensor in zip(input_names, inputs, strict=True)},
        # A function that has been differentiated also returns its intermediate values.
        {name: tensor.name for name, tensor in zip(output_names, outputs, strict=False)},
    )
    return program


def name_outputs(structure: Any) -> list[str]:
    """Names in the order of the flat outputs: a dictionary's keys, or else output_0 and so on."""
    flat = [value for value in tf.nest.flatten(structure) if value is not None]
    if isinstance(structure, Mapping) and all(map(tf.is_tensor, structure.values())):
        return [str(key) for key in sorted(structure)]
    return [f"output_{index}" for index in range(len(flat))]


def _input_name(tensor: Any) -> str:
    given = tensor.op.node_def.attr["_user_specified_name"].s.decode()
    # The elements of a list argument all carry the argument's name; their nodes' names differ.
    shared = tensor.op.name.startswith(f"{given}_") or tensor.op.name == given
    return str(tensor.op.name if shared or not given else given)


def _bind_captures(program: Program, function: Any, placeholders: Sequence[Any]) -> None:
    """Replace the placeholder of each captured value by a variable or a constant."""
    nodes = {node.name: node for node in program.graph_def.node}
    for placeholder, value in zip(placeholders, function.captured_inputs, strict=True):
        node = nodes[placeholder.op.name]
        node.ClearField("attr")
        if value.dtype != tf.resource:
            node.op = "Const"
            node.attr["dtype"].type = value.dtype.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value.numpy()))
        elif (stored := _read(value, function)) is not None:
            node.op = "VarHandleOp"
            node.attr["dtype"].type = stored.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(stored.shape.as_proto())
            node.attr["shared_name"].s = node.name.encode()
            program.variables[node.name] = np.asarray(stored)
        else:
            node.attr["dtype"].type = tf.resource.as_datatype_enum


def _read(handle: Any, function: Any) -> Any:
    """A variable's value, or None if the resource is something else, such as a table."""
    for variable in function.variables:
        if variable.handle is handle:
            return variable.read_value()
    return None
