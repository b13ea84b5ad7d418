"""Calibration samples, read one at a time from a folder, a file or an iterable."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgeconv.data import arrays
from edgeconv.data.arrays import ARRAY_SUFFIXES, Array, InputSpec
from edgeconv.data.files import PathLike
from edgeconv.data.images import IMAGE_SUFFIXES, Channels, ImageLayout, ImageRule, read_image
from edgeconv.errors import InputError

Sample = dict[str, Array]


@dataclass(frozen=True)
class Samples:
    """Each iteration reads the source again, which a one-shot iterator cannot repeat."""

    read: Callable[[], Iterator[Sample]]
    count: int | None  # None if it is not known beforehand.

    def __iter__(self) -> Iterator[Sample]:
        return self.read()


def samples(
    source: PathLike | Iterable[Mapping[str, ArrayLike]],
    inputs: Sequence[InputSpec],
    mean: Channels = None,
    std: Channels = None,
    fit: str = "crop",
) -> Samples:
    """Stream `{input name: array}` in exactly the inputs' shapes and types.

    Images go through the image rule. Arrays are taken as already prepared, and may stack many
    samples; only uint8 arrays for a float input count as pixels and are normalized.
    """
    rule = ImageRule(mean, std, fit)
    if not isinstance(source, str | os.PathLike):
        items = [source] if isinstance(source, Mapping) else source
        count = len(items) if isinstance(items, Sized) else None
        return Samples(lambda: (s for item in items for s in _split(item, inputs, rule)), count)
    images, array_files = _find_files(Path(source))
    if images:
        if len(inputs) != 1:
            names = [spec.name for spec in inputs]
            raise InputError(f"images feed one input, but the model has {names}; use an .npz file")
        spec = inputs[0]
        batch = max(spec.shape[0], 1) if ImageLayout.of(spec).batched else 1
        read = functools.partial(_read_images, images, batch, spec, rule)
        return Samples(read, math.ceil(len(images) / batch))
    count = sum(_read_file(path, inputs, rule).count or 0 for path in array_files)
    return Samples(lambda: (s for p in array_files for s in _read_file(p, inputs, rule)), count)


def _find_files(source: Path) -> tuple[list[Path], list[Path]]:
    """The images and the array files in a source, in an order that no file system affects."""
    if not source.is_dir():
        return ([], [source]) if source.suffix.lower() in ARRAY_SUFFIXES else ([source], [])
    paths: list[Path] = []
    for folder, subfolders, names in os.walk(source, onerror=_refuse_folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    array_files = [path for path in paths if path.suffix.lower() in ARRAY_SUFFIXES]
    if not images and not array_files:
        raise InputError(f"the folder {source} holds no images and no .npy or .npz files")
    return images, array_files


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def _read_images(
    paths: Sequence[Path], batch: int, spec: InputSpec, rule: ImageRule
) -> Iterator[Sample]:
    for start in range(0, len(paths), batch):
        group = [paths[i % len(paths)] for i in range(start, start + batch)]
        pixels = np.concatenate([rule.pixels(read_image(path), spec) for path in group])
        yield {spec.name: _prepare(pixels, spec, rule)}


def _prepare(array: Array, spec: InputSpec, rule: ImageRule) -> Array:
    if array.dtype == np.uint8 and np.dtype(spec.dtype).kind == "f" and rule.normalizes:
        array = rule.normalize(array, spec)
    return arrays.cast(array, spec)


def _read_file(path: Path, inputs: Sequence[InputSpec], rule: ImageRule) -> Samples:
    values = arrays.read_arrays(path)
    try:
        return _split(values, inputs, rule)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _split(values: object, inputs: Sequence[InputSpec], rule: ImageRule) -> Samples:
    """Cut stacked arrays into samples. An input with a single sample gets it every time."""
    if isinstance(values, list | tuple):
        values = {f"arr_{i}": value for i, value in enumerate(values)}
    named: dict[str, Any] = arrays.match_names(
        values if isinstance(values, Mapping) else {"": values}, inputs
    )
    stacks = [_stack(arrays.as_numbers(named[spec.name], spec), spec) for spec in inputs]
    counts = {spec.name: len(stack) for spec, stack in zip(inputs, stacks, strict=True)}
    count = max(counts.values(), default=0)
    if count == 0 or not set(counts.values()) <= {1, count}:
        raise InputError(f"each input needs the same number of samples, at least one: {counts}")

    def read() -> Iterator[Sample]:
        for i in range(count):
            yield {
                spec.name: _prepare(np.asarray(stack[i % len(stack)]), spec, rule)
                for spec, stack in zip(inputs, stacks, strict=True)
            }

    return Samples(read, count)


def _stack(array: Array, spec: InputSpec) -> Array:
    """View an array as [samples, *input shape]."""
    shape = spec.shape
    if arrays.fits(array.shape, (-1, *shape)):
        return array
    if shape and arrays.fits(array.shape, (-1, *shape[1:])):
        rows, batch = len(array), max(shape[0], 1)
        if shape[0] < 0 and len(shape) == 1:  # A signal of free length, not a batch of numbers.
            return array[np.newaxis]
        if rows % batch:
            if len(shape) == 1:
                raise arrays.shape_error(array.shape, spec)
            array = array[np.arange(rows + -rows % batch) % rows]  # Refill the last batch.
        return array.reshape(len(array) // batch, batch, *array.shape[1:])
    return arrays.with_batch_axis(array, spec)[np.newaxis]
