"""The main loops of the built kernels, and what llvm-mca makes of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.arm import issue
from benchmarks.arm.counts import WORK, run

MULTIPLIES = {"fmla", "sdot", "smmla", "smull", "smlal", "sadalp"}
ITERATIONS = 200
#: LLVM gives the A72 and the A76 the A57's model, and the Neoverse N1 is the A76's twin.
A53, A55, A510 = "cortex-a53", "cortex-a55", "cortex-a510"
A72, N1, N2 = "cortex-a72", "neoverse-n1", "neoverse-n2"
#: The function that each core runs.
KERNELS = {
    "float32 matrix": {
        A53: "run_floats_a53",
        A55: "run_floats_a55",
        A510: "run_floats_a510",
        A72: "run_floats_16_tall",
        N1: "run_floats_16_tall",
    },
    "8-bit matrix, neon": {A53: "run_bytes_a53", A72: "run_bytes_16_tall"},
    "16-bit matrix, neon": dict.fromkeys([A53, A72], "run_words_16_tall"),
    "8-bit matrix, dotprod": {A55: "run_dots_a55", N1: "run_dots_16_tall"},
    "8-bit matrix, i8mm": {A510: "run_matrices_a510", N2: "run_matrices_16_tall"},
    "float32 depthwise 3x3": {
        A53: "floats_in_order_3x3_1",
        A55: "floats_in_order_3x3_1",
        A72: "floats_3x3_1",
        N1: "floats_3x3_1",
    },
    "8-bit depthwise 3x3, neon": {A53: "words_in_order_3x3_1", A72: "words_3x3_1"},
    "8-bit depthwise 3x3, dotprod": {
        A55: "dots_in_order_3x3_1",
        A510: "dots_in_order_3x3_1",
        N1: "wide_3x3_1",
    },
    "4-bit, one row, neon": dict.fromkeys([A53, A72], "run_nibble_row_neon"),
    "4-bit, one row, dotprod": dict.fromkeys([A55, N1], "ec_nibble_row_dotprod"),
    "4-bit, many rows, neon": dict.fromkeys([A53, A72], "blocks_neon_tiles"),
    "4-bit, many rows, dotprod": dict.fromkeys([A55, N1], "blocks_dotprod_tiles"),
    "4-bit, many rows, i8mm": dict.fromkeys([A510, N2], "blocks_i8mm_tiles"),
}


@dataclass(frozen=True)
class Loop:
    kernel: str
    instructions: int
    multiplies: int
    stack_accesses: int
    cpu: str
    cycles: float
    multiply_cycles: float  # the least that its multiplies allow
    issue_cycles: float | None  # see issue.py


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


def _limit(mca: str, cpu: str, multiplies: list[str]) -> float:
    if cpu == A55:  # LLVM lets it issue two fmla of 128 bits at once. It is right about mla.
        multiplies = [re.sub("^fmla", "mla", line) for line in multiplies]
    return _model(mca, cpu, multiplies, "Block RThroughput")


def analyse(mca: str, program: Path) -> Iterator[Loop]:
    for kernel, functions in KERNELS.items():
        for cpu, function in functions.items():
            body = _main_loop(program, function)
            multiplies = list(filter(_is_multiply, body))
            yield Loop(
                kernel,
                instructions=len(body),
                multiplies=len(multiplies),
                stack_accesses=sum("[sp" in line for line in body),
                cpu=cpu,
                cycles=_model(mca, cpu, body, "Total Cycles") / ITERATIONS,
                multiply_cycles=_limit(mca, cpu, multiplies),
                issue_cycles=issue.cycles(cpu, body) if cpu in issue.CORES else None,
            )
