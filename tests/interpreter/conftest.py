import importlib

import pytest


@pytest.fixture(params=["edgeconv.interpreter", "ai_edge_litert.interpreter"])
def api(request):
    """The module that a script imports. Every test that takes it holds for LiteRT too."""
    return importlib.import_module(request.param)
