"""The errors that edgeconv raises. Each is also the built-in type that LiteRT would raise."""


class EdgeconvError(Exception):
    """Base of every error that edgeconv raises on purpose."""


class InputError(EdgeconvError, ValueError):
    """A file or an argument cannot be used."""


class UnsupportedError(InputError):
    """A valid model needs something that edgeconv or the .tflite format lacks."""


class RunError(EdgeconvError, RuntimeError):
    """The interpreter could not prepare or run a model."""


class MismatchError(EdgeconvError, RuntimeError):
    """A check found that two results differ."""
