"""A step repeated along the first axis of some tensors: unrolled if short, else a WHILE."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from edgeconv.converter.frontends.lowering import arrays
from edgeconv.converter.frontends.lowering.value import Value, constant, emit, loop, vector
from edgeconv.graph import Dim, is_static

#: From the step's number and the state to the next state and this step's results.
Step: TypeAlias = Callable[[Value, list[Value]], tuple[Sequence[Value], Sequence[Value]]]

#: Unrolled steps can be quantized and run without copies, but each adds its operators to the file.
MOST_UNROLLED = 32


def scan(
    step: Step, state: Sequence[Value], count: Dim, most_unrolled: int = MOST_UNROLLED
) -> tuple[list[Value], list[Value]]:
    """The state after `count` steps, and each result stacked over the steps."""
    if isinstance(count, int) and 0 < count <= most_unrolled:
        rows = []
        for index in range(count):
            state, results = step(constant(index, np.int32), list(state))
            rows.append(results)
        return list(state), [arrays.stack(column, 0) for column in zip(*rows, strict=True)]
    if count == 0:
        return list(state), [arrays.full([0, *x.shape], 0, x.dtype) for x in _probe(step, state)]
    return scan_while(lambda index, _: index < count, step, state, count)


def scan_while(
    goes_on: Callable[[Value, list[Value]], Value],
    step: Step,
    state: Sequence[Value],
    count: Dim | None = None,
) -> tuple[list[Value], list[Value]]:
    """Like `scan`, for as long as `goes_on`. A known `count` lets results be written in place."""
    samples = _probe(step, state)
    # The size of a result with unknown dimensions is learnt from the first step.
    sized = [count is not None and is_static(x.shape) for x in samples]
    stacks = [
        arrays.full([count if count is not None and known else 0, *x.shape], 0, x.dtype)
        for x, known in zip(samples, sized, strict=True)
    ]
    end = 1 + len(state)

    def append(stack: Value, row: Value, index: Value, in_place: bool) -> Value:
        row = arrays.expand_dims(row, 0)
        if in_place:
            return emit("DYNAMIC_UPDATE_SLICE", stack, row, vector([index, *[0] * (row.rank - 1)]))
        return arrays.concat([stack, row], 0)

    def advance(values: list[Value]) -> list[Value]:
        index = values[0]
        state, results = step(index, values[1:end])
        grown = [
            append(stack, row, index, in_place)
            for stack, row, in_place in zip(values[end:], results, sized, strict=True)
        ]
        return [index + 1, *state, *grown]

    initial = [constant(0, np.int32), *state, *stacks]
    final = loop(lambda values: goes_on(values[0], values[1:end]), advance, initial)
    return final[1:end], final[end:]


def _probe(step: Step, state: Sequence[Value]) -> Sequence[Value]:
    """A first step's results, for their types and shapes. Unused, the step is removed again."""
    return step(constant(0, np.int32), list(state))[1]
