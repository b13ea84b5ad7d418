"""Dropping what the results do not need: nodes, branch results and loop variables.

Control edges are not followed, which removes asserts and summaries. Writes to variables are only
noted, so that translation can refuse a model whose results depend on them.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from edgeconv.converter.frontends.tensorflow.structure.nodes import Function, Node, Ref, data_order
from edgeconv.errors import InputError

_WRITERS = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "ScatterUpdate")


def prune(function: Function, wanted: Collection[int]) -> Function:
    """The function's needed nodes in order of execution. Results not `wanted` become None."""
    results = [ref if index in wanted else None for index, ref in enumerate(function.results)]
    writes = {
        node.name: node.refs[0]
        for node in function.nodes.values()
        if node.op.startswith(_WRITERS) and node.refs
    }
    roots = [*filter(None, results), *writes.values()]
    fed = set(function.parameters)
    ports: dict[str, set[int]] = defaultdict(set)
    for ref in set(roots) - fed:
        ports[ref.node].add(ref.port)
    kept = []
    for node in reversed(data_order(function.nodes, roots, fed)):
        if ports[node.name]:
            kept.append(_trim(node, ports[node.name]))
            for ref in set(kept[-1].refs) - fed:
                ports[ref.node].add(ref.port)
    nodes = {node.name: node for node in reversed(kept)}
    return Function(nodes, function.parameters, results, writes=writes)


def used_parameters(function: Function) -> set[int]:
    """The positions of the parameters that a pruned function reads."""
    read = {ref for node in function.nodes.values() for ref in node.inputs}
    read.update(function.results, function.writes.values())
    return {index for index, ref in enumerate(function.parameters) if ref in read}


def _trim(node: Node, ports: set[int]) -> Node:
    if node.op == "IdentityN":
        return _keeping(node, ports, [])
    if node.op == "While":
        return _trim_loop(node, ports)
    if node.functions:
        branches = [prune(branch, ports) for branch in node.functions]
        used = {1 + index for branch in branches for index in used_parameters(branch)}
        return _keeping(node, {0, *used}, branches)
    return node


def _trim_loop(node: Node, ports: set[int]) -> Node:
    if [len(function.results) for function in node.functions] != [1, len(node.inputs)]:
        raise InputError(f"the functions of loop {node.name!r} do not fit its variables")
    condition = prune(node.functions[0], {0})
    live = ports | used_parameters(condition)
    while True:
        body = prune(node.functions[1], live)
        if used_parameters(body) <= live:
            return _keeping(node, live, [condition, body])
        live = live | used_parameters(body)


def _keeping(node: Node, positions: Collection[int], functions: list[Function]) -> Node:
    inputs: list[Ref | None] = [
        ref if index in positions else None for index, ref in enumerate(node.inputs)
    ]
    return replace(node, inputs=inputs, functions=functions)
