"""Label files: one class a line, with or without its number in front."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from edgeconv.data.files import PathLike, check_file
from edgeconv.errors import InputError

_MAX_BYTES = 16 << 20
_MAX_INDEX = 1_000_000
_NUMBERED = re.compile(r"(\d{1,7})(?:\s*[:,;=)]\s*|\.?\s+)(.+)")
_BACKGROUND = re.compile(r"[\W_]*(background|bg|dummy|unlabell?ed)?[\W_]*", re.IGNORECASE)


def read_labels(path: PathLike) -> list[str]:
    path = Path(path)
    check_file(path)
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is over {_MAX_BYTES >> 20} MiB, too large for a label file")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save the labels as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; save the labels as UTF-8")
    return parse_labels(text.split("\n"))


def parse_labels(lines: Sequence[str]) -> list[str]:
    """Return labels by class. A blank line or a skipped number leaves an empty label."""
    labels = [line.strip() for line in lines]
    while labels and not labels[-1]:
        labels.pop()
    matches = [_NUMBERED.fullmatch(label) for label in labels if label]
    numbered = [(int(match[1]), match[2]) for match in matches if match]
    numbers = sorted(number for number, _ in numbered)
    # Otherwise the numbers are part of the names, as in "20 km/h".
    if (
        0 < len(numbered) == len(matches)
        and numbers[0] <= 1
        and numbers[-1] < _MAX_INDEX
        and all(a < b for a, b in itertools.pairwise(numbers))
    ):
        by_number = dict(numbered)
        return [by_number.get(number, "") for number in range(numbers[-1] + 1)]
    return labels


def without_background(labels: Sequence[str]) -> list[str]:
    """An SSD numbers its classes from the first real one, whatever its label file starts with."""
    return list(labels[1:] if labels and _BACKGROUND.fullmatch(labels[0]) else labels)


def align_labels(labels: Sequence[str], classes: int) -> list[str]:
    """Return one label for each class, allowing for blank lines, notes and a background class."""
    filled = [label for label in labels if label]
    before_notes = list(itertools.takewhile(bool, labels))
    for candidate in (filled, list(labels), before_notes):
        if len(candidate) == classes + 1 and _BACKGROUND.fullmatch(candidate[0]):
            return candidate[1:]
        if len(candidate) == classes:
            return candidate
    if (len(filled), classes) == (1000, 1001):  # TensorFlow's ImageNet models add class 0.
        return ["background", *filled]
    raise InputError(f"there are {len(filled)} labels, but the model has {classes} classes")
