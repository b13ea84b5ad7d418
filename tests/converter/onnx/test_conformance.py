"""ONNX's own operator cases: those listed in conformance.txt pass, and all others are refused."""

import functools
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.loader import load_model_tests

import edgeconv
from tests.converter.onnx.support import run_converted

PASSING = set(Path(__file__).with_name("conformance.txt").read_text().split())
TYPES = {"float32", "float16", "int8", "uint8", "int16", "int32", "int64", "bool"}
#: Training, randomness, and copies of other cases with their functions already expanded.
LEFT_OUT = (
    "training",
    "bernoulli",
    "random",
    "adagrad",
    "adam",
    "momentum",
    "nllloss",
    "sce_",
    "_expanded",
)
PARTS = 8


def in_scope(case):
    inputs, outputs = case.data_sets[0]
    tensors = [x for x in (*inputs, *outputs) if isinstance(x, np.ndarray | np.generic)]
    return (
        len(inputs) > 0
        and sum(x.dtype.name in TYPES for x in tensors) == len(inputs) + len(outputs)
        and not any(word in case.name for word in LEFT_OUT)
        and all(node.domain in ("", "ai.onnx") for node in case.model.graph.node)
    )


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = load_model_tests(kind="node")
    return {case.name.removeprefix("test_"): case for case in found if in_scope(case)}


def passes(case):
    """False if it is refused. Every input but the first is stored, as in exported models."""
    (x, *others), outputs = case.data_sets[0]
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for info, value in zip(model.graph.input[1:], others, strict=False):
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), info.name))
    del model.graph.input[1:]
    try:
        content = edgeconv.convert(model, verify=False)
    except edgeconv.EdgeconvError:
        return False
    for runtime, [results] in run_converted(content, [[np.asarray(x)]]).items():
        for actual, expected in zip(results, map(np.asarray, outputs), strict=True):
            assert_close(actual, expected, runtime)
    return True


def assert_close(actual, expected, runtime):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), runtime
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, runtime)
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5, err_msg=runtime)


@pytest.mark.parametrize("part", range(PARTS))
def test_cases_pass_or_are_refused(part):
    problems = []
    for name in sorted(cases())[part::PARTS]:
        try:
            if passes(cases()[name]) != (name in PASSING):
                problems.append(
                    f"{name}: {'refused' if name in PASSING else 'passes, but is unlisted'}"
                )
        except Exception as error:
            problems.append(f"{name} is WRONG: {error}")
    assert not problems, "\n".join(problems)


def test_the_list_names_real_cases():
    assert len(PASSING) >= 900
    assert set(cases()) >= PASSING
