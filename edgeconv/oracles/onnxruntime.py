"""onnxruntime, which judges conversions from ONNX."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnxruntime

from edgeconv.errors import RunError
from edgeconv.graph import Array

_FATAL_MESSAGES_ONLY = 4


class Session:
    """A model, loaded to give the named tensors of its main graph. Unknown names are left out."""

    def __init__(
        self, model: onnx.ModelProto, names: Sequence[str], optimized: bool = False
    ) -> None:
        graph = model.graph
        outputs = {value.name for value in graph.output}
        available = outputs.union(*(node.output for node in graph.node))
        self._names = [name for name in dict.fromkeys(names) if name in available]
        # Concatenated messages merge, so the weights are not copied into a second model.
        extra = onnx.ModelProto()
        extra.graph.output.extend(
            onnx.ValueInfoProto(name=n) for n in self._names if n not in outputs
        )
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_MESSAGES_ONLY
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        if not optimized:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        try:
            content = model.SerializeToString()
            if extra.graph.output:
                content += extra.SerializeToString()
            self._session: Any = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors have no common base.
            raise RunError(f"onnxruntime cannot load the model: {_first_line(error)}") from error

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        if not self._names:
            return {}
        options = onnxruntime.RunOptions()
        options.log_severity_level = _FATAL_MESSAGES_ONLY
        try:
            results = self._session.run(self._names, dict(feeds), options)
        except Exception as error:
            raise RunError(f"onnxruntime cannot run the model: {_first_line(error)}") from error
        return dict(zip(self._names, results, strict=True))


def run(
    model: onnx.ModelProto,
    feeds: Mapping[str, Array],
    names: Sequence[str],
    optimized: bool = False,
) -> dict[str, Array]:
    return Session(model, names, optimized).run(feeds)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
