import importlib
from pathlib import Path

import pytest

from schema import operator_table
from tests.support import properties


@pytest.fixture(scope="module")
def registry():
    return operator_table.registry()


def test_there_are_at_least_130_builtins(registry):
    assert len(registry.keys() & operator_table.BUILTINS.keys()) >= 130


def test_every_operator_has_a_property_test(registry):
    for path in Path(__file__).parent.glob("test_*.py"):
        importlib.import_module(f"tests.ops.{path.stem}")
    assert not registry.keys() - properties.covered_operators
