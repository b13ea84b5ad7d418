"""One C interpreter with all its options. `Interpreter` is the public face of this.

A session serves one thread at a time, and leaves it to `Interpreter` to enforce that.
"""

from __future__ import annotations

import contextlib
import functools
import operator
import threading
import weakref
from collections.abc import Callable, Generator, Sequence
from ctypes import c_int, c_int32, c_void_p
from typing import NamedTuple

import numpy as np

from edgeconv.errors import InputError, RunError
from edgeconv.interpreter import _native
from edgeconv.interpreter._model import Source, load
from edgeconv.interpreter._native import check_load, last_error, library, text
from edgeconv.interpreter._tensor import Array, Tensor

# Called with a graph's index and an operator's output. Copy tensor.array() to keep it.
Observer = Callable[[int, Tensor], None]


class Signature(NamedTuple):
    graph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class Step(NamedTuple):
    """A step of the plan. The first three fields have an entry for each operator it covers."""

    operators: list[int]
    names: list[str]
    kernels: list[str]
    macs: int
    seconds: float


def _check_run(status: int) -> None:
    if status:
        raise RunError(last_error())


class _Relay:
    """Calls an observer from C, and keeps its exception, which cannot unwind through C."""

    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.error: Exception | None = None
        self.interpreter = c_void_p()

    def __call__(self, _user: int, graph: int, tensor: int) -> None:
        try:
            self.observer(graph, Tensor(tensor))
        except Exception as error:
            self.error = self.error or error
            library().interpreter_cancel(self.interpreter)


def _signal_catcher(caught: list[BaseException]) -> Generator[bool, object, None]:
    """Lets Python handle Ctrl-C while C runs a loop, and says whether a handler raised.

    A function would run the handler on entry, outside any `try`, and ctypes would swallow its
    exception. A generator resumes inside one.
    """
    while True:
        try:
            while True:
                yield bool(caught)
        except GeneratorExit:
            return
        except BaseException as error:
            caught.append(error)


