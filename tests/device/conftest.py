from types import SimpleNamespace

import numpy as np
import pytest

from tests.support.builds import build, output_of
from tests.support.reference import invoke, litert_interpreter


@pytest.fixture(scope="session")
def case(corpus, tmp_path_factory):
    """A real integer model, a file of input bytes, and the bytes of LiteRT's reference output."""
    model = corpus / "tflite/mlperf_resnet8_int8.tflite"
    value = np.random.default_rng(0).integers(-128, -60, size=(1, 32, 32, 3), dtype="int8")
    (expected,) = invoke(litert_interpreter(model.read_bytes()), [value])
    assert len(np.unique(expected)) > 3, "a saturated output would prove little"
    path = tmp_path_factory.mktemp("case") / "input.bin"
    path.write_bytes(value.tobytes())
    return SimpleNamespace(model=model, input=path, expected=expected.tobytes())


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The host build, installed and then moved, as a copy to a device would be."""
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", build("host"), "--prefix", folder / "first")
    return (folder / "first").rename(folder / "prefix")
