"""Count AArch64 instructions per inference under qemu, for edgeconv and for LiteRT with XNNPACK.

Counts repeat, but they are not cycles, so llvm-mca also models the main loops. Needs
gcc-aarch64-linux-gnu, qemu-user, llvm-19 and uv. Exits with 1 if a ratio is below its bar, or
if a main loop spills.
"""

import argparse
import os
import sys
from pathlib import Path
from statistics import geometric_mean

from benchmarks.arm import counts, loops

INTEGER_MODELS = [
    "mobilenet_v2_224_int8",
    "mobilenet_v2_224_uint8",
    "movenet_lightning_int8",
    "mlperf_vww_int8",
    "mlperf_kws_int8",
    "mlperf_resnet8_int8",
]
FLOAT_MODELS = ["mobilenet_v1_025_224_f32", "mlperf_resnet8_f32"]
#: On XNNPACK's count divided by ours.
LEAST_INTEGER_MEAN, LEAST_RATIO = 1.15, 0.95


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.instructions", description=__doc__)
    names = [cpu.name for cpu in counts.CPUS]
    parser.add_argument("files", nargs="*", type=Path, help=".tflite files, in place of the suite")
    parser.add_argument(
        "--corpus", type=Path, default=os.environ.get("EDGECONV_CORPUS", "../shared/corpus")
    )
    parser.add_argument("--cpus", nargs="*", choices=names, default=names)
    parser.add_argument("--recount", action="store_true", help="count XNNPACK's again too")
    parser.add_argument("--mca", default="llvm-mca-19", help="the llvm-mca to run")
    return parser.parse_args()


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---", *["---:"] * (len(header) - 1)], *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def compare(folder: Path, cpu: counts.Cpu, models: list[Path], *, recount: bool) -> list[float]:
    theirs = counts.count_xnnpack(cpu, models, recount=recount)
    ours = [counts.count_ours(folder, cpu, model) for model in models]
    results = list(zip(models, theirs, ours, strict=True))
    print_table(
        [f"{cpu.name}, millions", "XNNPACK", "edgeconv", "Ratio"],
        [[m.stem, f"{a / 1e6:#.4g}", f"{b / 1e6:#.4g}", f"{a / b:.2f}"] for m, a, b in results],
    )
    return [a / b for _, a, b in results]


def print_loops(found: list[loops.Loop]) -> None:
    header = ["Main loop", "Instructions", "Stack accesses", "Core", "Cycles", "Multiplies alone"]
    rows = [
        [x.kernel, str(x.instructions), str(x.stack_accesses), x.cpu]
        + [f"{cycles:.0f}" for cycles in (x.cycles, x.multiply_cycles)]
        for x in found
    ]
    print_table(header, rows)


def main() -> int:
    args = parse_arguments()
    suite = [args.corpus / "tflite" / f"{name}.tflite" for name in INTEGER_MODELS + FLOAT_MODELS]
    models = [path.resolve(strict=True) for path in args.files or suite]
    folder, passed = counts.build(), True
    for cpu in (cpu for cpu in counts.CPUS if cpu.name in args.cpus):
        ratios = compare(folder, cpu, models, recount=args.recount)
        if not args.files:
            mean = geometric_mean(ratios[: len(INTEGER_MODELS)])
            print(f"Geometric mean of the integer models: {mean:.2f}\n")
            passed &= mean >= LEAST_INTEGER_MEAN and min(ratios) >= LEAST_RATIO
    if not args.files:
        found = list(loops.analyse(args.mca, folder / "edgeconv-run"))
        print_loops(found)
        passed &= not any(loop.stack_accesses for loop in found)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
