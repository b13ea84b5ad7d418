import contextlib
import io
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as litert
from ai_edge_litert.interpreter import Interpreter

from edgeconv.errors import InputError
from edgeconv.format.metadata import (
    METADATA_NAME,
    Metadata,
    TensorMetadata,
    append_files,
    pack_metadata,
    read_metadata,
)

DESCRIBED = Metadata(
    [TensorMetadata("photo", (1.0, 2.0, 3.0), (4.0, 5.0, 6.0), image=True)],
    [TensorMetadata("scores", labels=["chat", "", "Hündin"])],
)


def identity_model(metadata):
    """A model built with LiteRT's bindings, whose output is its input."""
    entry, files = pack_metadata(metadata)
    model = litert.ModelT(
        version=3,
        operatorCodes=[],
        subgraphs=[litert.SubGraphT([litert.TensorT([1, 3], name="x")], [0], [0], [])],
        buffers=[litert.BufferT(), litert.BufferT(np.frombuffer(entry, np.uint8))],
        metadata=[litert.MetadataT(METADATA_NAME, 1)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return append_files(bytes(builder.Output()), files)


def test_round_trip():
    data = identity_model(DESCRIBED)
    assert read_metadata(data) == DESCRIBED
    assert zipfile.ZipFile(io.BytesIO(data)).read("labels.txt") == "chat\n\nHündin\n".encode()
    Interpreter(model_content=data).allocate_tensors()


def test_mean_and_std_get_one_length():
    data = identity_model(Metadata([TensorMetadata(mean=(1, 2, 3))], [TensorMetadata()]))
    assert read_metadata(data).inputs[0].std == (1, 1, 1)


def test_labels_are_absent_without_the_archive():
    data = identity_model(DESCRIBED)
    assert read_metadata(data[: data.index(b"PK\x03\x04")]).outputs[0].labels is None


def test_damage_gives_a_result_or_an_error():
    data = identity_model(DESCRIBED)
    for position in range(len(data)):
        with contextlib.suppress(InputError):
            read_metadata(data[:position] + b"\xff" + data[position + 1 :])
    with pytest.raises(InputError, match="metadata is damaged"):
        read_metadata(data.replace(b"chat", b"chut"))


def test_reads_other_tools_metadata(corpus):
    def read(name):
        return read_metadata((corpus / "tflite" / f"{name}.tflite").read_bytes())

    classifier, detector = read("mobilenet_v2_224_uint8"), read("ssd_mobilenet_v1_coco_uint8")
    assert classifier.inputs[0].image
    assert classifier.inputs[0].mean == classifier.inputs[0].std == (127.5,)
    assert classifier.outputs[0].labels[:2] == ["background", "tench, Tinca tinca"]
    assert len(classifier.outputs[0].labels) == 1001
    assert detector.outputs[0].box_order == (1, 0, 3, 2)
    assert detector.outputs[1].labels_values
    assert detector.outputs[1].labels[0] == "person"
    assert read("mlperf_kws_int8") == Metadata()
