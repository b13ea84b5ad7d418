"""PACK and UNPACK from TensorFlow graphs, converted by us, against TVM."""

from collections import Counter

import numpy as np
import pytest

from edgeconv import convert
from edgeconv.format.reader import read_model
from edgeconv.oracles.tensorflow import import_quietly
from edgeconv.parity import assert_parity
from tests.support import reference

tf = import_quietly()
SIZES = (2, 3, 1, 4)


def test_the_example_in_the_docs():
    data = [np.float32([[1, 2], [3, 4]]), np.float32([[5, 6], [7, 8]])]
    pack = tf.function(lambda *xs: tf.stack(xs, axis=1), autograph=False)
    report = assert_parity(pack.get_concrete_function(*map(tf.constant, data)), data)
    assert report.oracles == ["tvm", "litert", "tensorflow"] and not report.unchecked


def check(form, rank, counts):
    """Every axis with each number of inputs, in one graph, so that TVM compiles it once."""
    shape, axes, most = SIZES[:rank], range(-rank - 1, rank + 1), max(counts)
    dtype = "float32" if "quantized" in form else form
    random = np.random.default_rng(rank)
    data = [
        random.uniform(0 if dtype == "uint8" else -100, 100, shape).astype(dtype)
        for _ in range(most)
    ]
    # Each UNPACK has an input of its own, or it would cancel against a PACK.
    packed = [np.stack(data[:count], axis) for count in counts for axis in axes]
    wanted = [(count, axis) for count in counts for axis in axes]

    def graph(*inputs):
        packs = [tf.raw_ops.Pack(values=inputs[:count], axis=axis) for count, axis in wanted]
        pairs = zip(inputs[most:], wanted, strict=True)
        return packs + [y for x, (n, axis) in pairs for y in tf.unstack(x, num=n, axis=axis)]

    feeds = [np.asarray(value) for value in data + packed]
    specs = [tf.TensorSpec(x.shape, dtype, name=f"x{i}") for i, x in enumerate(feeds)]
    source = tf.function(graph, autograph=False).get_concrete_function(*specs)
    options = {}
    if "quantized" in form:
        sample = {spec.name: x for spec, x in zip(specs, feeds, strict=True)}
        options = {"quantize": "int8", "io_type": form.split()[1], "calibration": [sample]}
    content = convert(source, verify=False, **options)

    report = assert_parity(content, feeds, against="tvm")
    assert not report.unchecked, str(report)
    moves = [row for row in report.operators if row.op in ("PACK", "UNPACK")]
    assert all(row.checks["tvm"].error == 0 for row in moves)
    # An axis and its negative twin may share one operator, and a lone input needs only a reshape.
    found = Counter(row.op for row in moves)
    assert min(found["PACK"], found["UNPACK"]) >= (rank + 1) * sum(count > 1 for count in counts)
    if options:
        assert all(n.output.quantization for n in read_model(content).main if n.op.endswith("PACK"))
    else:
        expected = packed + [data[i] for count, _ in wanted for i in range(count)]
        reference.check_model(content, feeds, expected=[expected])


FORMS = ["float32", "int32", "int8", "uint8", "quantized int8", "quantized uint8"]


@pytest.mark.parametrize(("form", "rank"), list(zip(FORMS, [4, 0, 3, 1, 2, 1], strict=True)))
def test_quick(form, rank):
    check(form, rank, (1, 3))


@pytest.mark.sweep
@pytest.mark.parametrize("rank", range(5))
@pytest.mark.parametrize("form", FORMS)
def test_every_type_rank_and_axis(form, rank):
    check(form, rank, (1, 2, 5))
