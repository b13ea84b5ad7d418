"""Recovering While nodes from the Enter, Merge, Switch and Exit nodes of TensorFlow 1."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from edgeconv.converter.frontends.tensorflow.structure.nodes import Function, Node, Ref, find
from edgeconv.errors import InputError


def nest_loops(function: Function) -> Function:
    """Keep the nodes that the function reaches, and nest its outermost loops.

    A loop's own functions still see every original node; nesting them in turn trims them.
    """
    fed = set(function.parameters)
    switches = _loop_switches(function.nodes)
    kept: dict[str, Node] = {}
    pending = [(ref.node, "") for ref in function.results if ref and ref not in fed]
    pending += [(name, "") for name in function.effects]
    for name, reader in pending:
        if name in kept:
            continue
        node = replace(find(function.nodes, name, reader))
        if node.op == "Exit":
            node, loop = _leave_loop(node, function.nodes, switches, kept)
            kept[loop.name] = loop
            pending += [(ref.node, name) for ref in loop.refs if ref not in fed]
        else:
            # Within a loop, control edges also tie constants to the loop's own variables.
            node.after = [other for other in node.after if Ref(other) not in fed]
            pending += [(ref.node, name) for ref in node.refs if ref not in fed]
            pending += [(other, name) for other in node.after]
        kept[name] = node
    return replace(function, nodes=kept)


def _loop_switches(nodes: Mapping[str, Node]) -> dict[str, list[Node]]:
    """By the name of a loop's LoopCond, the Switch of each of its variables."""
    switches = defaultdict(list)
    for node in nodes.values():
        if node.op == "Switch" and len(node.refs) == 2:
            switches[node.refs[1].node].append(node)
    return switches


def _leave_loop(
    exit_node: Node,
    nodes: Mapping[str, Node],
    switches: Mapping[str, list[Node]],
    kept: Mapping[str, Node],
) -> tuple[Node, Node]:
    """The Exit as a reader of its loop's While node, and that node."""
    switch = _source(nodes, exit_node, "Switch")
    test = _source(nodes, switch, "LoopCond")
    variables = switches.get(test.name, [])
    if not any(switch is other for other in variables):
        raise InputError(f"the loop around node {exit_node.name!r} is malformed")
    loop = kept.get(test.name) or _while_node(test, variables, nodes)
    port = [other.name for other in variables].index(switch.name)
    return Node(exit_node.name, "Identity", [Ref(loop.name, port)]), loop


def _while_node(test: Node, switches: list[Node], nodes: Mapping[str, Node]) -> Node:
    merges = [_source(nodes, switch, "Merge") for switch in switches]
    enters = [_source(nodes, merge, "Enter") for merge in merges]
    updates = [_source(nodes, merge, "NextIteration").refs[0] for merge in merges]
    invariants = _invariants(nodes, [*updates, test.refs[0]], enters)
    outer = [Ref(enter.name) for enter in invariants]
    condition = Function(nodes, [*(Ref(merge.name) for merge in merges), *outer], [test.refs[0]])
    # The body reads a variable from its Switch. It may also reuse what the condition computed,
    # from the Merge, so each Switch becomes a plain copy of its Merge.
    copies = {
        switch.name: Node(switch.name, "IdentityN", [Ref(merge.name)] * 2)
        for switch, merge in zip(switches, merges, strict=True)
    }
    body = Function({**nodes, **copies}, condition.parameters, [*updates, *outer])
    initial: list[Ref | None] = [enter.refs[0] for enter in (*enters, *invariants)]
    return Node(test.name, "While", initial, functions=[condition, body])


def _invariants(nodes: Mapping[str, Node], starts: list[Ref], variables: list[Node]) -> list[Node]:
    """The Enter nodes through which the loop reads outer tensors that it does not change."""
    frame = variables[0].attribute("frame_name")
    found = []
    seen = {enter.name for enter in variables}
    pending = [ref.node for ref in starts]
    for name in pending:
        if name not in seen:
            seen.add(name)
            node = find(nodes, name)
            if node.op == "Enter" and node.refs and node.attribute("frame_name") == frame:
                found.append(node)
            else:
                pending += [*(ref.node for ref in node.refs), *node.after]
    return found


def _source(nodes: Mapping[str, Node], reader: Node, op: str) -> Node:
    for ref in reader.refs:
        node = find(nodes, ref.node, reader.name)
        if node.op == op and node.refs:
            return node
    raise InputError(f"the loop around node {reader.name!r} is malformed: it has no {op}")
