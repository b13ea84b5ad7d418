"""The registry of one-operator cases, and the pickers that draw them.

A case is a function `(pick, name, dtype)` that gives an operator's outputs. "float32" stands for
whichever unquantized type the operator takes.
"""

from hypothesis import strategies as st

from tests.support import models
from tests.support.properties import Picker

FORMS = ("float32", "int8", "uint8")
FLOAT, INT8 = FORMS[:1], FORMS[:2]
CASES = {}


def case(names, forms=FORMS):
    def register(function):
        CASES.update({(name, form): function for name in names.split() for form in forms})
        return function

    return register


class SeededPicker(Picker):
    def dims(self, least=1, most=4):
        """A small shape, with a rank between the two."""
        return tuple(self.int(1, 5) for _ in range(self.int(least, most)))

    def axis(self, rank):
        return self.int(0, rank - 1) - rank * self.bool()


class ShrinkingPicker(SeededPicker):
    """Hypothesis draws each rank, size and option, so it can shrink them. Values are seeded."""

    def __init__(self, draw):
        super().__init__(draw(st.integers(0, 2**16)))
        self.draw = draw

    def int(self, low, high):
        return self.draw(st.integers(low, high))

    def bool(self, chance=0.5):
        return self.draw(st.booleans())


def build(name, form, pick):
    """A case's model, its feeds and its description."""
    outputs = CASES[name, form](pick, name, form)
    content, feeds = models.build(outputs)
    assert name in models.operator_names(content)
    return content, feeds, models.describe(outputs)
