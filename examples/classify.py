"""Classify image files or, given none, the frames of a Raspberry Pi's camera.

    python classify.py MODEL.tflite LABELS.txt [IMAGE ...]

The model takes raw uint8 pixels, as `--io-type uint8 --channels-last` makes it. LABELS.txt has
one line for each of its classes. Files need Pillow, and the camera needs Picamera2.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeconv.interpreter import Interpreter

Frames = Iterator[tuple[NDArray[Any], str]]


def from_files(paths: list[str]) -> Frames:
    from PIL import Image, ImageOps

    for path in paths:
        yield np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB")), "rgb"


def from_camera() -> Frames:
    from picamera2 import Picamera2

    with Picamera2() as camera:
        stream = {"size": (640, 480), "format": "YUV420"}
        camera.configure(camera.create_video_configuration(stream))
        camera.start()
        while True:
            yield camera.capture_array(), "i420"


def main(model: str, labels_path: str, *images: str) -> None:
    labels = Path(labels_path).read_text(encoding="utf-8-sig").splitlines()
    interpreter = Interpreter(model, num_threads=4)
    interpreter.allocate_tensors()
    image_index = interpreter.get_input_details()[0]["index"]
    scores_index = interpreter.get_output_details()[0]["index"]
    for frame, pixel_format in from_files(list(images)) if images else from_camera():
        interpreter.set_frame(image_index, frame, pixel_format)
        interpreter.invoke()
        print(labels[interpreter.get_tensor(scores_index).argmax()], flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
