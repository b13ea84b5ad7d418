"""The models, and what each runtime is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import edgeconv
from benchmarks.speed.runtimes import Feeds
from edgeconv.interpreter import Interpreter

SUITES = {
    "integer": [
        "mobilenet_v2_224_int8",
        "mobilenet_v2_224_uint8",
        "movenet_lightning_int8",
        "arm_ssd_mobilenet_v3_int8",
        "ssd_mobilenet_v1_coco_uint8",
        "mlperf_vww_int8",
        "mlperf_kws_int8",
        "mlperf_resnet8_int8",
        "mlperf_ad01_int8",
    ],
    "float": [
        "deeplabv3_257_f32",
        "mobilenet_v1_025_224_f32",
        "mlperf_resnet8_f32",
        "mp_face_detection_short_f16",
        "mp_hand_landmark_lite_f16",
    ],
}
TOKENS = 128


@dataclass(frozen=True)
class Case:
    name: str
    suite: str
    arithmetic: str  # "integer" or "float", for the core's limit
    files: dict[str, Path]  # by runtime


def tflite_case(path: Path, suite: str, arithmetic: str, source: Path | None = None) -> Case:
    files = dict.fromkeys(["edgeconv", "XNNPACK", "OpenVINO"], path)
    return Case(path.stem, suite, arithmetic, files | ({"onnxruntime": source} if source else {}))


def suite_cases(corpus: Path, suite: str) -> Iterator[Case]:
    for name in SUITES[suite]:
        yield tflite_case(corpus / "tflite" / f"{name}.tflite", suite, suite)


def converted_cases(corpus: Path, folder: Path) -> Iterator[Case]:
    from huggingface_hub import hf_hub_download

    resnet = corpus / "onnx" / "resnet18.onnx"
    path = folder / "resnet18_f32.tflite"
    path.write_bytes(edgeconv.convert(resnet))
    yield tflite_case(path, "converted", "float", resnet)

    path = folder / "resnet18_int8.tflite"
    mean, std = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
    photos = corpus / "data" / "photos"
    path.write_bytes(
        edgeconv.convert(resnet, quantize="int8", calibration=photos, mean=mean, std=std)
    )
    yield tflite_case(path, "converted", "integer")

    minilm = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    path = folder / f"minilm_{TOKENS}_f32.tflite"
    shapes = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], (1, TOKENS))
    path.write_bytes(edgeconv.convert(minilm, input_shapes=shapes))
    yield tflite_case(path, "converted", "float", minilm)


def seeded_feeds(model: Path) -> Feeds:
    random = np.random.default_rng(0)
    feeds = {}
    for detail in Interpreter(model_path=str(model)).get_input_details():
        shape, dtype = tuple(detail["shape"]), np.dtype(detail["dtype"])
        values: NDArray[Any]
        if dtype.kind == "f":
            values = random.uniform(-1, 1, shape)
        elif dtype.itemsize == 1:
            values = random.integers(0, 256, shape)
        else:
            values = np.ones(shape)  # valid as a token, a mask and a segment alike
        feeds[detail["name"]] = values.astype(dtype)
    return feeds
