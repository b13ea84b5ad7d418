"""Measuring what quantization cost, at the outputs and at each layer."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edgeconv.converter.quantize.grid import FLOAT, real_values
from edgeconv.converter.quantize.probe import Feeds, Probe
from edgeconv.converter.quantize.ranges import interval_that_matters
from edgeconv.converter.quantize.rewrite import Plan, rewrite
from edgeconv.converter.quantize.rules import data_outputs, layer_name
from edgeconv.converter.quantize.statistics import HUGE, even_stride
from edgeconv.graph import Array, Model, Tensor
from edgeconv.report import LayerLoss, OutputLoss

_MOST_OUTPUT_BYTES = 128 << 20
_VALUES_PER_TENSOR = 1 << 15


@dataclass
class Noise:
    signal: float = 0.0
    noise: float = 0.0

    def add(self, expected: Array, actual: Array) -> None:
        if expected.shape != actual.shape:  # A selection that kept other items: all is noise.
            actual = np.zeros_like(expected)
        finite = np.abs(expected) < HUGE
        exact = expected[finite].astype(np.float64)
        error = np.nan_to_num(actual[finite] - exact, nan=HUGE, posinf=HUGE, neginf=HUGE)
        self.signal += float(exact @ exact)
        self.noise += float(error @ error)

    @property
    def decibels(self) -> float:
        if not self.noise or not self.signal:
            return -math.inf if self.noise else math.inf
        return 10 * math.log10(self.signal / self.noise)


class Reference:
    """The float model's outputs on the first samples, as many as fit in a fixed memory."""

    def __init__(self, model: Model, feeds: Feeds) -> None:
        graph, probe = model.main, Probe(model)
        self.size = probe.size
        self._names = graph.output_names or [tensor.name for tensor in graph.outputs]
        self._after_softmax = [
            bool(t.producer and t.producer.op == "SOFTMAX") for t in graph.outputs
        ]
        self.results: list[list[Array]] = []
        stored = 0
        for values in feeds.each("Running the float model"):
            self.results.append(probe.run(values))
            stored += sum(result.nbytes for result in self.results[-1])
            if stored > _MOST_OUTPUT_BYTES:
                break

    def compare(self, probe: Probe, feeds: Feeds, description: str = "") -> list[OutputLoss]:
        noises = [Noise() for _ in self._names]
        agreements: list[list[float]] = [[] for _ in self._names]
        feeds = feeds.first(len(self.results))
        for values, results in zip(feeds.each(description), self.results, strict=False):
            for i, (expected, actual) in enumerate(zip(results, probe.run(values), strict=True)):
                if expected.dtype.kind == "f":
                    noises[i].add(expected.astype(FLOAT), actual)
                if (share := _agreement(expected, actual, self._after_softmax[i])) is not None:
                    agreements[i].append(share)
        return [
            OutputLoss(
                name,
                noise.decibels if result.dtype.kind == "f" else None,
                sum(shares) / len(shares) if shares else None,
            )
            for name, noise, shares, result in zip(
                self._names, noises, agreements, self.results[0], strict=True
            )
        ]


def _agreement(expected: Array, actual: Array, after_softmax: bool) -> float | None:
    """The share of classes that stay the same, if the output looks like classes or their scores."""
    if expected.shape != actual.shape or not expected.size:
        return None
    if expected.dtype.kind != "f":
        return float(np.mean(expected == actual))
    if expected.ndim < 2 or max(expected.shape[1:]) < 2:
        return None
    if expected[0].size in expected.shape[1:]:
        expected, actual = expected.reshape(len(expected), -1), actual.reshape(len(actual), -1)
    elif not after_softmax:
        return None
    return float(np.mean(expected.argmax(axis=-1) == actual.argmax(axis=-1)))


def measure_layers(model: Model, plan: Plan, feeds: Feeds) -> list[LayerLoss]:
    """Compare each changed layer with its float self: in the model, and on exact inputs."""
    results = {t: node for node in plan.nodes for t in data_outputs(node)[:1]}
    whole = rewrite(model, plan)
    alone = rewrite(model, Plan(plan.nodes), isolate=True)
    recorders = [
        _Recorder(model, {tensor: tensor for tensor in results}),
        _Recorder(whole.model, {whole.tensors[tensor]: tensor for tensor in results}),
        _Recorder(alone.model, {alone.tensors[tensor]: tensor for tensor in results}),
    ]
    noises: dict[Tensor, tuple[Noise, Noise]] = defaultdict(lambda: (Noise(), Noise()))
    for values in feeds.each("Measuring layers"):
        exact, *others = (recorder.run(values) for recorder in recorders)
        for tensor, expected in exact.items():
            bounds = interval_that_matters(tensor)
            for noise, other in zip(noises[tensor], others, strict=True):
                if tensor in other:
                    noise.add(expected.clip(*bounds), other[tensor].clip(*bounds))
    return [
        LayerLoss(
            layer_name(node),
            node.op,
            str(whole.tensors[tensor].dtype),
            *(noise.decibels for noise in noises[tensor]),
        )
        for tensor, node in results.items()
        if tensor in noises
    ]


class _Recorder:
    """Keeps an even spread of the real values of some tensors, under the keys given for them."""

    def __init__(self, model: Model, keys: Mapping[Tensor, Tensor]) -> None:
        values: dict[Tensor, Array] = {}

        def watch(tensor: Tensor, stored: Array) -> None:
            if tensor in keys:
                stride = even_stride(stored.size, _VALUES_PER_TENSOR)
                values[keys[tensor]] = real_values(tensor, stored.reshape(-1)[::stride].copy())

        self._values, self._probe = values, Probe(model, watch)

    def run(self, inputs: list[Array]) -> dict[Tensor, Array]:
        self._values.clear()
        self._probe.run(inputs)
        return self._values
