"""Standard TFLite metadata: how pixels become an input, and what an output's classes are called."""

import contextlib
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import flatbuffers

from edgeconv.errors import InputError
from edgeconv.format import metadata_generated as schema
from edgeconv.format import tflite_generated as tflite

METADATA_NAME = "TFLITE_METADATA"
_IDENTIFIER = b"M001"
_ABOUT = ("name", "description", "version", "author", "license")
_MAX_LABEL_BYTES = 16 << 20
_LABEL_TYPES = (
    schema.AssociatedFileType.TENSOR_AXIS_LABELS,
    schema.AssociatedFileType.TENSOR_VALUE_LABELS,
)
_DAMAGE = (
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    IndexError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class TensorMetadata:
    """`(pixel - mean) / std` is the real input; a quantized input is quantized after that."""

    name: str = ""
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    labels: list[str] | None = None  # The lines of the label file.
    image: bool = False
    grayscale: bool = False
    labels_values: bool = False  # The labels name the tensor's values, not its last axis.
    box_order: tuple[int, ...] | None = None  # How boxes permute left, top, right, bottom.


@dataclass(frozen=True)
class Metadata:
    """An entry for each input and output of the main graph, or none at all."""

    inputs: list[TensorMetadata] = field(default_factory=list)
    outputs: list[TensorMetadata] = field(default_factory=list)
    about: dict[str, str] = field(default_factory=dict)  # The model's name, author and so on.


def read_metadata(data: bytes) -> Metadata:
    """Read the metadata of a whole .tflite file."""
    with _reading():
        model = tflite.Model.GetRootAs(data)
        entry, main = _find_entry(model, data), model.Subgraphs(0)
        return unpack_metadata(entry, data, main.InputsLength(), main.OutputsLength())


def unpack_metadata(entry: bytes, archive: bytes, inputs: int, outputs: int) -> Metadata:
    """Read the METADATA_NAME entry of a model with that many inputs and outputs."""
    if entry[4:8] != _IDENTIFIER:
        return Metadata()
    with _reading():
        root = schema.ModelMetadata.GetRootAs(entry)
        about = {key: _text(text) for key in _ABOUT if (text := getattr(root, key.title())())}
        if root.SubgraphMetadataLength() == 0:
            return Metadata(about=about)
        graph = root.SubgraphMetadata(0)
        # Entries go by position, so a list of another length cannot be matched.
        inputs *= inputs == graph.InputTensorMetadataLength()
        outputs *= outputs == graph.OutputTensorMetadataLength()
        return Metadata(
            [_read_tensor(graph.InputTensorMetadata(i), archive) for i in range(inputs)],
            [_read_tensor(graph.OutputTensorMetadata(i), archive) for i in range(outputs)],
            about,
        )


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"the model's metadata is damaged: {error}") from error


def _find_entry(model: tflite.Model, data: bytes) -> bytes:
    for i in range(model.MetadataLength()):
        entry = model.Metadata(i)
        if entry.Name() == METADATA_NAME.encode() and entry.Buffer() < model.BuffersLength():
            buffer = model.Buffers(entry.Buffer())
            if buffer.DataLength():
                return bytes(buffer.DataAsNumpy())
            return data[buffer.Offset() : buffer.Offset() + buffer.Size()]
    return b""


def _read_tensor(table: schema.TensorMetadata, data: bytes) -> TensorMetadata:
    tensor = schema.TensorMetadataT.InitFromObj(table)
    content = tensor.content.contentProperties if tensor.content else None
    options = next((unit.options for unit in tensor.processUnits or [] if unit.options), None)
    # Of several label files, which are translations, the first is the default.
    file = next((f for f in tensor.associatedFiles or [] if f.type in _LABEL_TYPES), None)
    image = isinstance(content, schema.ImagePropertiesT)
    return TensorMetadata(
        name=_text(tensor.name),
        mean=_numbers(options.mean) if options else None,
        std=_numbers(options.std) if options else None,
        labels=_read_lines(data, _text(file.name)) if file else None,
        image=image,
        grayscale=getattr(content, "colorSpace", None) == schema.ColorSpaceType.GRAYSCALE,
        labels_values=bool(file and file.type == schema.AssociatedFileType.TENSOR_VALUE_LABELS),
        box_order=_box_order(content),
    )


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def _numbers(values: list[float] | None) -> tuple[float, ...] | None:
    return None if values is None else tuple(map(float, values)) or None


