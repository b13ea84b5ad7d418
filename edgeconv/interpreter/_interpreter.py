"""LiteRT's Python interface, over our runtime."""

from __future__ import annotations

import enum
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from edgeconv.errors import InputError, RunError, UnsupportedError
from edgeconv.interpreter import _frame
from edgeconv.interpreter._session import Session
from edgeconv.interpreter._tensor import Array, Memory

Details = dict[str, Any]

_MAX_THREADS = 64
_NO_DELEGATES = "edgeconv runs on the CPU and takes no delegates"


@enum.unique
class OpResolverType(enum.Enum):
    """Accepted for compatibility. Every choice gives the reference kernels' integer results."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: dict[str, Any] | None = None) -> NoReturn:
    """Raise the ValueError on which scripts fall back to the CPU."""
    raise UnsupportedError(f"Failed to load delegate from {library}: {_NO_DELEGATES}")


class Interpreter:
    """Runs a .tflite model, given as a path or as bytes.

    The experimental options other than `experimental_preserve_all_tensors` tune LiteRT's
    delegates and memory, and have no effect here. `allow_fp16` lets float layers multiply in fp16,
    on ARMv8.2 and later.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        allow_fp16: bool = False,
    ) -> None:
        if getattr(experimental_op_resolver_type, "name", None) not in OpResolverType.__members__:
            raise InputError(f"unknown op resolver type: {experimental_op_resolver_type!r}")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise InputError(f"num_threads must be an int of at least 1, not {num_threads!r}")
        if experimental_delegates:
            raise UnsupportedError(_NO_DELEGATES)
        self.experimental_compress_quantization_zero_points = (
            experimental_compress_quantization_zero_points
        )
        self._adopt(
            Session(
                _choose_model(model_path, model_content),
                threads=min(num_threads or 1, _MAX_THREADS),
                keep_tensors=bool(experimental_preserve_all_tensors),
                allow_fp16=bool(allow_fp16),
            )
        )

    @classmethod
    def _from_session(cls, session: Session) -> Interpreter:
        """Wrap a session, which has options that LiteRT's interface lacks."""
        interpreter = cls.__new__(cls)
        interpreter._adopt(session)
        return interpreter

    def _adopt(self, session: Session) -> None:
        self._session = session
        self._invoke = session.bare_invoke()
        self._signatures = session.signatures()
        self._lock = threading.Lock()
        self._views: set[weakref.ref[Memory]] = set()

    def _turn(self) -> threading.Lock:
        """The lock to hold during a call. A caller that slips past the test merely waits."""
        if self._lock.locked():
            raise RunError("this interpreter is in use; give each thread its own")
        return self._lock

    def _refuse_if_viewed(self) -> None:
        if self._views:
            raise RunError(
                "There is at least 1 reference to internal data in the interpreter: keep the "
                "function that tensor() returns, not the array or a slice of it"
            )

    def allocate_tensors(self) -> None:
        """Prepare the model. Call this before the first invoke and after a resize."""
        with self._turn():
            self._refuse_if_viewed()
            self._session.allocate()

    def invoke(self) -> None:
        """Run the model, with the GIL released."""
        if self._views or self._lock.locked():  # Two calls would show beside a tiny model.
            self._turn()
            self._refuse_if_viewed()
        with self._lock:
            if self._invoke():
                raise self._session.failure()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy a value, of exactly the tensor's shape and type, into a tensor."""
        with self._turn():
            self._session.write(tensor_index, value)

    def set_frame(
        self,
        tensor_index: int,
        frame: _frame.Pixels,
        format: str = "rgb",
        *,
        size: tuple[int, int] | None = None,
        stride: int | None = None,
        full_range: bool = False,
        bt709: bool = False,
        crop: tuple[int, int, int, int] | None = None,
        quarter_turns: int = 0,
        mirror: bool = False,
        fit: str = "crop",
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> None:
        """Crop, turn, mirror, resize, normalize and quantize a camera frame into an input.

        `frame` is an array as OpenCV lays it out, a tuple of planes, or bytes with `size`, which
        is (width, height). `crop` is (x, y, width, height). Turns are clockwise. YUV is BT.601
        in video range, unless `bt709` or `full_range` is set.
        """
        source = _frame.Frame.of(frame, format, size, stride, full_range, bt709)
        transform = _frame.Transform.of(crop, quarter_turns, mirror, fit, mean, std)
        with self._turn():
            _frame.write(self._session.tensor(tensor_index), source, transform)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """Return a copy of a tensor's value."""
        with self._turn():
            return self._session.array(tensor_index, subgraph_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """Return a function that gives a view of a tensor, with no copy.

        While a view lives, the calls that could move its memory raise RuntimeError.
        """

        def view() -> Array:
            with self._turn():
                memory = self._session.tensor(tensor_index).memory()
                memory.owner = self._session
                self._views.add(weakref.ref(memory, self._views.discard))
                return np.asarray(memory)

        return view

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Give an input a new shape. If strict, only dimensions marked -1 may change.

        Any other tensor gets its shape from the inputs at the next allocation, as in LiteRT.
        """
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise InputError(f"Shape should be 1D instead of {sizes.ndim}.")
        shape = sizes.tolist()
        with self._turn():
            self._refuse_if_viewed()
            try:
                tensor = self._session.tensor(input_index)
            except InputError as error:
                raise RunError(str(error)) from None
            if strict and not _fits(shape, tensor.signature):
                raise RunError(f"a strict resize must fit {list(tensor.signature)}, unlike {shape}")
            if tensor.index in self._session.input_indices:
                self._session.resize(input_index, shape)
                return
            outputs = [output.index for output in self._session.outputs()]
            if tensor.is_constant and tensor.index not in outputs and tuple(shape) != tensor.shape:
                raise RunError(f"'{tensor.name}' is a constant, and cannot be resized")

    def reset_all_variables(self) -> None:
        """Return variable tensors, such as an LSTM's state, to zero."""
        with self._turn():
            self._session.reset_variables()

    def num_subgraphs(self) -> int:
        return self._session.graph_count

    def get_input_details(self) -> list[Details]:
        with self._turn():
            return [tensor.details() for tensor in self._session.inputs()]

    def get_output_details(self) -> list[Details]:
        with self._turn():
            return [tensor.details() for tensor in self._session.outputs()]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        with self._turn():
            return [tensor.details() for tensor in self._session.tensors(subgraph_index)]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """Map each signature's key to the sorted names of its inputs and outputs."""
        return {
            key: {"inputs": sorted(signature.inputs), "outputs": sorted(signature.outputs)}
            for key, signature in sorted(self._signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """Return a callable for a signature. The key may be left out if there is only one."""
        if signature_key is None:
            if len(self._signatures) != 1:
                raise InputError(f"name a signature: the model has {len(self._signatures)}")
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)


class SignatureRunner:
    """Takes a signature's inputs by name, resizes to fit them, and returns outputs by name."""

    def __init__(
        self, interpreter: Interpreter | None = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise InputError("a signature runner needs an interpreter")
        if signature_key not in interpreter._signatures:
            keys = list(interpreter._signatures)
            raise InputError(f"no signature {signature_key!r}: the model has {keys}")
        self._interpreter = interpreter
        self._graph, inputs, outputs = interpreter._signatures[signature_key]
        self._inputs, self._outputs = dict(sorted(inputs.items())), dict(sorted(outputs.items()))

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise InputError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        values = {self._inputs[name]: np.asarray(value) for name, value in inputs.items()}
        session, graph = self._interpreter._session, self._graph
        with self._interpreter._turn():
            self._interpreter._refuse_if_viewed()
            for index, value in values.items():
                session.resize(index, value.shape, graph)
            session.allocate(graph)
            for index, value in values.items():
                session.write(index, value, graph)
            session.invoke(graph)
            return {name: session.array(i, graph).copy() for name, i in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._outputs)

    def _details(self, ports: dict[str, int]) -> dict[str, Details]:
        session = self._interpreter._session
        with self._interpreter._turn():
            return {name: session.tensor(i, self._graph).details() for name, i in ports.items()}


def _choose_model(path: str | os.PathLike[str] | None, content: bytes | None) -> str | bytes:
    if path and content:
        raise InputError("Can't both provide `model_path` and `model_content`")
    if path:
        return os.fsdecode(path)
    if content:
        # Anything but bytes could change under the runtime, so it is copied.
        return content if isinstance(content, bytes) else memoryview(content).tobytes()
    raise InputError("`model_path` or `model_content` must be specified.")


def _fits(shape: Sequence[int], signature: Sequence[int]) -> bool:
    return len(shape) == len(signature) and all(
        wanted in (-1, size) for size, wanted in zip(shape, signature)
    )
