"""`edgeconv inspect`"""

import dataclasses

from edgeconv.cli import options
from edgeconv.cli.terminal import print_json, print_table, say, scaled
from edgeconv.format.summary import Port, Summary, summarize


def inspect(model: options.Model, json: options.Json = False) -> None:
    """Show a model's inputs, outputs, operators, quantization, work and memory."""
    summary = summarize(model)
    if json:
        print_json(dataclasses.asdict(summary))
        return
    say(f"{model}, {scaled(summary.file_bytes, 'B')}", "bold")
    for title, ports in (("inputs", summary.inputs), ("outputs", summary.outputs)):
        say(title, "bold")
        print_table([(p.name, p.type, p.shape, _meaning(p)) for p in ports], "<<<<")
    say(f"operators ({sum(summary.operators.values())})", "bold")
    print_table([(count, name) for name, count in summary.operators.items()], "><")
    say("model", "bold")
    print_table(_facts(summary), "<<")


def _meaning(port: Port) -> str:
    parts = []
    if port.scale is not None:
        parts.append(f"scale {port.scale:.6g}, zero point {port.zero_point}")
    for name, values in (("mean", port.mean), ("std", port.std)):
        if values:
            parts.append(f"{name} {','.join(f'{value:g}' for value in values)}")
    if port.labels:
        parts.append(f"{port.labels} labels")
    return "; ".join(parts)


def _facts(summary: Summary) -> list[tuple[str, str]]:
    weights = ", ".join(f"{scaled(n, 'B')} {kind}" for kind, n in summary.weight_bytes.items())
    facts = [("quantization", summary.quantization), ("weights", weights or "none")]
    if summary.subgraphs > 1:
        facts.append(("subgraphs", str(summary.subgraphs)))
    if summary.signatures:
        facts.append(("signatures", ", ".join(summary.signatures)))
    if summary.macs is not None:
        facts.append(("MACs", f"{summary.macs:,} ({scaled(summary.macs, 'MAC')})"))
    if summary.arena_bytes is not None:
        facts.append(("arena", f"{summary.arena_bytes:,} bytes"))
    if summary.problem:
        facts.append(("cannot run", summary.problem))
    return facts