class Session:
    def __init__(
        self,
        model: Source,
        *,
        threads: int = 1,
        isa: str | None = None,
        keep_tensors: bool = False,
        profile: bool = False,
        allow_fp16: bool = False,
        memory_budget: int | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._c = c = library()
        self._relay = _Relay(observer) if observer else None
        self._handle = self._relay.interpreter if self._relay else c_void_p()
        self._caught: list[BaseException] = []
        catcher = _signal_catcher(self._caught)
        next(catcher)
        self._interrupt = _native.Interrupt(catcher.send)
        options = c_void_p()
        check_load(c.options_create(options))
        try:
            check_load(c.options_set_threads(options, threads))
            check_load(c.options_set_keep_tensors(options, keep_tensors))
            check_load(c.options_set_profile(options, profile))
            check_load(c.options_set_allow_fp16(options, allow_fp16))
            check_load(c.options_set_interrupt(options, self._interrupt, None))
            if isa is not None:
                check_load(c.options_set_isa(options, isa.encode()))
            if memory_budget is not None:
                check_load(c.options_set_memory_budget(options, memory_budget))
            if self._relay:
                self._callback = _native.Observer(self._relay)
                check_load(c.options_set_observer(options, self._callback, None))
            self._model = load(model)
            check_load(c.interpreter_create(self._model.handle, options, self._handle))
        finally:
            c.options_free(options)
        # Not at exit, when a daemon thread may still be inside an invoke.
        weakref.finalize(self, c.interpreter_free, self._handle).atexit = False
        count = c.interpreter_graph_count(self._handle)
        self._graphs = [c.interpreter_graph(self._handle, i) for i in range(count)]
        self._arrays: dict[int, Array] = {}
        # A decoder's cache is dozens of tensors, which are looked up again for every token.
        self._tensors: dict[tuple[int, int], Tensor] = {}
        self.input_indices = frozenset(tensor.index for tensor in self.inputs())

    def __reduce__(self) -> str:
        raise TypeError("an interpreter cannot be copied or pickled; load the model again")

    # Structure

    @property
    def graph_count(self) -> int:
        return len(self._graphs)

    @property
    def isa(self) -> str:
        return text(self._c.interpreter_isa(self._handle))

    @property
    def memory_bytes(self) -> int:
        return int(self._c.interpreter_memory_bytes(self._handle))

    def _graph(self, index: int) -> int:
        if not 0 <= index < len(self._graphs):
            raise InputError(f"no subgraph {index}: the model has {len(self._graphs)}")
        return int(self._graphs[index])

    def tensor(self, index: int, graph: int = 0) -> Tensor:
        index = operator.index(index)
        if (known := self._tensors.get((index, graph))) is not None:
            return known
        handle = self._graph(graph)
        count = self._c.graph_tensor_count(handle)
        if not 0 <= index < count:
            raise InputError(f"no tensor {index}: subgraph {graph} has {count}")
        found = self._tensors[index, graph] = Tensor(self._c.graph_tensor(handle, index))
        return found

    def tensors(self, graph: int = 0) -> list[Tensor]:
        return self._list(self._c.graph_tensor_count, self._c.graph_tensor, graph)

    def inputs(self, graph: int = 0) -> list[Tensor]:
        return self._list(self._c.graph_input_count, self._c.graph_input, graph)

    def outputs(self, graph: int = 0) -> list[Tensor]:
        return self._list(self._c.graph_output_count, self._c.graph_output, graph)

    def _list(self, count: Callable[..., int], get: Callable[..., int], graph: int) -> list[Tensor]:
        handle = self._graph(graph)
        return [Tensor(get(handle, i)) for i in range(count(handle))]

    def signatures(self) -> dict[str, Signature]:
        c, handle = self._c, self._handle
        return {
            text(c.signature_key(handle, i)): Signature(
                c.signature_graph_index(handle, i),
                self._ports(c.signature_input_count, c.signature_input, i),
                self._ports(c.signature_output_count, c.signature_output, i),
            )
            for i in range(c.signature_count(handle))
        }

    def _ports(
        self, count: Callable[..., int], get: Callable[..., bytes], signature: int
    ) -> dict[str, int]:
        ports, tensor = {}, c_int()
        for i in range(count(self._handle, signature)):
            name = text(get(self._handle, signature, i, tensor))
            ports[name] = tensor.value
        return ports

    # The plan, once allocated

    def arena_bytes(self, graph: int = 0) -> int:
        return int(self._c.graph_arena_bytes(self._graph(graph)))

    def plan(self, graph: int = 0) -> list[Step]:
        """The steps, with their times in the latest invoke if the session profiles."""
        handle = self._graph(graph)
        return [self._step(handle, i) for i in range(self._c.graph_step_count(handle))]

    def step_seconds(self, graph: int = 0) -> list[float]:
        c, handle = self._c, self._graph(graph)
        return [c.graph_step_seconds(handle, i) for i in range(c.graph_step_count(handle))]

    def _step(self, graph: int, step: int) -> Step:
        c = self._c
        operators: list[int] = []
        while (index := c.graph_step_operator(graph, step, len(operators))) >= 0:
            operators.append(index)
        return Step(
            operators,
            [text(c.graph_operator_name(graph, i)) for i in operators],
            [text(c.graph_operator_kernel(graph, i)) for i in operators],
            sum(c.graph_operator_macs(graph, i) for i in operators),
            c.graph_step_seconds(graph, step),
        )

    # Data

    def array(self, index: int, graph: int = 0) -> Array:
        """A tensor's own memory, which the next resize, allocate or invoke may free."""
        if graph == 0 and (array := self._arrays.get(index)) is not None:
            return array
        tensor = self.tensor(index, graph)
        array = tensor.array()
        # Other graphs may be the bodies of loops, which an invoke can plan again.
        if graph == 0 and not tensor.is_dynamic and not array.dtype.hasobject:
            self._arrays[tensor.index] = array
        return array

    def write(self, index: int, value: object, graph: int = 0) -> None:
        source = np.asarray(value)
        if source.dtype.kind in "SUO" and self.tensor(index, graph).dtype is np.bytes_:
            self.tensor(index, graph).write_strings(source)
            return
        target = self.array(index, graph)
        if source.dtype != target.dtype and source.dtype.newbyteorder() != target.dtype:
            problem = f"is {target.dtype}, but the value is {source.dtype}"
        elif source.shape != target.shape:
            problem = f"has shape {list(target.shape)}, but the value has {list(source.shape)}"
        elif not target.flags.writeable:
            problem = "is a constant"
        else:
            target[...] = source
            return
        raise InputError(f"Cannot set tensor: '{self.tensor(index, graph).name}' {problem}")

    # Running

    def resize(self, index: int, shape: Sequence[int], graph: int = 0) -> None:
        tensor = self.tensor(index, graph)
        if not all(0 <= size < 2**31 for size in shape):
            raise RunError(f"cannot resize '{tensor.name}' to {list(shape)}")
        self._arrays.clear()
        dims = (c_int32 * len(shape))(*shape)
        _check_run(self._c.graph_resize_input(self._graphs[graph], tensor.handle, dims, len(shape)))

    def allocate(self, graph: int = 0) -> None:
        self._arrays.clear()
        _check_run(self._c.graph_allocate(self._graph(graph)))

    def reset_variables(self) -> None:
        _check_run(self._c.interpreter_reset_variables(self._handle))

    def invoke(self, graph: int = 0) -> None:
        if self._relay:
            self._invoke_watched(self._graphs[graph])
        elif self._c.graph_invoke(self._graphs[graph]):
            raise self.failure()

    def bare_invoke(self) -> Callable[[], int | None]:
        """invoke(), but for a Python call that would show beside a tiny model.

        If it returns a status other than 0, the caller raises failure().
        """
        if self._relay:
            return self.invoke
        return functools.partial(self._c.graph_invoke, c_void_p(self._graphs[0]))

    def failure(self) -> BaseException:
        """Why the last invoke failed."""
        self._arrays.clear()
        return self._caught.pop() if self._caught else RunError(last_error())

    def _invoke_watched(self, graph: int) -> None:
        """Invoke on another thread, since ctypes would swallow a Ctrl-C in the observer."""
        failures: list[str] = []
        finished, turn = threading.Event(), threading.Lock()

        def work() -> None:
            if turn.acquire(blocking=False):
                if self._c.graph_invoke(graph):
                    failures.append(last_error())
                finished.set()

        self._arrays.clear()
        try:
            threading.Thread(target=work, daemon=True).start()
            finished.wait()
        finally:
            # If we get the turn, the worker has not begun and now never will.
            if not turn.acquire(blocking=False):
                self._cancel_until(finished)
        if self._relay and (error := self._relay.error):
            self._relay.error = None
            raise error
        if failures:
            raise RunError(failures[0])

    def _cancel_until(self, finished: threading.Event) -> None:
        """Never return while the runtime is in use, even on a second Ctrl-C."""
        while not finished.is_set():
            with contextlib.suppress(KeyboardInterrupt):
                self._c.interpreter_cancel(self._handle)
                finished.wait(0.01)

    def feed(self, values: Sequence[Array], graph: int = 0) -> None:
        """Resize the inputs to fit the values, allocate, and write them."""
        tensors = self.inputs(graph)
        if len(values) != len(tensors):
            raise InputError(f"the model takes {len(tensors)} inputs, not {len(values)}")
        inputs = list(zip(tensors, values))
        for tensor, value in inputs:
            self.resize(tensor.index, value.shape, graph)
        self.allocate(graph)
        for tensor, value in inputs:
            self.write(tensor.index, value, graph)

    def run(self, values: Sequence[Array], graph: int = 0) -> list[Array]:
        """Feed the values, invoke, and return copies of the outputs."""
        self.feed(values, graph)
        self.invoke(graph)
        return [tensor.array().copy() for tensor in self.outputs(graph)]
