import json
from pathlib import Path

import numpy as np
import pytest

from tests.support import programs
from tests.support.models import build, const, fed, op, out


@pytest.fixture
def convolution(edgeconv):
    """8 filters of 3 x 3 x 4 over 10 x 10 pixels: 28,800 MACs."""
    x = fed(np.zeros((1, 10, 10, 4), "int8"), 0.5, -3, signature=[-1, 10, 10, 4])
    weights = const(np.ones((8, 3, 3, 4), "int8"), [0.25] * 8)
    bias, y = const(np.zeros(8, "int32"), [0.125] * 8), out("int8", 2, shape=(1, 10, 10, 8))
    options = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
    Path("m.tflite").write_bytes(build(op("CONV_2D", [x, weights, bias], y, **options))[0])
    return "m.tflite"


def test_inspect(edgeconv, convolution):
    facts = json.loads(edgeconv("inspect", convolution, "--json").out)
    assert (
        facts["inputs"][0].items()
        >= {"shape": [-1, 10, 10, 4], "scale": 0.5, "zero_point": -3}.items()
    )
    assert (facts["operators"], facts["macs"], facts["problem"]) == ({"CONV_2D": 1}, 28_800, None)
    assert facts["weight_bytes"] == {"int8 per channel": 288, "int32 per channel": 32}
    assert facts["arena_bytes"] >= 400 + 800
    text = edgeconv("inspect", convolution).out
    assert all(part in text for part in ("scale 0.5", "CONV_2D", "28,800", "arena", "int8 activ"))


def test_inspect_describes_a_model_that_cannot_run(edgeconv):
    Path("m.tflite").write_bytes(programs.unsupported())
    result = edgeconv("inspect", "m.tflite")
    assert ["1", "edgetpu-custom-op"] in result.rows()
    assert "unsupported operators: FlexErf (custom), edgetpu" in result.out


def test_bench_profiles_each_operator(edgeconv, convolution):
    flags = "--runs", 3, "--profile", "--input-shape", "2x10x10x4"
    facts = json.loads(edgeconv("bench", convolution, *flags, "--json").out)
    (step,) = facts["steps"]
    assert (facts["runs"], facts["macs"], step["names"]) == (3, 57_600, ["CONV_2D"])
    assert 0 < step["ms"] <= facts["median_ms"]
    header, row = edgeconv("bench", convolution, *flags).rows()[:2]
    assert (header[3], row[4], row[5]) == ("GMAC/s", "CONV_2D", step["kernels"][0])


@pytest.mark.parametrize("command", ["run", "inspect", "bench"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (programs.doubler()[:-40], "damaged"),
        (b"\x08\x07\x12\x07pytorch", "not a .tflite model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
    ],
    ids=["missing", "empty", "truncated", "foreign", "LFS", "HTML"],
)
def test_a_bad_model_is_called_what_it_is(edgeconv, command, content, message):
    if content is not None:
        Path("m.tflite").write_bytes(content)
    line = edgeconv(command, "m.tflite").refusal()
    assert message in line
    assert "m.tflite" in line


@pytest.mark.parametrize("command", ["run", "bench"])
def test_unsupported_operators_are_named(edgeconv, command):
    Path("m.tflite").write_bytes(programs.unsupported())
    assert "FlexErf (custom), edgetpu-custom-op" in edgeconv(command, "m.tflite").refusal()
