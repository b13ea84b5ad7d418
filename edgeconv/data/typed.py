"""Shapes and lists of numbers as people type them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from edgeconv.errors import InputError

_SEPARATOR = re.compile(r"\s*[,xX*\u00d7]\s*|\s+")
_FREE = {"-1", "?", "none"}


def _items(text: str) -> list[str]:
    inner = text.strip().strip("[]()").strip().removesuffix(",")
    return _SEPARATOR.split(inner) if inner else []


def parse_shape(text: str) -> tuple[int, ...]:
    """Read `1,3,224,224`, `1x3x224x224` or `[1, 3, 224, 224]`. A free size becomes -1."""
    items = ["-1" if item.lower() in _FREE else item for item in _items(text)]
    if not all(re.fullmatch(r"-1|\d{1,10}", item) and int(item) < 2**31 for item in items):
        raise InputError(f"'{text}' is not a shape; write it like 1,3,224,224")
    return tuple(map(int, items))


def parse_named_shape(text: str) -> tuple[str | None, tuple[int, ...]]:
    """Read `NAME=SHAPE` or `SHAPE`. The name may hold colons and equals signs."""
    name, equals, shape = text.rpartition("=")
    return (name.strip() if equals else None), parse_shape(shape)


def name_shapes(
    shapes: Mapping[str, Sequence[int]], inputs: Iterable[str]
) -> Mapping[str, Sequence[int]]:
    """Give a shape under the name "" to the model's only input."""
    if "" not in shapes:
        return shapes
    if len(names := list(dict.fromkeys(inputs))) != 1:
        raise InputError(f"write --input-shape as NAME=SHAPE, with a name in {names}")
    return {names[0]: shapes[""]}


def parse_numbers(text: str) -> tuple[float, ...]:
    """Read `127.5` or `123.7,116.3,103.5`."""
    try:
        return tuple(float(item) for item in _items(text) or [""])
    except ValueError as error:
        raise InputError(f"'{text}' is not a list of numbers like 123.7,116.3,103.5") from error
