"""Whole trained models, against TensorFlow run on the original file."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import edgeconv
from tests.support.tensorflow_programs import assert_runs_as, floats, operator_names


def run_frozen(path, feeds, output):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
        return session.run(output, feeds)


@pytest.mark.parametrize(("name", "frames"), [("arm_kws_ds_cnn_s", 49), ("arm_kws_gru_s", 25)])
def test_keyword_graphs(corpus, name, frames):
    path = corpus / "tf" / f"{name}.pb"
    with pytest.raises(edgeconv.EdgeconvError, match=r"DecodeWav .* --inputs Mfcc$"):
        edgeconv.convert(path)
    features = floats(1, frames, 10)
    expected = run_frozen(path, {"Mfcc:0": features}, "labels_softmax:0")
    assert expected.max() < 0.99
    assert_runs_as(edgeconv.convert(path, inputs=["Mfcc"]), [features], [expected])


def test_super_resolution_at_any_size(corpus):
    path = corpus / "tf" / "espcn_x2.pb"
    content = edgeconv.convert(path)
    for image in (floats(1, 16, 24, 1, low=0, high=1), floats(2, 9, 7, 1, low=0, high=1)):
        expected = run_frozen(path, {"IteratorGetNext:0": image}, "NCHW_output:0")
        assert_runs_as(content, [image], [expected])


@pytest.mark.parametrize(
    ("name", "shape"), [("basic_pitch", (1, 43844, 1)), ("mlperf_kws", (2, 49, 10, 1))]
)
def test_saved_models(corpus, name, shape):
    path, feed = corpus / "tf" / f"{name}_savedmodel", floats(*shape, low=-1, high=1)
    # basic_pitch scales by the logarithm of its quietest bin, which is rounding noise unless the
    # clip ends in silence.
    feed[:, 22050:] = 0
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
        signature = loaded.signature_def["serving_default"]
        outputs = [signature.outputs[key].name for key in sorted(signature.outputs)]
        expected = session.run(outputs, {info.name: feed for info in signature.inputs.values()})
    assert_runs_as(edgeconv.convert(path), [feed], expected)


def test_keras_file(corpus):
    path, images = corpus / "tf" / "mlperf_resnet8.h5", floats(2, 32, 32, 3, low=100, high=140)
    expected = keras.saving.load_model(path, compile=False)(images).numpy()
    assert expected.max() < 0.99
    assert_runs_as(edgeconv.convert(path), [images], [expected])


def alive(name, size):
    """An untrained network whose batch norms hold real statistics, so that no activation dies."""
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(floats(*layer.beta.shape) / 4)
    model(floats(4, size, size, 3, low=0, high=255), training=True)
    return model


APPLICATIONS = ["MobileNetV2", "MobileNetV3Small", "EfficientNetB0"]
FULL_SIZE = [pytest.param(name, 224, marks=pytest.mark.sweep) for name in APPLICATIONS]


@pytest.mark.parametrize(("name", "size"), [("MobileNetV2", 64), *FULL_SIZE])
def test_keras_applications(name, size):
    model, images = alive(name, size), floats(2, size, size, 3, low=0, high=255)
    expected = model(images).numpy()
    assert np.abs(expected[0] - expected[1]).max() > 0.05 * np.ptp(expected)
    content = edgeconv.convert(model)
    assert_runs_as(content, [images], [expected])
    if name == "MobileNetV2":
        theirs = tf.lite.TFLiteConverter.from_keras_model(model).convert()
        assert len(operator_names(content)) <= len(operator_names(theirs))
