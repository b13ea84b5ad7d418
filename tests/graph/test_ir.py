import itertools

import numpy as np
import pytest

from edgeconv.graph import Graph, Node, Origin, Tensor, dims, symbol


def chain(count):
    graph = Graph()
    x = Tensor("x", np.float32, (1,))
    graph.inputs = [x]
    for index in range(count):
        x = graph.append(Node("NEG", [x], [Tensor(str(index), np.float32, (1,))])).output
    graph.outputs = [x]
    return graph


def test_iteration_skips_removed_nodes_and_visits_those_inserted_ahead():
    graph = chain(4)
    nodes, seen = list(graph), []
    for node in graph:
        seen.append(node.output.name)
        if node is nodes[1]:
            graph.insert_after(nodes[2], Node("ABS", [], [Tensor("new", np.float32, ())]))
            for doomed in (nodes[1], nodes[0], nodes[2]):
                graph.remove(doomed)
    assert seen == ["0", "1", "new", "3"]
    assert len(graph) == 2


def test_links_follow_edits():
    graph = chain(3)
    first, second, third = graph
    graph.replace_uses(second.output, first.output)
    assert first.output.consumers == [second, third]
    graph.remove(second)
    assert graph.sole_consumer(first.output) is third
    assert second.output.producer is None
    graph.replace_uses(third.output, first.output)
    assert graph.outputs == [first.output]
    assert graph.sole_consumer(first.output) is None


def test_origins_compose_like_transposes():
    data = np.arange(24).reshape(2, 3, 4)
    for a, b in itertools.product(itertools.permutations(range(3)), repeat=2):
        perm = Origin("x").transposed(a).transposed(b).perm or (0, 1, 2)
        np.testing.assert_array_equal(data.transpose(perm), data.transpose(a).transpose(b))


@pytest.mark.parametrize(
    "formula",
    [
        lambda n, s: n * 12 * (s + 1) // (n * (s + 1)),
        lambda n, s: (2 * s + 3) // 4,
        lambda n, s: (s - 7) // 2 * 2 - s,
        lambda n, s: (6 * n * s - 4 * s + 5) // 4,
        lambda n, s: 100 // s + (n + s) // n,
        lambda n, s: (n - s) // -3,
        lambda n, s: dims.maximum(s - n, 0) + dims.minimum(s + 1, s),
    ],
)
def test_symbolic_arithmetic_agrees_with_integers(formula):
    symbolic = formula(symbol("n"), symbol("s"))
    for n, s in itertools.product(range(1, 9), repeat=2):
        assert dims.evaluate(symbolic, {"n": n, "s": s}) == formula(n, s)


def test_equal_sizes_are_equal_symbols():
    n, s = symbol("n"), symbol("s")
    assert n * 12 * s // n == s * 12
    assert (s + 2 - 3) // 2 + 1 == (s + 1) // 2
    assert s - s == 0
    assert (n * s // 2).roots == {"n", "s"}
