"""The user's choices."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeconv.converter.quantize.rules import layer_name
from edgeconv.data.images import Channels
from edgeconv.errors import InputError
from edgeconv.graph import Node

MODES = ("int8", "int16", "dynamic", "float16")
_IO_TYPES = ("float32", "int8", "uint8", "int16")


@dataclass(frozen=True)
class QuantizeOptions:
    """A mode of None leaves the model in float, and only makes it take uint8 pixels."""

    mode: str | None = "int8"
    io_type: str | None = None
    keep_float: Sequence[str] = ()
    min_sqnr: float | None = None
    mean: Channels = None
    std: Channels = None

    def __post_init__(self) -> None:
        if isinstance(self.keep_float, str):
            object.__setattr__(self, "keep_float", (self.keep_float,))
        if self.mode not in (None, *MODES):
            raise InputError(f"--quantize is one of {', '.join(MODES)}, not {self.mode!r}")
        if self.io_type not in (None, *_IO_TYPES):
            raise InputError(f"--io-type is one of {', '.join(_IO_TYPES)}, not {self.io_type!r}")
        if self.io_type == "int16" and self.mode != "int16":
            raise InputError("--io-type int16 needs --quantize int16")
        if self.io_type == "int8" and not self.calibrates:
            raise InputError("--io-type int8 needs --quantize int8")
        if self.mode is None and (self.keep_float or self.min_sqnr is not None):
            raise InputError("--keep-float and --min-sqnr need --quantize")
        if self.min_sqnr is not None and not np.isfinite(self.min_sqnr):
            raise InputError(f"--min-sqnr is a number of decibels, not {self.min_sqnr}")

    @property
    def calibrates(self) -> bool:
        return self.mode in ("int8", "int16")


def matching_nodes(nodes: Sequence[Node], pattern: str) -> list[Node]:
    """The nodes that a pattern names: exactly, or else as a glob, or else as part of a name."""
    names = {
        node: {node.op, node.source}
        | {tensor.origin.name if tensor.origin else tensor.name for tensor in node.outputs}
        for node in nodes
    }
    tests = (
        lambda name: name == pattern,
        lambda name: fnmatch.fnmatchcase(name, pattern),
        lambda name: pattern in name,
    )
    for test in tests if pattern else ():
        if found := [node for node in nodes if any(map(test, names[node]))]:
            return found
    examples = ", ".join(f"'{layer_name(node)}'" for node in nodes[:: len(nodes) // 3 + 1])
    raise InputError(f"--keep-float '{pattern}' matches no layer; they have names like {examples}")
