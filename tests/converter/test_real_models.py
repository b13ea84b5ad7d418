"""What is left of real models once they are converted."""

import pytest

import edgeconv
from edgeconv.converter.passes.editing import is_weight
from edgeconv.format.reader import read_model
from tests.support.graphs import operators

PINNED = {
    "basic_pitch": {"": [1, 43844, 1]},
    "dtln_1": {},
    "magika_v3_3": {"": [1, 2048]},
    "mnist_cntk": {},
    "ppocr_v2_cls": {"": [1, 3, 48, 192]},
    "ppocr_v4_rec": {"": [1, 3, 48, 320]},
    "shufflenet_v2_int8": {"": [1, 3, 224, 224]},
    "silero_vad": {"input": [1, 576], "state": [2, 1, 128]},
    "st_mobilenet_v2_035_128_qdq": {"": [1, 3, 128, 128]},
    "ultraface_rfb_320": {},
}


def converted(corpus, name, **options):
    return read_model(edgeconv.convert(corpus / "onnx" / f"{name}.onnx", **options))


@pytest.mark.parametrize("name", PINNED)
def test_with_pinned_shapes_nothing_is_left_to_fold(corpus, name):
    for node in converted(corpus, name, input_shapes=PINNED[name], verify=False).nodes():
        assert node.op != "SHAPE"
        assert node.op == "DEQUANTIZE" or not all(map(is_weight, node.operands)), node


@pytest.mark.parametrize("name", ["resnet18", "st_mobilenet_v2_035_128", "squeezenet_fp16"])
def test_only_the_input_is_transposed_and_not_with_channels_last(corpus, name):
    found = operators(converted(corpus, name, verify=False))
    assert found.count("TRANSPOSE") == 1
    assert found.index("TRANSPOSE") < found.index("CONV_2D")
    assert "TRANSPOSE" not in operators(converted(corpus, name, channels_last=True))
