"""The main loops of the built kernels, and what llvm-mca makes of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.arm.counts import WORK, run

MULTIPLIES = {"fmla", "sdot", "smmla", "smull", "smlal", "sadalp"}
#: LLVM gives the A72 and the A76 the A57's model, and the Neoverse N1 is the A76's twin.
OLDER, NEWER = ["cortex-a53", "cortex-a72"], ["cortex-a55", "neoverse-n1"]
KERNELS = {
    "run_floats_16_tall": ("float32 matrix", OLDER + NEWER),
    "run_bytes_16_tall": ("8-bit matrix, neon", OLDER),
    "run_dots_16_tall": ("8-bit matrix, dotprod", NEWER),
    "run_matrices_16_tall": ("8-bit matrix, i8mm", ["cortex-a510", "neoverse-n2"]),
    "floats_3x3_1": ("float32 depthwise 3x3", OLDER + NEWER),
    "words_3x3_1": ("8-bit depthwise 3x3, neon", OLDER),
    "whole_3x3_1": ("8-bit depthwise 3x3, dotprod", NEWER),
}
ITERATIONS = 200


@dataclass(frozen=True)
class Loop:
    kernel: str
    instructions: int
    stack_accesses: int
    cpu: str
    cycles: float
    multiply_cycles: float  # the least that its multiplies allow


def _is_multiply(instruction: str) -> bool:
    return instruction.split()[0].rstrip("2") in MULTIPLIES


def _main_loop(program: Path, function: str) -> list[str]:
    """Of the loops with the most multiplies, the shortest; never one that holds another's."""
    flags = "--no-show-raw-insn", f"--disassemble={function}"
    text = run("aarch64-linux-gnu-objdump", *flags, program).stdout
    code = {int(at, 16): line for at, line in re.findall(r"^ +(\w+):\t(.*)", text, re.MULTILINE)}
    spans = []
    for end, line in code.items():
        target = re.match(r"(?:b\.\w+|cbn?z)\t.*?(\w+) <", line)
        if target and (start := int(target[1], 16)) < end:
            body = [code[at] for at in range(start, end + 4, 4)]
            if any(map(_is_multiply, body)) and not any(re.match(r"b\t|ret", x) for x in body):
                spans.append((start, end, body))
    inner = [b for s, e, b in spans if not any(s < s2 and e2 < e for s2, e2, _ in spans)]
    body = min(inner, key=lambda lines: (-sum(map(_is_multiply, lines)), len(lines)))
    return [re.sub(r"\w+ <.*", ".", line) for line in body]


def _model(mca: str, cpu: str, instructions: list[str], figure: str) -> float:
    source = WORK / "loop.s"
    source.write_text("\n".join(instructions) + "\n")
    flags = "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={ITERATIONS}"
    (value,) = re.findall(rf"{figure}: +([\d.]+)", run(mca, *flags, source).stdout)
    return float(value)


def analyse(mca: str, program: Path) -> Iterator[Loop]:
    for function, (kernel, cpus) in KERNELS.items():
        body = _main_loop(program, function)
        stack = sum("[sp" in line for line in body)
        for cpu in cpus:
            cycles = _model(mca, cpu, body, "Total Cycles") / ITERATIONS
            limit = _model(mca, cpu, list(filter(_is_multiply, body)), "Block RThroughput")
            yield Loop(kernel, len(body), stack, cpu, cycles, limit)
