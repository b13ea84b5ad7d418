"""Building functions from NodeDefs, with every kind of control flow as If, Case or While."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgeconv.converter.frontends.tensorflow.structure.conditionals import nest_conditionals
from edgeconv.converter.frontends.tensorflow.structure.inlining import MOST_NESTING, Library
from edgeconv.converter.frontends.tensorflow.structure.loops import nest_loops
from edgeconv.converter.frontends.tensorflow.structure.nodes import Function, Node, Ref
from edgeconv.errors import InputError, UnsupportedError

_CALLED = {"If": ("then_branch", "else_branch"), "Case": ("branches",), "While": ("cond", "body")}
_PREFIXES = ("Stateless", "Ref")
_PREFIXED = (*_CALLED, "Switch", "Merge", "Enter", "Exit", "NextIteration", "Identity")


def parse_nodes(protos: Mapping[str, Any]) -> dict[str, Node]:
    nodes = {name: Node.from_proto(proto) for name, proto in protos.items()}
    for node in nodes.values():
        for prefix in _PREFIXES:
            if node.op.removeprefix(prefix) in _PREFIXED:
                node.op = node.op.removeprefix(prefix)
    return nodes


def structured(function: Function, library: Library, depth: int = 0) -> Function:
    """The same function, with the functions of its control flow attached to their nodes."""
    if depth > MOST_NESTING:
        raise UnsupportedError(f"control flow is recursive or nested more than {MOST_NESTING} deep")
    function = nest_conditionals(nest_loops(function))
    for node in function.nodes.values():
        if node.functions:
            if node.op == "While":  # Branches are nested with the rest of their graph.
                node.functions = [structured(item, library, depth + 1) for item in node.functions]
        elif node.op in _CALLED:
            node.functions = [
                structured(_called(node, name, role, library), library, depth + 1)
                for role, name in _function_names(node)
            ]
    return function


def _function_names(node: Node) -> list[tuple[str, str]]:
    values = [node.attribute(role) for role in _CALLED[node.op]]
    if not all(values):
        raise InputError(f"{node.op} node {node.name!r} names no function")
    if node.op == "Case":
        return [(f"branch_{index}", item.name) for index, item in enumerate(values[0])]
    return [(role, value.name) for role, value in zip(_CALLED[node.op], values, strict=True)]


def _called(node: Node, name: str, role: str, library: Library) -> Function:
    prefix = f"{node.name}/{role}"
    count = len(node.inputs) - (node.op != "While")
    parameters = [f"{prefix}/(argument {index})" for index in range(count)]
    protos, results, effects = library.instantiate(name, prefix, parameters)
    nodes = parse_nodes(library.flatten(protos))
    nodes.update({name: Node(name, "Placeholder", []) for name in parameters})
    return Function(nodes, _refs(parameters), [*_refs(results)], effects)


def _refs(names: Sequence[str]) -> list[Ref]:
    return [Ref.parse(name) for name in names]
