import numpy as np
import pytest
import tensorflow as tf

import edgeconv
from tests.support.tensorflow_programs import (
    assert_runs_as,
    check,
    floats,
    ints,
    trace,
)

IMAGE = floats(2, 7, 10, 3, low=0, high=1)
SIZES = [(13, 21), (3, 4), (1, 1), (7, 5)]
ANY_SIZE = {"shapes": [(None, None, None, 3)], "also": [[floats(1, 12, 9, 3, low=0, high=1)]]}

GEOMETRY = {
    "crop": lambda x: tf.image.crop_to_bounding_box(x, 1, 2, 4, 5),
    "pad": lambda x: tf.image.pad_to_bounding_box(x, 1, 2, 14, 15),
    "crop or pad": lambda x: tf.image.resize_with_crop_or_pad(x, 9, 6),
    "central crop": lambda x: tf.image.central_crop(x, 0.6),
    "flips": lambda x: tf.image.flip_up_down(tf.image.flip_left_right(x)),
    "rot90": lambda x: tf.image.rot90(x, 1),
    "rot180": lambda x: tf.image.rot90(x, 2),
    "rot270": lambda x: tf.image.rot90(x, -1),
    **{
        method: lambda x, method=method: tf.image.resize(x, (5, 16), method)
        for method in ("bilinear", "nearest", "bicubic", "area")
    },
}
OTHERS = {
    "letterbox": lambda x: tf.image.resize_with_pad(x, 8, 8),
    "standardization": tf.image.per_image_standardization,
    "grey": lambda x: tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)),
    "yuv": tf.image.rgb_to_yuv,
    "hue": lambda x: tf.image.adjust_hue(x * 2 - 0.5, -0.3),
    "saturation": lambda x: tf.image.adjust_saturation(x, 1.4),
    "contrast": lambda x: tf.image.adjust_contrast(x, 1.5),
}


@pytest.mark.parametrize("name", GEOMETRY | OTHERS)
def test_image_functions(name):
    program = (GEOMETRY | OTHERS)[name]
    check(program, IMAGE)
    check(program, IMAGE[0])
    check(program, IMAGE, **ANY_SIZE)


@pytest.mark.parametrize("fraction", [0.6, 0.7, 0.8, 0.875, 0.9])
def test_central_crop_rounds_as_float64_does(fraction):
    """Sizes that are multiples of ten put the margin next to a whole number."""
    images = [floats(n, n + 10, 1) for n in (10, 30, 50, 70, 90, 110, 470)]
    function = trace(
        lambda x: tf.image.central_crop(x, fraction), images[0], shapes=[(None, None, 1)]
    )
    dynamic = edgeconv.convert(function)
    for image in images:
        pinned = edgeconv.convert(function, input_shapes={"x0": image.shape}, verify=False)
        for content in (dynamic, pinned):
            assert_runs_as(content, [image], [function(tf.constant(image))])


@pytest.mark.parametrize(
    "op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]
)
def test_resize_in_every_coordinate_mode(op):
    modes = [{}, {"align_corners": True}] + [{"half_pixel_centers": True}] * (op != "ResizeArea")
    resize = getattr(tf.raw_ops, op)
    check(lambda x: [resize(images=x, size=s, **mode) for s in SIZES for mode in modes], IMAGE)
    check(
        lambda x, size: [resize(images=x, size=size, **mode) for mode in modes],
        (IMAGE * 255).astype(np.uint8),
        ints(4, 17),
    )


@pytest.mark.parametrize(
    "method", ["bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"]
)
def test_antialiased_resize(method):
    check(lambda x: [tf.image.resize(x, s, method, antialias=True) for s in SIZES[:2]], IMAGE)


@pytest.mark.parametrize("shape", [(7, 10, 3), (2, 6, 6, 3), (None, 7, 10, 3)])
def test_rot90_by_a_run_time_count(shape):
    x = floats(*(n or 2 for n in shape))
    others = [[x, np.int32(k)] for k in (0, 2, 3, 5, -1)]
    check(tf.image.rot90, x, np.int32(1), shapes=[shape, ()], also=others)


def test_hsv_round_trip():
    corners = np.indices((3, 3, 3), np.float32).reshape(3, -1).T / 2  # Greys, black and ties.
    pixels = np.concatenate([corners, IMAGE.reshape(-1, 3)])

    def program(x):
        hsv = tf.image.rgb_to_hsv(x)
        return hsv, tf.image.hsv_to_rgb(hsv), tf.image.hsv_to_rgb(x)

    check(program, pixels)
    round_trip = edgeconv.convert(trace(lambda x: program(x)[1], pixels))
    assert_runs_as(round_trip, [pixels], [pixels])


@pytest.mark.parametrize("source", ["uint8", "int16", "float32"])
def test_convert_image_dtype(source):
    image = tf.image.convert_image_dtype(IMAGE, source).numpy()
    targets = ("uint8", "int16", "int32", "float32")
    check(lambda x: [tf.image.convert_image_dtype(x, t, saturate=True) for t in targets], image)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_crop_and_resize(method):
    def program(x, boxes):
        crops = [(4, 5), (1, 1)]
        return [tf.image.crop_and_resize(x, boxes, [1, 0, 1], s, method, -1.0) for s in crops]

    check(program, IMAGE, floats(3, 4, low=-0.2, high=1.2))


def test_non_max_suppression():
    def program(corners, scores):
        boxes = tf.concat([corners, corners + 1.5], 1)
        soft = tf.image.non_max_suppression_with_scores(boxes, scores, 9, 1.0, 0.3, 0.5)
        return tf.image.non_max_suppression(boxes, scores, 20, 0.2), soft

    check(program, floats(16, 2), floats(16, low=0, high=1))
