import dataclasses
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from edgeconv import convert
from edgeconv.errors import InputError, RunError
from edgeconv.oracles import tvm
from edgeconv.oracles.worker import Worker
from edgeconv.parity import api, assert_parity, compare
from edgeconv.parity.trace import Trace
from tests.parity import planted
from tests.support import models
from tests.support.models import fed, op, out

X = np.linspace(-2, 2, 12, dtype="float32").reshape(3, 4)
CHAIN, _ = models.build(op("NEG", [op("SIN", [op("ABS", [fed(X)])])]))


def statuses(report, oracle):
    return [row.checks[oracle].status for row in (*report.operators, *report.outputs)]


def intercept(monkeypatch, function):
    """Put `function(run, content, feeds)` in the place of each oracle."""
    load_oracle = api.load_oracle

    def load(name, timeout):
        runtime = load_oracle(name, timeout)
        return dataclasses.replace(runtime, run=lambda *job: function(runtime.run, *job))

    monkeypatch.setattr(api, "load_oracle", load)


def test_a_mismatch_has_its_size_share_and_place(monkeypatch):
    def nudge(run, content, feeds):
        (y,) = run(content, feeds)
        y[1, 2] += 3
        return [y]

    intercept(monkeypatch, nudge)
    x = np.arange(12, dtype="int8").reshape(3, 4)
    content, feeds = models.build(op("RELU", [fed(x, 0.5)]))
    check = compare(content, feeds, against="litert").first_mismatch.checks["litert"]
    assert (check.error, check.unit, check.share, check.where) == (3, "steps", 1 / 12, (1, 2))
    assert (check.actual, check.expected) == ("6", "9")
    with pytest.raises(AssertionError, match=r"operator 0 RELU[^$]*3 steps"):
        assert_parity(content, feeds, against="litert")


@pytest.mark.parametrize(
    ("failure", "note"),
    [((os.abort,), "crashed (Aborted)"), ((time.sleep, 60), "gave no answer in 0.5 s")],
)
def test_a_crash_or_a_hang_costs_one_operator(failure, note, monkeypatch):
    worker = Worker()

    def fail_on_sine(run, content, feeds):
        if "SIN" in models.operator_names(content):
            worker.call(*failure, timeout=0.5 if len(failure) > 1 else 60)
        return run(content, feeds)

    intercept(monkeypatch, fail_on_sine)
    report = compare(CHAIN, against="litert")
    assert statuses(report, "litert") == ["match", "not checked", "match", "not checked"]
    assert report.operators[1].checks["litert"].note == note


def test_what_no_oracle_can_run_is_no_pass():
    content, feeds = models.build(op("DYNAMIC_UPDATE_SLICE", [fed(X), fed(X[:1]), [1, 0]]))
    report = compare(content, feeds, against="tvm")
    assert statuses(report, "tvm") == ["not checked"] * 2
    assert not report and "DYNAMIC_UPDATE_SLICE" in report.operators[0].checks["tvm"].note
    with pytest.raises(AssertionError, match="no oracle checked 1 of the operators"):
        assert_parity(content, feeds, against="tvm", allow_unchecked=True)
    assert len(assert_parity(content, feeds).unchecked) == 1


def test_a_fault_of_the_fused_path_alone_is_no_drift(monkeypatch):
    class FaultyFusion(Trace):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.outputs = [output ^ 16 for output in self.outputs]

    monkeypatch.setattr(api, "Trace", FaultyFusion)
    x = fed(np.arange(-128, 128).astype("int8"), 0.1)
    report = compare(*models.build(op("ADD", [x, x], out("int8", 0.4))))
    assert statuses(report, "tvm") == statuses(report, "litert") == ["match", "mismatch"]


@pytest.mark.parametrize(
    ("outputs", "flag"),
    [
        (op("RELU", [fed(-abs(X))]), "constant"),
        (op("SOFTMAX", [fed(X * 1000)], beta=1.0), "saturated"),
        (op("QUANTIZE", [fed(X)], out("int8", 1e-4)), "saturated"),
        (op("TANH", [fed(X)]), ""),
    ],
)
def test_weak_comparisons_are_flagged(outputs, flag):
    report = compare(*models.build(outputs), against="litert")
    assert report.operators[0].flag == report.outputs[0].flag == flag
    assert ("proves little" in str(report)) == bool(flag)


def test_inputs_by_name_position_or_seed(monkeypatch):
    seen = []
    intercept(monkeypatch, lambda run, content, feeds: seen.append(feeds) or run(content, feeds))
    content, _ = models.build(op("PACK", [fed(X.astype("int32")) for _ in "ab"], values_count=2))

    def feeds_of(*arguments, **options):
        assert_parity(content, *arguments, against="litert", **options)
        return np.array(seen[-1])

    a, b = np.arange(24).reshape(2, 3, 4)
    assert np.array_equal(feeds_of({"t1": b, "t0": a}), [a, b])
    assert np.array_equal(feeds_of([a.tolist(), b]), [a, b])
    assert np.array_equal(feeds_of(seed=1), feeds_of(seed=1))
    assert len(np.unique(feeds_of(seed=1) - feeds_of(seed=2))) > 10
    assert feeds_of(input_shapes={"t0": [5], "t1": [5]}).shape == (2, 5)
    for inputs, message in [([a], "takes 2 inputs"), ({"t0": a, "c": b}, "the inputs are")]:
        with pytest.raises(InputError, match=message):
            compare(content, inputs)


def test_signatures():
    content = models.build_signatures(first=op("SIN", [fed(X)]), second=op("COS", [fed(X)]))
    assert "['second'] were not run" in str(compare(content, against="litert"))
    report = assert_parity(content, {"x0": X}, against="litert", signature="second")
    assert [row.op for row in report.operators] == ["COS"]


def test_a_model_that_takes_pixels_needs_its_normalization():
    source, pixels = planted.onnx_network(), {"mean": 127, "std": 50}
    samples = [{"x": sample["x"].transpose(0, 2, 3, 1)} for sample in planted.samples()]
    content = convert(
        source, channels_last=True, quantize="int8", io_type="uint8", calibration=samples, **pixels
    )
    with pytest.raises(InputError, match="takes raw pixels"):
        compare(content, source=source, against="source")
    assert_parity(content, source=source, against="source", **pixels)


def test_a_missing_oracle_names_the_extra(monkeypatch):
    monkeypatch.setattr(tvm, "RUNTIME", dataclasses.replace(tvm.RUNTIME, modules=["not_here"]))
    with pytest.raises(InputError, match=r"'tvm' is not installed.*edgeconv\[parity\]"):
        compare(CHAIN)


def test_an_oracles_error_is_a_run_error():
    worker = Worker()
    with pytest.raises(RunError, match="ValueError: invalid literal"):
        worker.call(int, "x", timeout=60)
    worker.stop()


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "model.tflite").write_bytes(CHAIN)
    script = tmp_path / "script.py"
    script.write_text(
        "import edgeconv, sys\n"
        "print(edgeconv.parity.assert_parity(sys.argv[1], against='litert').passed)\n"
    )
    done = subprocess.run([sys.executable, script, tmp_path / "model.tflite"], capture_output=True)
    assert (done.stdout, done.stderr) == (b"True\n", b"")
