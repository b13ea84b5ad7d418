"""Our schema against LiteRT's: enum values, field slots, field types and defaults."""

import inspect
import re

import pytest
from ai_edge_litert import schema_py_generated as theirs

from edgeconv.format import tflite_generated as ours

CLASSES = {
    name: kind
    for name, kind in inspect.getmembers(ours, inspect.isclass)
    if kind.__module__ == ours.__name__
}
TABLES = [name for name in CLASSES if name + "T" in CLASSES]
ENUMS = [
    name for name, kind in CLASSES.items() if "__init__" not in vars(kind) and name not in TABLES
]


def members(kind):
    return {name: value for name, value in vars(kind).items() if not name.startswith("_")}


class Recorder:
    """Stands in for a flatbuffer builder, to learn how a field is written."""

    def __getattr__(self, method):
        return lambda slot, _value, default: setattr(self, "call", (method, slot, default))


def how_written(module, function):
    recorder = Recorder()
    getattr(module, function)(recorder, 0)
    return recorder.call


def test_enum_values_are_those_of_the_format():
    assert {"BuiltinOperator", "BuiltinOptions", "TensorType"} <= set(ENUMS)
    for name in ENUMS:
        assert members(CLASSES[name]).items() <= members(getattr(theirs, name)).items(), name


@pytest.mark.parametrize("name", ["BuiltinOperator", "BuiltinOptions", "TensorType"])
def test_enums_that_a_file_may_use_are_complete(name):
    assert members(CLASSES[name]) == members(getattr(theirs, name))


def test_fields_have_the_slots_types_and_defaults_of_the_format():
    adders = [name for name in vars(ours) if re.fullmatch(f"({'|'.join(TABLES)})Add[A-Z].*", name)]
    assert len(adders) > 200
    for name in adders:
        assert how_written(ours, name) == how_written(theirs, name), name
