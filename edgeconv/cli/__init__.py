"""The `edgeconv` command. Its files hold arguments and printing only."""

import importlib.util
import sys


def main() -> None:
    missing = [
        m for m in ("typer", "rich", "PIL", "flatbuffers") if not importlib.util.find_spec(m)
    ]
    if missing:
        advice = "install edgeconv with its dependencies, or use edgeconv.interpreter"
        print(f"error: the command needs {', '.join(missing)}; {advice}", file=sys.stderr)
        sys.exit(2)
    from edgeconv.cli.app import run_command

    run_command(sys.argv[1:])
