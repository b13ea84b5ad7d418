"""What a quantization cost, as a few lines and as a page."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from edgeconv.report.page import Page, Table, render_page
from edgeconv.report.plot import Bar, Plot
from edgeconv.report.text import printable

POOR_SQNR = 15.0
_WORST_SHOWN = 3


class OutputLoss(NamedTuple):
    name: str
    sqnr: float | None  # None for an output that is not real numbers.
    agreement: float | None  # The share of top-1 classes kept, for an output of class scores.


class LayerLoss(NamedTuple):
    name: str
    operator: str
    dtype: str
    sqnr: float  # With all the error that reaches the layer.
    own_sqnr: float  # With only the error that the layer adds.


@dataclass
class QuantizationReport:
    mode: str
    float_bytes: int
    quantized_bytes: int
    samples: int = 0  # How many the figures were measured on.
    seeded: bool = False  # They were random inputs, for want of calibration data.
    raw_pixels: bool = False  # Mean and std are folded into the model.
    outputs: list[OutputLoss] = field(default_factory=list)
    layers: list[LayerLoss] = field(default_factory=list)
    left_float: list[tuple[str, str, str]] = field(default_factory=list)  # Name, operator, why.
    warnings: list[str] = field(default_factory=list)

    def worst_layers(self) -> list[LayerLoss]:
        lossy = [layer for layer in self.layers if math.isfinite(layer.own_sqnr)]
        return sorted(lossy, key=lambda layer: layer.own_sqnr)[:_WORST_SHOWN]


def _decibels(value: float) -> str:
    return "exact" if value == math.inf else f"{value:.1f} dB"


def _size(count: int) -> str:
    return f"{count / 1e6:.2f} MB" if count >= 1e6 else f"{count / 1e3:.1f} kB"


def _facts(report: QuantizationReport) -> list[tuple[str, str]]:
    facts = [(report.mode, f"{_size(report.quantized_bytes)}, from {_size(report.float_bytes)}")]
    if report.raw_pixels:
        facts.append(("input", "raw pixel bytes; mean and std are folded into the model"))
    for output in report.outputs:
        figures = [] if output.sqnr is None else [f"SQNR {_decibels(output.sqnr)}"]
        if output.agreement is not None:
            figures.append(f"{'top-1 ' * len(figures)}agreement {output.agreement:.0%}")
        facts.append(("output", f"{output.name}: {', '.join(figures) or 'not compared'}"))
    if report.samples:
        kind = "random" if report.seeded else "calibration"
        plural = "s" * (report.samples != 1)
        facts.append(("measured on", f"{report.samples} {kind} sample{plural}, against float"))
    if worst := report.worst_layers():
        layers = (f"{layer.name} ({_decibels(layer.own_sqnr)})" for layer in worst)
        facts.append(("worst layers", ", ".join(layers)))
    for reason in dict.fromkeys(why for _, _, why in report.left_float):
        counts = Counter(op for _, op, why in report.left_float if why == reason)
        operators = ", ".join(f"{count} {op}" for op, count in counts.items())
        facts.append(("left float", f"{operators} ({reason})"))
    return facts


def print_summary(report: QuantizationReport, console: Console) -> None:
    for name, value in _facts(report):
        console.print(Text.assemble((f"{name:<13}", "bold"), printable(value)), soft_wrap=True)
    for warning in report.warnings:
        console.print(Text.assemble(("warning: ", "yellow"), printable(warning)), soft_wrap=True)


def quantization_html(report: QuantizationReport) -> str:
    layers, worst = report.layers, report.worst_layers()
    reaching = Plot(
        "Signal to noise at each layer",
        "dB",
        [Bar(layer.name, layer.sqnr, layer.sqnr < POOR_SQNR) for layer in layers],
        "Against the float model, with the error of all earlier layers. Higher is better.",
        POOR_SQNR,
    )
    own = Plot(
        "Each layer's own loss",
        "dB",
        [Bar(layer.name, layer.own_sqnr, layer in worst) for layer in layers],
        "With only the error that the layer adds. The lowest are the ones to try in --keep-float.",
    )
    rows = [
        (layer.name, layer.operator, layer.dtype, _decibels(layer.sqnr), _decibels(layer.own_sqnr))
        for layer in layers
    ]
    flagged = {i for i, layer in enumerate(layers) if layer in worst}
    tables = [
        Table("Layers", ("Name", "Operator", "Type", "SQNR", "Own SQNR"), rows, flagged),
        Table("Left in float", ("Name", "Operator", "Reason"), report.left_float),
    ]
    page = Page("Quantization report", _facts(report), report.warnings, [reaching, own], tables)
    return render_page(page)
