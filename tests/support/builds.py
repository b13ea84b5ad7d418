"""The CMake presets, built once in the checkout's build folder."""

import fcntl
import functools
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMPILERS = {"host": "cc", "aarch64": "aarch64-linux-gnu-gcc", "armv7": "arm-linux-gnueabihf-gcc"}


def need(*programs):
    """Skip the test without them. CI installs them all, and fails on a skip."""
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}")


def output_of(*command, **options):
    """Run a command that must succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result.stdout


@functools.cache
def build(preset):
    """The folder with the preset's edgeconv-run and libraries, and on the host Java's too."""
    need("cmake", COMPILERS[preset])
    folder = ROOT / "build" / preset
    folder.mkdir(parents=True, exist_ok=True)
    java = f"-DEDGECONV_JAVA={preset == 'host' and bool(shutil.which('javac'))}"
    with open(folder / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several pytest processes may ask at once.
        output_of("cmake", "--preset", preset, java, cwd=ROOT)
        output_of("cmake", "--build", "--preset", preset, cwd=ROOT)
    return folder
