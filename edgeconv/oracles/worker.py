"""A subprocess for an oracle, so that its crashes and hangs are only errors here."""

import atexit
import functools
import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from edgeconv.errors import RunError

T = TypeVar("T")
_LONGEST_REASON = 300
_SECONDS_TO_START = 600
_START = f"from {__name__} import serve; serve()"


class HangError(RunError):
    """The oracle ran out of time, so it is not worth asking for the same again."""


class Worker:
    """Starts at the first call, and again at the first call after a crash."""

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self._modules = modules
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def call(self, function: Callable[..., T], *arguments: object, timeout: float) -> T:
        """Call a module's top-level function there. Any failure is a RunError."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
                # Or a short timeout would end every new process before it had imported TVM.
                self._ask(_import_all, [self._modules], max(timeout, _SECONDS_TO_START))
            return self._ask(function, arguments, timeout)

    def _ask(self, function: Callable[..., T], arguments: Sequence[object], timeout: float) -> T:
        try:
            self._connection.send((function, arguments))
            if not self._connection.poll(timeout):
                raise HangError(f"gave no answer in {timeout:g} s")
            failure, result = self._connection.recv()
        except (EOFError, OSError):
            raise RunError(self._describe_crash()) from None
        except BaseException:
            self.stop()  # Its late answer would be taken for the next call's.
            raise
        if failure:
            raise RunError(failure)
        return result  # type: ignore[no-any-return]

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._connection.close()
            self._log.close()
        self._process = None

    def _start(self) -> None:
        self.stop()
        self._connection, theirs = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # Not multiprocessing's own processes, which would run the user's script a second time.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )

    def _describe_crash(self) -> str:
        assert self._process
        status = self._process.wait()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").strip()
        self.stop()
        if status < 0:
            return f"crashed ({signal.strsignal(-status)})"
        return f"ended with status {status}: {log.splitlines()[-1:]}"[:_LONGEST_REASON]


def worker_for(modules: Sequence[str]) -> Worker:
    """One for each oracle, kept until exit, since importing TVM takes seconds."""
    return _worker(tuple(modules), os.getpid())  # A forked child must not share its parent's.


@functools.cache
def _worker(modules: tuple[str, ...], owner: int) -> Worker:
    worker = Worker(modules)
    atexit.register(lambda: worker.stop() if os.getpid() == owner else None)
    return worker


def _import_all(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)


def serve() -> None:
    connection: Connection[Any, Any] = Connection(int(sys.argv[1]))
    answer: tuple[str | None, object]
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            answer = (None, function(*arguments))
        except Exception as error:  # An oracle may raise anything.
            answer = (
                f"{type(error).__name__}: {' '.join(str(error).split())}"[:_LONGEST_REASON],
                None,
            )
        connection.send(answer)
