"""Real models, tensor by tensor, against LiteRT's reference kernels.

Integers must be equal, and floats within 1e-4 of each tensor's range. Rounding a float to an
integer can turn the last bit of an inexact float operator into a whole step, and the logarithm of a
nearly silent frequency magnifies it too. Models that do either are cut at those tensors, and the
operators after a cut are fed LiteRT's values. Their outputs are also compared uncut.
"""

import functools

import numpy as np
import pytest

from edgeconv.interpreter._session import Session
from tests.support import reference
from tests.support.corpus import NAMES, PHOTOS, SENSITIVE, Case, read, sample_runs
from tests.support.properties import Picker

GRAPHS = [*((name, 0) for name in NAMES), ("lyra_quantizer", 1)]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.sweep) for seed in range(1, len(PHOTOS)))]
CASES = [
    pytest.param(
        (name, graph, seed), id=f"{name}-{graph}-{seed}", marks=[pytest.mark.sweep] * bool(seed)
    )
    for name, graph in GRAPHS
    for seed in range(len(PHOTOS))
]


@pytest.fixture(scope="module", params=CASES)
def case(corpus, request):
    return Case(corpus, *request.param)


def test_every_file_is_listed(corpus):
    assert sorted(path.stem for path in (corpus / "tflite").glob("*.tflite")) == NAMES


def test_the_values_vary(case):
    """Saturated tensors would make any comparison pass."""
    large = [value for value in case.expected[-1].values() if value.size >= 8]
    assert np.mean([value.min() != value.max() for value in large]) >= 0.75


def test_all_tensors_kept(case):
    case.compare(case.content, case.computed, keep_tensors=True)


def test_the_file_as_it_is(case):
    case.compare(case.content, case.outputs)


def test_inner_tensors_promoted_to_outputs(case):
    """Few enough that most operators still fuse with their neighbours."""
    tensors = sorted({*case.outputs, *case.computed[case.pick.int(0, 6) :: 7]})
    case.compare(case.with_outputs(tensors), tensors)


def stream(run, runs):
    """All outputs over all invokes. A second input is state, which the second output replaces."""
    results = []
    for feeds in runs:
        state = [results[-1][1]] if results and len(feeds) == 2 else feeds[1:]
        results.append(run([feeds[0], *state]))
    return [np.stack(output) for output in zip(*results, strict=True)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", SENSITIVE)
def test_sensitive_models_uncut(corpus, name, seed):
    """Once a rounding has gone the other way, what follows differs by quantization noise.

    LiteRT's default path differs from its reference by that noise, so we must be no further away.
    """
    content, runs = read(corpus, name), sample_runs(corpus, name, 0, Picker(seed))
    oracles = [reference.litert_interpreter(content, kind) for kind in ("BUILTIN_REF", "AUTO")]
    plain, optimized = (stream(functools.partial(reference.invoke, x), runs) for x in oracles)
    for isa, threads in reference.paths():
        ours = stream(Session(content, isa=isa, threads=threads).run, runs)
        for actual, expected, other in zip(ours, plain, optimized, strict=True):
            gap = np.abs(other - expected).max() / np.ptp(expected)
            tolerance = max(reference.FLOAT_TOLERANCE, gap)
            reference.assert_match(actual, expected, tolerance, f"{isa}, {threads} thread(s)")
