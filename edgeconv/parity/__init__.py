"""Cross-check a model against other runtimes, whole and operator by operator."""

from edgeconv.parity.api import assert_parity, compare

__all__ = ["assert_parity", "compare"]
