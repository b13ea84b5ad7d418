"""Writing tensors to .npz files, one at a time."""

import contextlib
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeconv.data.arrays import Array
from edgeconv.data.files import atomic_output
from edgeconv.interpreter._tensor import Tensor

_LONGEST_NAME = 1000


class Archive:
    """np.savez would hold every array at once, and cannot take one named "file"."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self._names: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def add(self, name: str, array: Array) -> None:
        """A name that is taken gets ~2, ~3 and so on."""
        unique = name = name[:_LONGEST_NAME] or "unnamed"
        while unique in self._names:
            self._repeats[name] += 1
            unique = f"{name}~{self._repeats[name] + 1}"
        self._names.add(unique)
        with self._file.open(f"{unique}.npy", "w", force_zip64=True) as entry:
            np.save(entry, array, allow_pickle=False)


@contextlib.contextmanager
def npz_output(path: Path) -> Iterator[Archive]:
    with atomic_output(path) as file, zipfile.ZipFile(file, "w") as archive:
        yield Archive(archive)


class Dump:
    """An observer that saves tensors by name; in a loop or branch, as NAME#0, NAME#1, ..."""

    def __init__(self) -> None:
        self._archive: Archive | None = None
        self._top = 0
        self._visits: Counter[tuple[int, int]] = Counter()

    @contextlib.contextmanager
    def saving(self, path: Path, graph: int) -> Iterator[None]:
        with npz_output(path) as archive:
            self._archive, self._top = archive, graph
            yield

    def __call__(self, graph: int, tensor: Tensor) -> None:
        if self._archive and tensor.dtype is not np.object_:
            suffix = "" if graph == self._top else f"#{self._visits[graph, tensor.index]}"
            self._visits[graph, tensor.index] += 1
            self._archive.add(tensor.name + suffix, tensor.array())
