"""LiteRT's reference kernels, whose bits our integer operators must give."""

from collections.abc import Sequence

import numpy as np

from edgeconv.format.reader import read_model
from edgeconv.graph import Array, Node
from edgeconv.oracles.runtime import KnownFault, Runtime

_DETECTION = "TFLite_Detection_PostProcess"
_NO_KERNEL = ("Didn't find op", "unresolved custom op")


def run(content: bytes, feeds: Sequence[Array]) -> list[Array]:
    model = read_model(content)
    results = _run_reference(content, feeds, list(model.nodes()))
    outputs = dict(zip(model.main.outputs, results, strict=True))
    for node in model.main:
        if node.stored.get("custom_code") == _DETECTION and node.outputs[-1] in outputs:
            count = int(outputs[node.outputs[-1]].flat[0])
            for tensor in outputs.keys() & node.outputs[:-1]:
                outputs[tensor][:, count:] = 0  # It leaves stale memory in the unused slots.
    return results


def _run_reference(content: bytes, feeds: Sequence[Array], nodes: Sequence[Node]) -> list[Array]:
    # The reference's LOCAL_RESPONSE_NORMALIZATION has a window one short of the definition.
    if any(node.op == "LOCAL_RESPONSE_NORMALIZATION" for node in nodes):
        return _stand_in(content, feeds, nodes)
    try:
        return _invoke(content, feeds, "BUILTIN_REF")
    except (RuntimeError, ValueError) as error:
        if not any(phrase in str(error) for phrase in _NO_KERNEL):
            raise
    return _stand_in(content, feeds, nodes)


def _stand_in(content: bytes, feeds: Sequence[Array], nodes: Sequence[Node]) -> list[Array]:
    """The default kernels. They round quantized results differently, so none may be a neighbour."""
    if len(nodes) > 1 and any(x.quantization for node in nodes for x in node.operands):
        raise ValueError("the model has an operator without a sound reference kernel")
    is_custom = any(node.op == "CUSTOM" for node in nodes)
    return _invoke(content, feeds, "AUTO" if is_custom else "BUILTIN_WITHOUT_DEFAULT_DELEGATES")


def run_optimized(content: bytes, feeds: Sequence[Array]) -> list[Array]:
    return _invoke(content, feeds, "AUTO")


def _invoke(content: bytes, feeds: Sequence[Array], resolver: str) -> list[Array]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kind = OpResolverType[resolver]
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kind)
    inputs = list(zip(interpreter.get_input_details(), feeds, strict=True))
    for details, value in inputs:
        if tuple(details["shape"]) != value.shape:
            interpreter.resize_tensor_input(details["index"], value.shape)
    interpreter.allocate_tensors()
    for details, value in inputs:
        if value.size:
            interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [
        np.zeros(details["shape"], details["dtype"])  # LiteRT has no array for an empty tensor.
        if 0 in details["shape"]
        else np.asarray(interpreter.get_tensor(details["index"]))
        for details in interpreter.get_output_details()
    ]


KNOWN_FAULTS = [
    KnownFault(
        "A time-major dynamic-range BIDIRECTIONAL_SEQUENCE_RNN repeats the sequence for each step",
        lambda node: (
            node.op == "BIDIRECTIONAL_SEQUENCE_RNN"
            and node.options.get("time_major", False)
            and node.input(1).dtype.kind != "f"
        ),
    ),
    KnownFault(
        "A batch-major BIDIRECTIONAL_SEQUENCE_LSTM with merged outputs misplaces a batch's state",
        lambda node: (
            node.op == "BIDIRECTIONAL_SEQUENCE_LSTM"
            and node.options.get("merge_outputs", False)
            and not node.options.get("time_major", False)
        ),
    ),
]
RUNTIME = Runtime(
    "litert", run, ["ai_edge_litert"], run_optimized=run_optimized, known_faults=KNOWN_FAULTS
)