def _box_order(content: object) -> tuple[int, ...] | None:
    if not isinstance(content, schema.BoundingBoxPropertiesT):
        return None
    if content.type != schema.BoundingBoxType.BOUNDARIES:
        return None
    order = () if content.index is None else tuple(map(int, content.index))
    return order if sorted(order) == [0, 1, 2, 3] else (0, 1, 2, 3)


def _read_lines(data: bytes, name: str) -> list[str] | None:
    """The lines of a packed file. Tools that rewrite a model often drop the archive."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return None
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if name not in archive.namelist():
            return None
        with archive.open(name) as file:
            content = file.read(_MAX_LABEL_BYTES + 1)
    if len(content) > _MAX_LABEL_BYTES:
        raise ValueError(f"its label file is over {_MAX_LABEL_BYTES >> 20} MiB")
    text = content.decode("utf-8-sig", errors="replace")
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def pack_metadata(metadata: Metadata) -> tuple[bytes, dict[str, bytes]]:
    """Return the model's METADATA_NAME entry, and the files to pass to `append_files`."""
    files: dict[str, bytes] = {}
    graph = schema.SubGraphMetadataT(
        inputTensorMetadata=[_pack_tensor(tensor, files) for tensor in metadata.inputs],
        outputTensorMetadata=[_pack_tensor(tensor, files) for tensor in metadata.outputs],
    )
    root = schema.ModelMetadataT(
        subgraphMetadata=[graph], minParserVersion="1.0.0", **metadata.about
    )
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), _IDENTIFIER)
    return bytes(builder.Output()), files


def _pack_tensor(tensor: TensorMetadata, files: dict[str, bytes]) -> schema.TensorMetadataT:
    table = schema.TensorMetadataT(name=tensor.name, content=_pack_content(tensor))
    if tensor.mean is not None or tensor.std is not None:
        mean, std = list(tensor.mean or [0.0]), list(tensor.std or [1.0])
        if len(mean) != len(std):  # Readers want as many of one as of the other.
            mean, std = (mean * len(std), std) if len(mean) == 1 else (mean, std * len(mean))
        options = schema.NormalizationOptionsT(mean, std)
        kind = schema.ProcessUnitOptions.NormalizationOptions
        table.processUnits = [schema.ProcessUnitT(kind, options)]
    if tensor.labels is not None:
        name = f"labels_{len(files)}.txt" if files else "labels.txt"
        files[name] = "".join(f"{label}\n" for label in tensor.labels).encode()
        table.associatedFiles = [schema.AssociatedFileT(name, _LABEL_TYPES[tensor.labels_values])]
    return table


def _pack_content(tensor: TensorMetadata) -> schema.ContentT:
    kinds, colors = schema.ContentProperties, schema.ColorSpaceType
    if tensor.image:
        image = schema.ImagePropertiesT(colors.GRAYSCALE if tensor.grayscale else colors.RGB)
        return schema.ContentT(kinds.ImageProperties, image)
    if tensor.box_order is not None:
        order, kind = list(tensor.box_order), schema.BoundingBoxType.BOUNDARIES
        box = schema.BoundingBoxPropertiesT(order, kind)
        return schema.ContentT(kinds.BoundingBoxProperties, box)
    return schema.ContentT(kinds.FeatureProperties, schema.FeaturePropertiesT())


def append_files(data: bytes, files: Mapping[str, bytes]) -> bytes:
    """Put a zip archive after the model, uncompressed so that readers can map its files."""
    if not files:
        return data
    stream = io.BytesIO(data)
    stream.seek(0, io.SEEK_END)
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)  # A fixed date: builds repeat.
    return stream.getvalue()
