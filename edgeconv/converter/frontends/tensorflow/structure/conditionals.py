"""Recovering If nodes from the Switch and Merge nodes of TensorFlow 1.

A tensor is alive only under the choices of the Switches above it. A Merge joins two tensors
whose choices differ in one predicate, and the nodes under each choice are its branches.
"""

from collections import defaultdict
from dataclasses import replace

from edgeconv.converter.frontends.tensorflow.structure.nodes import Function, Node, Ref, upstream
from edgeconv.errors import UnsupportedError

#: A predicate, and the port of its Switches: 1 where it is true.
_Choice = tuple[Ref, int]


def nest_conditionals(function: Function) -> Function:
    if not any(node.op == "Merge" for node in function.nodes.values()):
        return function
    return replace(function, nodes=_Nesting(function).run())


class _Nesting:
    def __init__(self, function: Function) -> None:
        self.nodes = dict(function.nodes)
        self.fed = set(function.parameters)
        self.choices: dict[str, frozenset[_Choice]] = {}

    def run(self) -> dict[str, Node]:
        # Merges with equally many Merges above them cannot depend on each other, so those on
        # one predicate can share an If.
        depths: dict[str, int] = {}
        groups: dict[tuple[int, Ref], list[tuple[str, Ref, Ref]]] = defaultdict(list)
        for node in upstream(self.nodes, list(self.nodes), self._sources):
            depths[node.name] = max(map(depths.__getitem__, self._sources(node)), default=0)
            alive = [self._choices(ref) for ref in node.refs]
            if node.op == "Merge":
                depths[node.name] += 1
                predicate, if_false, if_true = self._split(node)
                groups[depths[node.name], predicate].append((node.name, if_false, if_true))
                self.choices[node.name] = alive[0] & alive[1]
            else:
                after = [self.choices[name] for name in node.after]
                self.choices[node.name] = frozenset().union(*alive, *after)
        for (_, predicate), merges in sorted(groups.items()):
            self._nest(predicate, merges)
        return self.nodes

    def _sources(self, node: Node) -> list[str]:
        return [*(ref.node for ref in node.refs if ref not in self.fed), *node.after]

    def _choices(self, ref: Ref) -> frozenset[_Choice]:
        if ref in self.fed:
            return frozenset()
        choices = self.choices[ref.node]
        predicate = self._predicate(ref)
        return choices if predicate is None else choices | {(predicate, ref.port)}

    def _predicate(self, output: Ref) -> Ref | None:
        """What decides whether the output of a Switch is alive; None for other tensors."""
        node = self.nodes[output.node]
        if node.op != "Switch" or len(node.refs) != 2:
            return None
        ref = node.refs[1]
        while ref not in self.fed and self._is_copy(self.nodes[ref.node]):
            ref = self.nodes[ref.node].refs[0]
        return ref

    @staticmethod
    def _is_copy(node: Node) -> bool:
        return node.op == "Identity" and len(node.refs) == 1

    def _split(self, merge: Node) -> tuple[Ref, Ref, Ref]:
        """The predicate that a Merge resolves, and its inputs for false and for true."""
        if len(merge.refs) == 2:
            first, second = merge.refs
            for predicate, port in sorted(self._choices(first) - self._choices(second)):
                if (predicate, 1 - port) in self._choices(second):
                    return (predicate, second, first) if port else (predicate, first, second)
        raise UnsupportedError(f"Merge node {merge.name!r} does not join the two sides of a Switch")

    def _nest(self, predicate: Ref, merges: list[tuple[str, Ref, Ref]]) -> None:
        names, if_false, if_true = zip(*merges, strict=True)
        sides = [(if_true, 1), (if_false, 0)]
        bounds = [self._bounds(list(results), (predicate, port)) for results, port in sides]
        arguments = bounds[0][1] | bounds[1][1]
        branches = [
            Function(inside, list(arguments), list(results))
            for (inside, _), (results, _) in zip(bounds, sides, strict=True)
        ]
        name = f"{names[0]}/(if)"
        self.nodes[name] = Node(name, "If", [predicate, *arguments.values()], functions=branches)
        self.choices[name] = self.choices[names[0]]
        for port, merge in enumerate(names):
            self.nodes[merge] = Node(merge, "Identity", [Ref(name, port)])

    def _bounds(
        self, pending: list[Ref], choice: _Choice
    ) -> tuple[dict[str, Node], dict[Ref, Ref]]:
        """A branch's nodes, and for each tensor that enters it the outer tensor it stands for."""
        inside: dict[str, Node] = {}
        arguments: dict[Ref, Ref] = {}
        for ref in pending:
            if choice not in self._choices(ref):
                arguments[ref] = ref
            elif choice not in self.choices[ref.node]:
                arguments[ref] = self.nodes[ref.node].refs[0]  # The Switch that makes the choice.
            elif ref.node not in inside:
                inside[ref.node] = self.nodes[ref.node]
                pending += inside[ref.node].refs
        return inside, arguments
