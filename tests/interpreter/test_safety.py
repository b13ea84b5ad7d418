"""What our interpreter promises beyond LiteRT's: clear refusals, and no crash on misuse."""

import copy
import pickle
import signal
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

from edgeconv import EdgeconvError
from edgeconv.interpreter import Interpreter
from tests.support.models import build, const, fed, op, out
from tests.support.programs import countdown, doubler, unsupported


def python(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def allocated(content):
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    return interpreter


def test_all_unsupported_operators_are_named_at_load():
    with pytest.raises(ValueError, match=r"FlexErf.*edgetpu-custom-op.*RESHAPE.*99") as caught:
        Interpreter(model_content=unsupported())
    assert isinstance(caught.value, EdgeconvError)


def test_only_numpy_is_imported():
    result = python("""
        import sys, numpy
        before = set(sys.modules)
        import edgeconv.interpreter
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """)
    assert set(result.stdout.split()) - {"numpy"} == {"edgeconv"}, result.stderr


def test_a_view_of_a_constant_is_read_only():
    interpreter = allocated(build(op("GATHER", [const([5.0, 6.0]), fed(np.int32([0]))]))[0])
    with pytest.raises(ValueError, match="read-only"):
        interpreter.tensor(1)()[0] = 1
    with pytest.raises(ValueError, match="constant"):
        interpreter.set_tensor(1, np.float32([1, 2]))


@pytest.mark.parametrize("hold", [memoryview, np.ravel, lambda view: view.T.flat, lambda v: v.base])
def test_whatever_holds_a_view_blocks_a_resize(hold):
    interpreter = allocated(doubler())
    held = hold(interpreter.tensor(0)())
    with pytest.raises(RuntimeError, match="reference"):
        interpreter.resize_tensor_input(0, [9, 4])
    del held
    interpreter.resize_tensor_input(0, [9, 4])


def test_a_view_function_follows_a_tensor_that_moves():
    interpreter = allocated(build(op("WHERE", [fed(np.zeros(9999, bool))], out("int64")))[0])
    view = interpreter.tensor(1)
    for count in (1, 9999, 0):
        interpreter.set_tensor(0, np.arange(9999) < count)
        interpreter.invoke()
        assert view().ravel().tolist() == list(range(count))


def test_changing_the_callers_buffer_does_not_change_the_model():
    content = bytearray(doubler())
    interpreter = Interpreter(model_content=content)
    content[:] = bytes(len(content))
    assert interpreter.get_input_details()[0]["name"] == "t0"


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickle.dumps])
def test_an_interpreter_cannot_be_duplicated(duplicate):
    with pytest.raises(TypeError):
        duplicate(allocated(doubler()))


def test_invoke_releases_the_gil_and_a_second_thread_is_refused():
    interpreter = allocated(doubler((1, 1 << 22)))
    refusals, started, done = [], threading.Event(), threading.Event()

    def intrude():
        started.wait()
        try:
            interpreter.resize_tensor_input(0, [1, 1])
        except RuntimeError as error:
            refusals.append(str(error))
        done.set()

    # With no forced switches, the other thread runs only if invoke lets go of the GIL.
    interval, thread = sys.getswitchinterval(), threading.Thread(target=intrude, daemon=True)
    sys.setswitchinterval(1000)
    try:
        thread.start()
        started.set()
        for _ in range(5000):
            if not done.is_set():
                interpreter.invoke()
    finally:
        sys.setswitchinterval(interval)
    assert refusals == ["this interpreter is in use; give each thread its own"]


def test_separate_interpreters_run_side_by_side():
    content, results = doubler((1, 4096)), {}

    def work(number):
        interpreter = allocated(content)
        for _ in range(200):
            interpreter.set_tensor(0, np.full((1, 4096), number, "float32"))
            interpreter.invoke()
            results.setdefault(number, set()).update(np.unique(interpreter.get_tensor(1)))

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {number: {number} for number in range(4)}


def test_ctrl_c_stops_a_loop_and_leaves_the_interpreter_usable():
    interpreter = allocated(countdown())
    interpreter.set_tensor(0, np.int32([-1]))
    main = threading.main_thread().ident
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGINT]).start()
        interpreter.invoke()
    signal.signal(signal.SIGINT, handler)
    interpreter.set_tensor(0, np.int32([3]))
    interpreter.invoke()
    assert interpreter.get_tensor(1).tolist() == [0]


def test_a_forked_child_runs_and_frees_a_threaded_interpreter(corpus):
    script = """
        import os, sys
        from edgeconv.interpreter import Interpreter
        def run():
            model.tensor(0)().flat = range(100)
            model.invoke()
            return model.get_tensor(model.get_output_details()[0]["index"]).tobytes()
        model = Interpreter(sys.argv[1], num_threads=2)
        model.allocate_tensors()
        expected = run()
        for uses_it in (True, False):
            if os.fork() == 0:
                same = not uses_it or run() == expected
                del model
                os._exit(0 if same else 1)
            print(os.wait()[1], run() == expected, flush=True)
    """
    result = python(script, corpus / "tflite/mlperf_resnet8_int8.tflite")
    assert result.stdout.split() == ["0", "True"] * 2, result.stderr
