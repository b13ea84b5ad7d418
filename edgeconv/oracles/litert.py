"""LiteRT's reference kernels, whose bits our integer operators must give."""

from collections.abc import Sequence

import numpy as np

from edgeconv.format.reader import read_model
from edgeconv.graph import Array
from edgeconv.oracles.runtime import Runtime

_NO_KERNEL = ("Didn't find op", "unresolved custom op")


def run(content: bytes, feeds: Sequence[Array]) -> list[Array]:
    try:
        return _invoke(content, feeds, "BUILTIN_REF")
    except (RuntimeError, ValueError) as error:
        if not any(phrase in str(error) for phrase in _NO_KERNEL):
            raise
        # A few operators have no reference kernel. The other kernels round quantized results
        # differently, so they may stand in only where no neighbour would suffer from that.
        graph = read_model(content).main
        if len(graph) > 1 and any(tensor.quantization for tensor in graph.tensors()):
            raise
        is_custom = any(node.op == "CUSTOM" for node in graph)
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


RUNTIME = Runtime("litert", run, modules=["ai_edge_litert"], run_optimized=run_optimized)
