"""Reading .keras and .h5 files without running anything stored in them."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import keras

from edgeconv.converter.frontends.tensorflow.loading.program import failing_as
from edgeconv.errors import InputError, UnsupportedError

_SUFFIXES = (".keras", ".h5", ".hdf5")
#: These hold Python bytecode, unpickle an object, or load another model from any path.
_CODE_CARRIERS = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper")
_KERNEL = ("kernel_initializer", "kernel_regularizer", "kernel_constraint")
#: Arguments that Keras 2 wrote and Keras 3 refuses; none of them changes what a layer computes.
_RETIRED_ARGUMENTS = {
    "DepthwiseConv1D": ("groups", *_KERNEL),
    "DepthwiseConv2D": ("groups", *_KERNEL),
    "SeparableConv1D": ("groups", *_KERNEL),
    "SeparableConv2D": ("groups", *_KERNEL),
    "Conv1DTranspose": ("groups",),
    "Conv2DTranspose": ("groups",),
    "LSTM": ("time_major", "implementation"),
    "GRU": ("time_major", "implementation"),
    "SimpleRNN": ("time_major",),
}


def is_keras_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_keras(path: Path) -> Any:
    with failing_as(f"{path} is truncated or is not a Keras model"):
        is_hdf5 = not zipfile.is_zipfile(path)
        config = json.loads(_hdf5_config(path) if is_hdf5 else _zip_config(path))
    _check_layers(config, path)
    with failing_as(f"cannot load the Keras model {path}"):
        classes = _keras_2_layers() if is_hdf5 else None
        # Keras fetches a relative path that looks like a URL, so it gets an absolute one.
        return keras.saving.load_model(path.absolute(), classes, compile=False, safe_mode=True)


def _zip_config(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return archive.read("config.json")


def _hdf5_config(path: Path) -> Any:
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise InputError(f"{path} holds only weights; save the whole model with model.save()")
        return file.attrs["model_config"]


def _check_layers(config: Any, path: Path) -> None:
    """Keras has a safe mode too, but any code in the process can switch that off."""
    for entry in _dictionaries(config):
        if (kind := entry.get("class_name")) in _CODE_CARRIERS and not _calls_keras(entry):
            raise UnsupportedError(
                f"{path} stores code in a {kind} layer, which edgeconv never runs; if you trust "
                "the file, load it in Python and pass the model to edgeconv.convert"
            )
        if entry.get("time_major"):
            raise UnsupportedError(f"{path} has a time-major layer; export it as a SavedModel")


def _calls_keras(layer: dict[str, Any]) -> bool:
    """Whether a Lambda only names one of Keras's own activations or operations."""
    function = next(_dictionaries(layer.get("config")), {}).get("function")
    return isinstance(function, dict) and str(function.get("module")).startswith(
        ("keras.ops", "keras.activations", "keras.src.ops", "keras.src.activations")
    )


def _dictionaries(config: Any) -> Iterator[dict[str, Any]]:
    pending = [config]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending.extend(value.values())
        elif isinstance(value, list):
            pending.extend(value)


def _keras_2_layers() -> dict[str, Any]:
    return {name: _without(name, retired) for name, retired in _RETIRED_ARGUMENTS.items()}


def _without(name: str, retired: tuple[str, ...]) -> Any:
    """A stand-in for a layer's class, which builds the real layer without the old arguments."""
    layer = getattr(keras.layers, name)

    def from_config(config: dict[str, Any]) -> Any:
        return layer.from_config({key: config[key] for key in config if key not in retired})

    return type(name, (layer,), {"from_config": staticmethod(from_config)})
