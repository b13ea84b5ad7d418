import pytest

from tests.support.over_limits import REFUSALS, run_capped, write_files


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_files(path := tmp_path_factory.mktemp("limits"))
    return path


@pytest.mark.parametrize("command", REFUSALS)
def test_an_input_over_a_limit_is_refused_by_name_in_little_memory(command, folder):
    result = run_capped(command, folder)
    assert result.returncode == 2 and REFUSALS[command] in result.stderr, result.stderr
    assert "Traceback" not in result.stderr and not (folder / "out.tflite").exists()
