"""Holding our runtime against LiteRT's reference kernels."""

import itertools

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

from edgeconv.errors import EdgeconvError
from edgeconv.interpreter._native import isa_names
from edgeconv.interpreter._session import Session
from tests.support import models

FLOAT_TOLERANCE = 1e-4  # of the expected tensor's range
compared_operators = set()  # read by property_test


def paths():
    """Every (instruction set, thread count) that must give the same result."""
    return list(itertools.product(isa_names(), (1, 2)))


def litert_interpreter(content, resolver="BUILTIN_REF", **options):
    kind = litert.OpResolverType[resolver]
    return litert.Interpreter(model_content=content, experimental_op_resolver_type=kind, **options)


def invoke(interpreter, feeds):
    """Resize a LiteRT-style interpreter to fit the feeds, run it, and return its outputs."""
    inputs = list(zip(interpreter.get_input_details(), feeds, strict=True))
    for details, value in inputs:
        if tuple(details["shape"]) != value.shape:
            interpreter.resize_tensor_input(details["index"], value.shape)
    interpreter.allocate_tensors()
    for details, value in inputs:
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [read(interpreter, details) for details in interpreter.get_output_details()]


def read(interpreter, details):
    if 0 in details["shape"]:  # LiteRT refuses to return some empty tensors.
        return np.zeros(details["shape"], details["dtype"])
    return interpreter.get_tensor(details["index"])


def assert_match(actual, expected, tolerance=FLOAT_TOLERANCE, where=""):
    """Types, shapes and integers are equal. Floats are within `tolerance` of the expected range."""
    expected = np.asarray(expected)
    assert actual.dtype == expected.dtype, f"{actual.dtype} is not {expected.dtype}: {where}"
    assert actual.shape == expected.shape, f"{actual.shape} is not {expected.shape}: {where}"
    if actual.tobytes() == expected.tobytes():
        return
    if expected.dtype.kind not in "fc" or not tolerance:
        np.testing.assert_array_equal(actual, expected, err_msg=where)
        return
    finite = expected[np.isfinite(expected)].astype("complex128")
    # The range includes zero, or a constant tensor would have none.
    span = np.ptp(np.concatenate([finite.real, finite.imag, [0]]))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * span, err_msg=where)


def check_model(
    content, *runs, expected=None, tolerance=FLOAT_TOLERANCE, resolver="BUILTIN_REF", where=""
):
    """Feed each run's list of arrays to both runtimes, in turn, and return the expected outputs.

    `expected` holds each run's outputs from another oracle, for what LiteRT cannot run.
    """
    if expected is None:
        oracle = litert_interpreter(content, resolver)
        expected = [invoke(oracle, feeds) for feeds in runs]
    for isa, threads in paths():
        session = Session(content, isa=isa, threads=threads)
        for run, (feeds, wanted) in enumerate(zip(runs, expected, strict=True)):
            for i, pair in enumerate(zip(session.run(feeds), wanted, strict=True)):
                place = f"output {i} of run {run} on {isa}, {threads} thread(s)\n{where}"
                assert_match(*pair, tolerance, place)
    compared_operators.update(models.operator_names(content))
    return expected


def check(outputs, *, then=(), expected=None, **options):
    """Compare the model that computes a tensor or a list of them. Return the expected outputs.

    `then` lists the feeds of further invokes. `expected` replaces LiteRT's outputs for the first.
    The other options are check_model()'s; tolerance=0 asks for equal floats.
    """
    content, feeds = models.build(outputs)
    if expected is not None:
        expected = [expected if isinstance(expected, list) else [expected]]
    try:
        return check_model(content, feeds, *then, expected=expected, **options)[0]
    except Exception as error:
        error.add_note(models.describe(outputs))
        raise


def run(outputs, **options):
    """Our outputs alone. The options are Session's."""
    content, feeds = models.build(outputs)
    return Session(content, **options).run(feeds)


def assert_refused(outputs, match):
    """Loading, preparing or running fails with a message that matches."""
    with pytest.raises(EdgeconvError, match=match):
        run(outputs)
