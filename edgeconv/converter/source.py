"""What a frontend gives the pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from edgeconv.graph import Array, Model


@dataclass(frozen=True)
class SourceOptions:
    """The user's choices that a frontend applies while it loads a model."""

    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    inputs: Sequence[str] | None = None
    outputs: Sequence[str] | None = None
    signatures: Sequence[str] | None = None


class Source(Protocol):
    """A loaded model. Each frontend package has `load(source, options) -> Source`."""

    #: The runtime behind `run`, for messages.
    oracle: str

    def translate(self) -> Model:
        """Build the graph, with the source's input and output names, order, shapes and types."""

    def run(
        self,
        feeds: Mapping[str, Array],
        names: Sequence[str],
        *,
        optimized: bool = False,
        signature: str | None = None,
    ) -> dict[str, Array]:
        """Compute the named tensors in the source's own runtime.

        A name is one of the model's outputs or the `Origin` of an inner tensor; inner tensors
        that cannot be fetched are left out. `signature` is None for the first entry point.
        Raises RunError if the runtime refuses the model or the feeds.
        """
