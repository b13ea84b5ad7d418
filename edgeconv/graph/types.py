"""Tensor types. They are numpy's; a type that numpy lacks is a one-byte record named after it."""

from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
DType: TypeAlias = np.dtype[Any]

_NATIVE = (
    "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 "
    "FLOAT16 FLOAT32 FLOAT64 COMPLEX64 COMPLEX128"
)
_OPAQUE = "STRING RESOURCE VARIANT INT4 UINT4 INT2 BFLOAT16 FLOAT8_E4M3FN FLOAT8_E5M2"

#: By the names of the schema's TensorType.
DTYPES: dict[str, DType] = {name: np.dtype(name.lower()) for name in _NATIVE.split()} | {
    name: np.dtype([(name.lower(), "u1")]) for name in _OPAQUE.split()
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def type_name(dtype: npt.DTypeLike) -> str:
    """The schema's name for a type, such as "FLOAT32"."""
    return _NAMES[np.dtype(dtype)]


def is_opaque(dtype: DType) -> bool:
    return dtype.names is not None
