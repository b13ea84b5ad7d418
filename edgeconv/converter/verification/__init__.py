"""Checks a converted model against its source's own runtime."""

from edgeconv.converter.verification.check import Entry, Verification, verify
from edgeconv.converter.verification.inputs import SeededInputs

__all__ = ["Entry", "SeededInputs", "Verification", "verify"]
