"""A fault is caught, and placed on the operator that has it."""

import dataclasses

import numpy as np
import pytest

from edgeconv.parity import api, compare
from edgeconv.parity.trace import Trace
from tests.parity import planted
from tests.support import reference


def plant(fault, form):
    kind, op, occurrence, name, change = planted.FAULTS[fault]
    source, content = planted.converted(kind, form)
    faulty, index = planted.edit(content, op, occurrence, change)
    return source, content, faulty, (index, op, name)


def place(report):
    first = report.first_mismatch
    return first and (first.index, first.op, first.name)


COPIES = [(f, form) for f in planted.FAULTS for form in ("float32", "int8")]
COPIES.remove(("zero point", "float32"))


@pytest.mark.parametrize(("fault", "form"), COPIES)
def test_in_our_copy(fault, form, monkeypatch, tmp_path):
    _, content, faulty, expected = plant(fault, form)

    class FaultyTrace(Trace):
        """Our runtime runs the faulty file, while the oracles are given the sound one."""

        def __init__(self, content, feeds):
            super().__init__(content, feeds)
            ran = Trace(faulty, feeds)
            self.outputs = ran.outputs
            pairs = zip(self.graph.stored_tensors, ran.graph.stored_tensors, strict=True)
            self.values = {ours: ran.values[its] for ours, its in pairs if its in ran.values}

    monkeypatch.setattr(api, "Trace", FaultyTrace)
    report = compare(content)
    assert place(report) == expected
    assert list(report.first_mismatch.having("mismatch")) == ["tvm", "litert"]
    assert report.first_mismatch.odd_one_out == "edgeconv"

    report.save_mismatch(tmp_path)
    interpreter = reference.litert_interpreter((tmp_path / "operator.tflite").read_bytes())
    inputs = np.load(tmp_path / "inputs.npz")
    feeds = [inputs[details["name"]] for details in interpreter.get_input_details()]
    (again,) = reference.invoke(interpreter, feeds)
    assert np.array_equal(again, np.load(tmp_path / "outputs_litert.npz")["output_0"])
    assert not np.array_equal(again, np.load(tmp_path / "outputs_edgeconv.npz")["output_0"])


@pytest.mark.parametrize("oracle", ["tvm", "litert"])
@pytest.mark.parametrize("fault", planted.FAULTS)
def test_in_an_oracles_copy(fault, oracle, monkeypatch):
    _, content, _, expected = plant(fault, "int8")
    _, op, occurrence, _, change = planted.FAULTS[fault]
    load_oracle = api.load_oracle

    def load_faulty(name, timeout):
        runtime = load_oracle(name, timeout)

        def run(content, feeds):
            return runtime.run(planted.edit(content, op, occurrence, change)[0], feeds)

        return dataclasses.replace(runtime, run=run) if name == oracle else runtime

    monkeypatch.setattr(api, "load_oracle", load_faulty)
    report = compare(content)
    assert place(report) == expected
    assert report.first_mismatch.odd_one_out == oracle
    assert [row.index for row in report.operators if row.having("mismatch")] == [expected[0]]


@pytest.mark.parametrize(
    ("fault", "form"),
    [c for c in COPIES if c[0] != "zero point"]
    + [(f, "qdq") for f in planted.FAULTS if f != "pack axis"],
)
def test_in_the_file_against_its_source(fault, form):
    source, content, faulty, expected = plant(fault, form)
    sound = compare(content, source=source, against="source")
    assert sound.passed and not sound.unchecked, str(sound)
    report = compare(faulty, source=source, against="litert")
    assert place(report) == expected, str(report)
    assert report.first_mismatch.odd_one_out.startswith("the file")


def test_a_zero_point_that_a_copy_ignores_against_a_float_source():
    source, content = planted.converted("onnx", "int8")
    faulty, index = planted.edit(content, "TRANSPOSE", 0, planted.shift_zero_point)
    report = compare(faulty, source=source, against="source")
    assert place(report)[:2] == (index, "TRANSPOSE"), str(report)


@pytest.mark.parametrize(
    "options",
    [
        {"channels_last": True},
        {"quantize": "float16"},
        {"quantize": "dynamic"},
        {"quantize": "int16", "calibration": planted.samples()},
        {"quantize": "int8", "calibration": planted.samples(), "io_type": "int8"},
        {"outputs": ["second_out"]},
    ],
    ids=lambda options: "-".join(str(v) for k, v in options.items() if k != "calibration"),
)
def test_sound_conversions_match_their_source(options):
    report = compare(planted.onnx_network(), against="source", **options)
    assert report.passed and not report.unchecked, str(report)
