"""Reading .keras and .h5 files without running anything stored in them."""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import keras
import tensorflow as tf

from edgeconv.converter.frontends.tensorflow.loading import keras_2
from edgeconv.converter.frontends.tensorflow.loading.program import failing_as
from edgeconv.errors import InputError, UnsupportedError

_SUFFIXES = (".keras", ".h5", ".hdf5")
_LARGEST_MEMBER = 8 << 30
#: These hold Python bytecode, unpickle an object, or load another model from any path.
_CODE_CARRIERS = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper")


def is_keras_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_keras(path: Path) -> Any:
    with failing_as(f"{path} is truncated or is not a Keras model"):
        is_zip = zipfile.is_zipfile(path)
        config, version = _zip_config(path) if is_zip else _hdf5_config(path)
    _check_layers(config, path)
    with failing_as(f"cannot load the Keras model {path}"), tempfile.TemporaryDirectory() as folder:
        if not version.startswith(("1.", "2.")):
            return keras.saving.load_model(path.absolute(), compile=False, safe_mode=True)
        keras_2.upgrade(config)
        copy = (_zip_with if is_zip else _hdf5_with)(json.dumps(config), path, Path(folder))
        return keras_2.load(copy)


def _zip_config(path: Path) -> tuple[Any, str]:
    with zipfile.ZipFile(path) as archive:
        version = json.loads(archive.read("metadata.json"))["keras_version"]
        return json.loads(archive.read("config.json")), str(version)


def _hdf5_config(path: Path) -> tuple[Any, str]:
    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise InputError(f"{path} holds only weights; save the whole model with model.save()")
        version = tf.compat.as_str_any(file.attrs.get("keras_version", "2."))
        return json.loads(file.attrs["model_config"]), version


def _zip_with(config: str, path: Path, folder: Path) -> Path:
    copy = folder / "model.keras"
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        target.writestr("config.json", config)
        for member in source.infolist():
            if member.file_size > _LARGEST_MEMBER:
                raise UnsupportedError(f"{path} holds more than 8 GiB of {member.filename!r}")
            if member.filename != "config.json":
                with (
                    source.open(member) as old,
                    target.open(member.filename, "w", force_zip64=True) as new,
                ):
                    shutil.copyfileobj(old, new)
    return copy


def _hdf5_with(config: str, path: Path, folder: Path) -> Path:
    copy = shutil.copyfile(path, folder / "model.h5")
    with h5py.File(copy, "r+") as file:
        file.attrs["model_config"] = config
    return copy


def _check_layers(config: Any, path: Path) -> None:
    """Keras has a safe mode too, but any code in the process can switch that off."""
    for entry in keras_2.dictionaries(config):
        if (kind := entry.get("class_name")) in _CODE_CARRIERS and not _calls_keras(entry):
            raise UnsupportedError(
                f"{path} stores code in a {kind} layer, which edgeconv never runs; if you trust "
                "the file, load it in Python and pass the model to edgeconv.convert"
            )


def _calls_keras(layer: dict[str, Any]) -> bool:
    """Whether a Lambda only names one of Keras's own activations or operations."""
    function = next(keras_2.dictionaries(layer.get("config")), {}).get("function")
    return isinstance(function, dict) and str(function.get("module")).startswith(
        ("keras.ops", "keras.activations", "keras.src.ops", "keras.src.activations")
    )
