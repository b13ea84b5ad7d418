"""Our own run of a model, with every tensor kept, and the models that can be cut out of it."""

import dataclasses
from collections.abc import Mapping, Sequence

from edgeconv.format.reader import read_model
from edgeconv.format.writer import write_model
from edgeconv.graph import Array, Graph, Model, Node, Tensor
from edgeconv.graph.types import is_opaque
from edgeconv.interpreter._session import Session


class Trace:
    def __init__(self, content: bytes, feeds: Sequence[Array]) -> None:
        self.content, self.feeds = content, list(feeds)
        #: From the path that users run, with its fusions.
        self.outputs = Session(content).run(feeds)
        self.model = read_model(content)
        self.graph = self.model.main
        self.nodes = list(self.graph)
        self.values = self._run_unfused()
        for tensor, value in self.values.items():
            tensor.shape = value.shape
            tensor.stored.pop("sizes", None)

    def _run_unfused(self) -> dict[Tensor, Array]:
        session = Session(self.content, keep_tensors=True)
        session.run(self.feeds)
        computed = {
            tensor: session.tensor(index).array().copy()
            for index, tensor in enumerate(self.graph.stored_tensors)
            if tensor.producer and not is_opaque(tensor.dtype)
        }
        return dict(zip(self.graph.inputs, self.feeds, strict=True)) | computed

    def pinned(self) -> bytes:
        """The whole model, with the shapes of this run."""
        return write_model(self.model)


def can_isolate(node: Node) -> bool:
    """Not if it works on resource variables, which have no value that could be fed."""
    tensors = [*node.operands, *node.outputs]
    inner = (n for graph in node.subgraphs for n in graph)
    return (
        bool(node.outputs)
        and not any(is_opaque(t.dtype) and not t.is_constant for t in tensors)
        and all(map(can_isolate, inner))
    )


def _must_be_constant(node: Node, tensor: Tensor) -> bool:
    """A custom operator's kernel may need its weights in the file, float16 ones too."""
    source = tensor.producer
    return node.op == "CUSTOM" and bool(source and all(x.is_constant for x in source.operands))


def side_by_side(
    pieces: Sequence[Sequence[Node]], values: Mapping[Tensor, Array]
) -> tuple[Model, list[Array]]:
    """A model of independent pieces, and its feeds. It gives the outputs of each one's last node.

    A piece reads from `values` whatever it does not compute, so no error passes between pieces.
    """
    graph, feeds = Graph(), []
    for piece in pieces:
        copies: dict[Tensor, Tensor] = {}
        for node in piece:
            for tensor in node.operands:
                if tensor not in copies:
                    copies[tensor] = dataclasses.replace(tensor)
                    if tensor in values and _must_be_constant(node, tensor):
                        copies[tensor].data = values[tensor]
                    elif tensor in values and not tensor.is_constant:
                        copies[tensor].shape = values[tensor].shape
                        graph.inputs.append(copies[tensor])
                        feeds.append(values[tensor])
            copies |= {tensor: dataclasses.replace(tensor) for tensor in node.outputs}
            inputs = [tensor and copies[tensor] for tensor in node.inputs]
            copy = Node(
                node.op, inputs, [copies[t] for t in node.outputs], node.options, node.source
            )
            copy.stored = node.stored
            graph.append(copy)
        graph.outputs += [copies[tensor] for tensor in piece[-1].outputs]
    model = Model([graph])
    model.collect_subgraphs()
    return model, feeds
