import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.support import models, reference
from tests.support.models import const, fed, op, out
from tests.support.properties import property_test
from tests.support.reference import assert_match, assert_refused, check, run

DETECTION = "TFLite_Detection_PostProcess"
OPTIONS = {
    "max_detections": 3,
    "max_classes_per_detection": 1,
    "num_classes": 2,
    "nms_score_threshold": 0.0,
    "nms_iou_threshold": 0.5,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


@property_test("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", examples=60)
def test_suppression(pick, name):
    """Coarse values give empty and equal boxes, and equal scores."""
    count, steps = pick.size(), pick.choice([4, 1000])
    boxes = (pick.array((count, 4), "int32", 0, steps) / steps).astype("float32")
    scores = (pick.array((count,), "int32", 0, steps) / steps).astype("float32")
    thresholds = [pick.choice([0.0, 0.25, 0.5, 1.0]), pick.choice([-1.0, 0.0, 0.5])]
    inputs = [fed(boxes), fed(scores), pick.const_or_fed(pick.int(1, 70))]
    inputs += map(pick.const_or_fed, thresholds)
    outputs = [out("int32"), out("int32")]
    if name.endswith("V5"):
        inputs.append(pick.choice([0.0, 0.1, 0.5]))
        outputs.insert(1, out("float32"))
    check(op(name, inputs, outputs))


def detection(encodings, scores, anchors, custom=None, **options):
    custom = flexbuffers.Dumps(OPTIONS | options) if custom is None else custom
    outputs = [out("float32") for _ in range(4)]
    return op(DETECTION, [encodings, scores, anchors], outputs, custom=bytes(custom))


def random_detector(pick, dtype):
    count, classes = pick.choice([1, 7, 40, 300]), pick.choice([1, 2, 5, 15, 16, 17, 40, 90])
    # LiteRT ranks several classes of one box with an unstable sort, so those must not tie.
    labels = pick.choice([1, 1, 2, 3]) if dtype == "float32" else 1
    shapes = (1, count, pick.choice([4, 4, 6])), (1, count, classes + pick.bool()), (count, 4)
    if dtype == "float32":
        tensors = [pick.tensor(shapes[0]), pick.tensor(shapes[1], low=0, high=1)]
        tensors.append(const(pick.array(shapes[2], low=0.1, high=1)))
    else:
        scores = pick.array(shapes[1], dtype, high=pick.choice([20, 140, 255]))
        tensors = [
            fed(pick.array(shapes[0], dtype), 0.03, 120),
            fed(scores, 1 / 256, pick.int(0, 3)),
        ]
        tensors.append(const(pick.array(shapes[2], dtype), 1 / 255))
    options = {
        "num_classes": classes,
        "max_classes_per_detection": labels,
        "max_detections": pick.choice([1, 10, 100]),
        "detections_per_class": pick.choice([1, 3, 100]),
        "use_regular_nms": pick.bool(),
        "nms_score_threshold": pick.choice([1e-8, 0.5, 0.9]),
        "nms_iou_threshold": pick.choice([0.1, 0.6, 1.0]),
    }
    return tensors, options


def blank_unused(outputs, options):
    """LiteRT leaves stale memory where it has no detection. We write zeros."""
    labels = 1 if options["use_regular_nms"] else options["max_classes_per_detection"]
    slots = np.arange(outputs[1].size)
    unused = (slots // labels >= outputs[3][0]) | (slots % labels >= options["num_classes"])
    for output in outputs[:3]:
        output[0, unused] = 0
    return outputs


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@property_test(DETECTION, examples=50)
def test_detection(pick, dtype):
    tensors, options = random_detector(pick, dtype)
    outputs = detection(*tensors, **options)
    content, feeds = models.build(outputs)
    expected = reference.invoke(reference.litert_interpreter(content), feeds)
    check(outputs, expected=blank_unused(expected, options), tolerance=1e-7)


@property_test(DETECTION, examples=6)
def test_detection_of_int8(pick):
    """LiteRT takes only uint8, which holds the same real values."""
    tensors, options = random_detector(pick, "uint8")
    content, feeds = models.build(detection(*tensors, **options))
    expected = blank_unused(reference.invoke(reference.litert_interpreter(content), feeds), options)
    signed = [fed((x.value ^ 0x80).view("int8"), x.scale, x.zero_point - 128) for x in tensors]
    check(detection(*signed, **options), expected=expected, tolerance=1e-7)


def two_boxes(**options):
    shapes = (1, 2, 4), (1, 2, 3), (2, 4)
    return detection(*(fed(np.ones(shape, "float32")) for shape in shapes), **options)


def test_truncated_options_are_refused():
    whole = bytes(flexbuffers.Dumps(OPTIONS))
    assert_match(run(two_boxes(custom=whole))[3], np.float32([1]))
    for length in range(0, len(whole), 7):
        assert_refused(two_boxes(custom=whole[:length]), "FlexBuffers")
        assert_refused(two_boxes(custom=whole[length + 1 :]), "FlexBuffers")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": 7}, "3 scores for 7 classes"),
        ({"num_classes": "two"}, "num_classes is not a number"),
        ({"max_detections": -1}, "max_detections is -1"),
        ({"nms_iou_threshold": 0.0}, "nms_iou_threshold is 0"),
    ],
)
def test_refusals(options, message):
    assert_refused(two_boxes(**options), message)
