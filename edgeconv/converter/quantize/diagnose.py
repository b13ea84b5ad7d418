"""Warnings about a quantized model."""

from collections.abc import Iterator, Mapping

from edgeconv.converter.quantize.grid import INT8
from edgeconv.converter.quantize.rewrite import Plan
from edgeconv.converter.quantize.rules import layer_name, variable_inputs
from edgeconv.converter.quantize.statistics import Distribution
from edgeconv.graph import Tensor
from edgeconv.report.quantization import POOR_SQNR, QuantizationReport

# The narrower input of such a join keeps 16 steps or fewer.
_LOPSIDED = 16
_POOR_AGREEMENT = 0.8


def lopsided_joins(plan: Plan, distributions: Mapping[Tensor, Distribution]) -> Iterator[str]:
    for node, change in plan.nodes.items():
        if node.op not in ("CONCATENATION", "PACK") or not change.output:
            continue
        inputs = [tensor for tensor in variable_inputs(node) if distributions[tensor].span > 0]
        inputs.sort(key=lambda tensor: distributions[tensor].span)
        if not inputs or change.output.dtype != INT8:
            continue
        narrow, wide = distributions[inputs[0]].span, distributions[inputs[-1]].span
        if wide >= _LOPSIDED * narrow:
            steps = round(narrow / change.output.scale)
            yield (
                f"{node.op} '{layer_name(node)}' puts '{inputs[-1].name}' (range {wide:.3g}) and "
                f"'{inputs[0].name}' (range {narrow:.3g}) on one scale, which leaves the second "
                f"{steps} of 255 steps; name it in --keep-float, or cut it off with --outputs"
            )


def poor_outputs(report: QuantizationReport) -> Iterator[str]:
    for name, sqnr, agreement in report.outputs:
        # On random inputs a classifier is undecided, so its top class means little.
        disagrees = agreement is not None and agreement < _POOR_AGREEMENT and not report.seeded
        if (sqnr is not None and sqnr < POOR_SQNR) or (disagrees and report.samples >= 20):
            other = ", or --quantize int16" if report.mode == "int8" else ""
            yield (
                f"output '{name}' is poor after quantization; check that the samples are prepared "
                f"as in training (--mean, --std), then try --min-sqnr or --keep-float{other}"
            )
