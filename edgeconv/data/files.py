"""Naming what a file really is, and writing a file whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from edgeconv.errors import InputError

PathLike = str | os.PathLike[str]


def check_file(path: Path) -> None:
    """Refuse a missing or empty file, and what a failed download leaves under a file's name."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is {'a folder, ' if path.is_dir() else ''}not a file")
        with path.open("rb") as file:
            head = file.read(256)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not head:
        raise InputError(f"{path} is empty")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer; fetch the real file with `git lfs pull`")
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is an HTML page; download the raw file instead")


def check_model_file(path: Path) -> None:
    """The same, and refuse unread a file too large for a FlatBuffer or a protocol buffer."""
    check_file(path)
    if (size := path.stat().st_size) >= 2**31:
        raise InputError(f"{path} has {size / 2**30:.1f} GiB, above the limit of 2 GiB")


def check_output(output: Path, sources: Iterable[Path]) -> None:
    """Refuse, before any slow work, an output that cannot be written or that is also read."""
    if output.is_dir():
        raise InputError(f"the output {output} is a folder; name a file")
    if not output.parent.is_dir():
        raise InputError(f"cannot write {output}: there is no folder {output.parent}")
    for source in sources:
        if output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"the output {output} would overwrite the input {source}")


@contextlib.contextmanager
def atomic_output(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            with open(path, "wb") as device:  # A pipe or a device must not be replaced.
                yield device
        else:
            yield from _replacing(Path(os.path.realpath(path)))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".edgeconv-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: PathLike, content: bytes) -> None:
    with atomic_output(path) as file:
        file.write(content)
