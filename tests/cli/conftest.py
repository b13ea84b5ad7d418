from typing import NamedTuple

import pytest

from edgeconv.cli.app import run_command


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def rows(self):
        """The words of each indented line of a successful run."""
        assert self.status == 0, self.err
        return [line.split() for line in self.out.splitlines() if line.startswith(" ")]

    def refusal(self):
        """The one line with which bad input is refused."""
        lines = [line for line in self.err.splitlines() if not line.endswith("...")]
        assert (self.status, self.out, len(lines)) == (2, "", 1), self
        assert lines[0].startswith("error: ")
        return lines[0]


@pytest.fixture
def edgeconv(capfd, tmp_path, monkeypatch):
    """Runs a command line in a folder of its own."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as caught:
            run_command(list(map(str, arguments)))
        return Result(caught.value.code, *capfd.readouterr())

    return run
