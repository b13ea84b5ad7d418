"""Random parameters for recurrent layers, and a comparison over several invokes."""

import numpy as np

from tests.support import models, reference

# Where a last bit of the state tips one quantized value over, the next step sees it move by 1/127
# of the state's range. Weights here pass on less than that, but it lasts, and may happen again.
TOLERANCES = {"float32": reference.FLOAT_TOLERANCE, "dynamic": 2 / 127}


def weights(pick, form, shape):
    """Small enough that gates do not saturate and that differences do not grow."""
    reach = 1 / np.sqrt(shape[-1]) if len(shape) == 2 else 0.5
    # LiteRT's integer LSTM reads its weights before they can be fed.
    make = models.fed if form != "int8" and pick.bool(0.05) else models.const
    if form == "float32":
        return make(pick.array(shape, low=-reach, high=reach))
    scale = float(np.float32(pick.rng.uniform(0.5, 1) * reach / 127))
    return make(pick.array(shape, "int8", -127), scale)


def sequence(pick, batches, steps, depth, time_major):
    return pick.tensor((steps, batches, depth) if time_major else (batches, steps, depth), low=-2)


def check_invokes(pick, outputs, form="float32", invokes=3):
    """State carries over from one invoke to the next, in which the first input changes."""
    first, *others = (x.value for x in models.as_graph(outputs).inputs)
    then = [[pick.array(first.shape, first.dtype), *others] for _ in range(invokes - 1)]
    return reference.check(outputs, then=then, tolerance=TOLERANCES[form])
