"""What loading gives, whatever the source was."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from edgeconv.errors import EdgeconvError, InputError
from edgeconv.graph import Array

DEFAULT_SIGNATURE = "serving_default"
_LONGEST_REASON = 300


@dataclass
class Interface:
    """An entry point: the names that users know, in order, and the tensors behind them."""

    inputs: dict[str, str]
    outputs: dict[str, str]


@dataclass
class Program:
    graph_def: Any
    #: Values by the name of the variable's node.
    variables: dict[str, Array] = field(default_factory=dict)
    #: Empty for a bare GraphDef, which does not say what its inputs and outputs are.
    signatures: dict[str, Interface] = field(default_factory=dict)


@contextlib.contextmanager
def failing_as(what: str) -> Iterator[None]:
    """Loaders raise every type of exception on a bad file, with pages of text; keep one line."""
    try:
        yield
    except EdgeconvError:
        raise
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, TypeError) and cause.__context__:
            cause = cause.__context__  # Keras wraps the reason in a dump of the whole model.
        plain = re.sub(r"\x1b\[\d+m", "", str(cause))
        reason = " ".join(plain.split())[:_LONGEST_REASON] or type(cause).__name__
        raise InputError(f"{what}: {reason}") from error
