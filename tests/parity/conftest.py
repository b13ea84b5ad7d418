import pytest

from tests.cli.conftest import edgeconv  # noqa: F401


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    """A mismatch is saved in a new temporary folder, which the tests must not leave behind."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
