"""Stock LiteRT in a process of its own, since it aborts on some files."""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np


def invoke(interpreter, feeds):
    """Feed the inputs in order, resizing where needed, and return the outputs in order."""
    inputs = list(zip(interpreter.get_input_details(), feeds, strict=True))
    for details, value in inputs:
        if tuple(details["shape"]) != value.shape:
            interpreter.resize_tensor_input(details["index"], value.shape, strict=True)
    interpreter.allocate_tensors()
    for details, value in inputs:
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [
        np.zeros(details["shape"], details["dtype"])  # LiteRT has no array for an empty tensor.
        if 0 in details["shape"]
        else interpreter.get_tensor(details["index"])
        for details in interpreter.get_output_details()
    ]


def _run(content, runs):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=content)
    return [invoke(interpreter, feeds) for feeds in runs]


@functools.cache
def _pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run_in_litert(content, runs):
    try:
        return _pool().submit(_run, content, runs).result()
    except BrokenProcessPool:
        _pool.cache_clear()
        raise AssertionError("LiteRT crashed") from None
