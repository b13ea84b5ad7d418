"""The metadata entry that ties a file's tensors and operators to the source model's.

It is zlib-compressed JSON: for each subgraph, `tensors` holds null or [source name, permutation
or null] for each tensor, and `nodes` holds the source node's name for each operator.
"""

import json
import zlib
from collections.abc import Sequence

from edgeconv.graph import Graph, Origin, Tensor

METADATA_NAME = "edgeconv.provenance"
_MOST_BYTES = 1 << 27


def pack_provenance(graphs: Sequence[Graph], tensors: Sequence[Sequence[Tensor]]) -> bytes | None:
    entries: list[dict[str, Sequence[object]]] = [
        {
            "tensors": [t.origin and (t.origin.name, t.origin.perm) for t in listed],
            "nodes": [node.source for node in graph],
        }
        for graph, listed in zip(graphs, tensors, strict=True)
    ]
    if not any(any(entry["tensors"]) or any(entry["nodes"]) for entry in entries):
        return None
    return zlib.compress(json.dumps(entries, separators=(",", ":")).encode())


def apply_provenance(data: bytes, graphs: Sequence[Graph]) -> None:
    """Another tool may have edited the model and kept the entry; then it is ignored."""
    try:
        entries = json.loads(zlib.decompressobj().decompress(data, _MOST_BYTES))
        origins, sources = [], []
        for graph, entry in zip(graphs, entries, strict=True):
            sources += list(zip(graph, map(str, entry["nodes"]), strict=True))
            for tensor, item in zip(graph.stored_tensors, entry["tensors"], strict=True):
                if item:
                    origins.append((tensor, Origin(str(item[0]), item[1] and tuple(item[1]))))
    except (zlib.error, ValueError, LookupError, TypeError):
        return
    for tensor, origin in origins:
        tensor.origin = origin
    for node, source in sources:
        node.source = source
