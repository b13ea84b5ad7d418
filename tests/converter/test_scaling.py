"""Work grows in proportion to the graph. Calls are counted, so a busy machine changes nothing."""

import cProfile

import pytest

import edgeconv
from benchmarks.conversion import residual_network
from edgeconv.converter.pipeline import optimize
from tests.support.graphs import finish, nchw_conv, start


def calls(function, *arguments, **options):
    profile = cProfile.Profile()
    profile.runcall(function, *arguments, **options)
    return sum(entry.callcount for entry in profile.getstats())


def test_converting_a_deep_network():
    edgeconv.convert(residual_network(5), verify=False)  # Imports are not counted.
    small, large = (calls(edgeconv.convert, residual_network(n), verify=False) for n in (40, 320))
    assert large < 8.5 * small


def chain(b, x, count):
    for index in range(count):
        x = b.op("MUL", b.op("ADD", x, float(index)), x)
    return x


def fan(b, x, count):
    return b.concat([b.op("ADD", x, float(index)) for index in range(count)], 1)


@pytest.mark.parametrize("build", [chain, fan])
def test_optimizing_one_large_region(build):
    def model(count):
        b, x = start(1, 2, 4, 4)
        return finish(b, nchw_conv(b, build(b, nchw_conv(b, x, 2), count), 2))

    small, large = (calls(optimize, model(count)) for count in (20, 160))
    assert large < 9 * small
