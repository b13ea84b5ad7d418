"""If, Loop, Scan, sequences and local functions."""

import numpy as np
import pytest

import edgeconv
from tests.converter.onnx.support import check, floats, operators, parse

BRANCHES = """
    y = If(c) <
        then_branch = a () => (float[n, 3] p) { p = Add(x, w) },
        else_branch = b () => (float[m, 3] q) { q = Concat <axis = 0> (x, x) }
    >
"""


def test_if_on_an_input():
    model = parse(f"g (float[n, 3] x, bool c) => (float[?, 3] y) {{ {BRANCHES} }}", w=floats(3))
    runs = [[floats(n, 3), np.array(c)] for n, c in [(2, True), (2, False), (5, True)]]
    assert "IF" in operators(check(model, *runs))


def test_if_on_a_known_size_disappears():
    model = parse(
        f"""g (float[n, 3] x) => (float[?, 3] y) {{
            s = Shape <start = 1> (x)  c = Equal(s, three) {BRANCHES} }}""",
        w=floats(3),
        three=np.int64([3]),
    )
    assert operators(check(model, [floats(2, 3)], [floats(4, 3)])) == ["ADD"]


def counted_loop(inputs, **constants):
    return parse(
        f"""g ({inputs}) => (float[n] y, float[?, n] all) {{
            y, all = Loop(count, , x) <
              body = b (int64 i, bool c, float[n] v) => (bool d, float[n] w, float[n] z) {{
                d = Identity(c)  f = Cast <to = 1> (i)  u = Sin(v)  w = Add(u, f)  z = Mul(w, x)
            }}> }}""",
        **constants,
    )


@pytest.mark.parametrize(("count", "unrolled"), [(3, True), (50, False)])
def test_loop_with_a_known_count(count, unrolled):
    content = check(counted_loop("float[n] x", count=np.int64(count)), [floats(4)], [floats(2)])
    assert ("WHILE" not in operators(content)) == unrolled


def test_loop_with_a_count_from_an_input():
    check(counted_loop("float[n] x, int64 count"), *([floats(4), np.array(n)] for n in (3, 1, 7)))


def test_loop_that_ends_itself_and_grows_its_state():
    model = parse(
        """g (float[n] x) => (float[?] y, float[?] sums) {
            y, sums = Loop(most, yes, x) <
              body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w, float s) {
                w = Concat <axis = 0> (v, x)  s = ReduceL1 <keepdims = 0> (w)  d = Less(s, limit)
            }> }""",
        most=np.int64(2**63 - 1),
        yes=True,
        limit=np.float32(20),
    )
    check(model, [floats(3)], [floats(5) * 100], [floats(2)])


def test_loop_with_a_condition_inside():
    model = parse(
        """g (float[3] x, int64 count) => (float[3] y) {
            y = Loop(count, yes, x) <
              body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w) {
                d = Identity(c)  early = Less(i, two)
                w = If(early) <
                    then_branch = t () => (float[3] p) { p = Mul(v, x) },
                    else_branch = e () => (float[3] q) { q = Sub(v, x) }>
            }> }""",
        yes=True,
        two=np.int64(2),
    )
    check(model, *([floats(3), np.array(n)] for n in (5, 0, 1)))


@pytest.mark.parametrize("length", ["4", "t"])
def test_scan_backwards_along_an_inner_axis(length):
    model = parse(
        f"""g (float[2, {length}] x) => (float[2] last, float[2, ?] all) {{
            last, all = Scan(start, x) <
                num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
                scan_output_axes = [1], scan_output_directions = [1],
                body = b (float[2] s, float[2] e) => (float[2] n, float[2] o) {{
                    n = Sub(e, s)  o = Abs(n) }}
            > }}""",
        start=floats(2),
    )
    check(model, [floats(2, 4)], *[[floats(2, 9)]] * (length == "t"))


def test_sequences_are_resolved_when_converting():
    model = parse(
        """g (float[n, 7] x) => (float[?, ?] y) {
            parts = SplitToSequence <axis = 1> (x, three)
            empty = SequenceEmpty()  count = SequenceLength(parts)
            turned = Loop(count, yes, empty) <
              body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t) {
                d = Identity(c)  part = SequenceAt(parts, i)  t = SequenceInsert(s, part, zero)
            }>
            kept = SequenceErase(turned)
            y = ConcatFromSequence <axis = -1> (kept) }""",
        three=np.int64(3),
        zero=np.int64(0),
        yes=True,
    )
    check(model, [floats(2, 7)], [floats(1, 7)])


def test_a_sequence_cannot_be_an_output():
    model = parse("g (float[2] x) => (seq(float) y) { y = SequenceConstruct(x, x) }")
    with pytest.raises(edgeconv.EdgeconvError, match="output 'y' is not a tensor"):
        edgeconv.convert(model)


def test_local_functions_nest_and_take_attributes():
    model = parse(
        """g (float[2, 3] x) => (float[2, 3] y) {
            h = local.Twice <slope = 0.3> (x)  y = local.Leak(h) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope> (a) => (c) { b = local.Leak <alpha: float = @slope> (a)  c = Add(b, b) }
        <domain: "local", opset_import: ["": 21]>
        Leak <alpha: float = 0.7> (a) => (b) { b = LeakyRelu <alpha: float = @alpha> (a) }"""
    )
    check(model, [floats(2, 3)])


def test_branches_of_different_rank_ask_for_the_size_that_decides():
    """PyTorch exports `x.squeeze(0)` like this."""
    model = parse(
        """g (float[n, 3] x) => (float[?] y) {
            s = Shape <end = 1> (x)  c = Equal(s, one)
            z = If(c) <then_branch = a () => (float[3] p) { p = Squeeze(x, zero) },
                       else_branch = b () => (float[n, 3] q) { q = Identity(x) }>
            y = Reshape(z, flat) }""",
        one=np.int64([1]),
        zero=np.int64([0]),
        flat=np.int64([-1]),
    )
    with pytest.raises(edgeconv.EdgeconvError, match=r"ranks.*'n'.*--input-shape"):
        edgeconv.convert(model)
    check(model, [floats(1, 3)], input_shapes={"x": [1, 3]})


def test_nested_loops_are_not_all_unrolled():
    def loop(depth):
        inner = loop(depth + 1) if depth < 2 else "v3 = Add(u2, x)"
        return f"""y{depth} = Loop(count, yes, {f"u{depth - 1}" if depth else "x"}) <
            body = b (int64 i{depth}, bool c{depth}, float[2] u{depth})
                => (bool d{depth}, float[2] {"v3" if depth == 2 else f"y{depth + 1}"}) {{
                d{depth} = Identity(c{depth})  {inner} }}>"""

    model = parse(f"g (float[2] x) => (float[2] y0) {{ {loop(0)} }}", count=np.int64(8), yes=True)
    assert len(operators(check(model, [floats(2)]))) < 200
