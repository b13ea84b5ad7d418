"""The ONNX frontend."""

from edgeconv.converter.frontends.onnx.source import load

__all__ = ["load"]
