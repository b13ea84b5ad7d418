"""A tensor of the C runtime, seen from numpy."""

import math
from ctypes import POINTER, c_float, c_int, c_int32
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeconv.errors import InputError
from edgeconv.interpreter._native import library, text

Array = NDArray[Any]

# By the format's TensorType. Resources, variants and strings have no numeric type.
_TYPES: dict[int, type] = {
    0: np.float32,
    1: np.float16,
    2: np.int32,
    3: np.uint8,
    4: np.int64,
    6: np.bool_,
    7: np.int16,
    8: np.complex64,
    9: np.int8,
    10: np.float64,
    11: np.complex128,
    12: np.uint64,
    15: np.uint32,
    16: np.uint16,
}


class Memory:
    """The base of an array over the runtime's memory. It keeps the memory's owner alive."""

    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface
        self.owner: object = None


class Tensor:
    """A borrowed handle, valid while its session lives."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        self._c = library()

    @property
    def index(self) -> int:
        return int(self._c.tensor_index(self.handle))

    @property
    def name(self) -> str:
        return text(self._c.tensor_name(self.handle))

    @property
    def dtype(self) -> type:
        return _TYPES.get(self._c.tensor_type(self.handle), np.object_)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._c.tensor_dims(self.handle)[: self._c.tensor_rank(self.handle)])

    @property
    def signature(self) -> tuple[int, ...]:
        """The shape with -1 for each dimension that is meant to be resized."""
        rank = c_int()
        dims = self._c.tensor_signature_dims(self.handle, rank)
        return tuple(dims[: rank.value]) if rank.value > 0 else self.shape

    @property
    def quantization(self) -> tuple[float, int] | None:
        """The scale and zero point of an integer tensor that has one of each."""
        scale, zero_point = self.details()["quantization"]
        return (scale, zero_point) if scale and np.dtype(self.dtype).kind in "iu" else None

    @property
    def is_dynamic(self) -> bool:
        return bool(self._c.tensor_is_dynamic(self.handle))

    def memory(self) -> Memory:
        dtype, shape = np.dtype(self.dtype), self.shape
        if dtype.hasobject:
            raise InputError(f"tensor '{self.name}' does not hold numbers")
        # numpy wants an address even for no elements, and any will do.
        address = self.handle if 0 in shape else self._c.tensor_data(self.handle)
        if not address:
            raise InputError(
                f"tensor '{self.name}' has no data: run allocate_tensors() first, and for an "
                "inner tensor pass experimental_preserve_all_tensors=True"
            )
        if self._c.tensor_bytes(self.handle) < math.prod(shape) * dtype.itemsize:
            raise InputError(f"tensor '{self.name}' is sparse or not computed yet")
        data = (address, self._c.tensor_is_constant(self.handle))
        return Memory({"version": 3, "shape": shape, "typestr": dtype.str, "data": data})

    def array(self) -> Array:
        """The tensor's own memory, which the next resize, allocate or invoke may free."""
        return np.asarray(self.memory())

    def details(self) -> dict[str, Any]:
        """The dictionary that LiteRT gives for a tensor."""
        scales, zero_points, axis = POINTER(c_float)(), POINTER(c_int32)(), c_int()
        count = self._c.tensor_quantization(self.handle, scales, zero_points, axis)
        return {
            "name": self.name,
            "index": self.index,
            "shape": np.array(self.shape, np.int32),
            "shape_signature": np.array(self.signature, np.int32),
            "dtype": self.dtype,
            "quantization": (scales[0], zero_points[0]) if count == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales[:count], np.float32),
                "zero_points": np.array(zero_points[:count], np.int32),
                "quantized_dimension": axis.value if count else 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }
