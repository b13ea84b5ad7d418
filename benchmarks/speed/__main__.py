"""Time edgeconv, LiteRT with XNNPACK, OpenVINO and onnxruntime, and print Markdown tables.

EDGECONV_ISA caps our instruction set, and only ours.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import cases, chart, footprint, machine, runtimes, tables, timing
from benchmarks.speed.results import Result
from edgeconv.interpreter._session import Session


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    suites = [*cases.SUITES, "converted"]
    parser.add_argument("files", nargs="*", type=Path, help=".tflite files, in place of the suites")
    parser.add_argument(
        "--corpus", type=Path, default=os.environ.get("EDGECONV_CORPUS", "../shared/corpus")
    )
    parser.add_argument("--suites", nargs="+", choices=suites, default=suites)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15, help="turns for each runtime")
    parser.add_argument("--loads", type=int, default=3, help="new processes for each runtime")
    parser.add_argument("--chart", type=Path, help="draw the integer and float suites here")
    return parser.parse_args()


def list_cases(args: argparse.Namespace, folder: Path) -> Iterator[cases.Case]:
    yield from (cases.tflite_case(path, "given", "") for path in args.files)
    for suite in [] if args.files else args.suites:
        if suite == "converted":
            yield from cases.converted_cases(args.corpus, folder)
        else:
            yield from cases.suite_cases(args.corpus, suite)


def load_all(case: cases.Case, feeds: runtimes.Feeds, threads: int) -> dict[str, runtimes.Call]:
    calls = {}
    for runtime, path in case.files.items():
        try:
            call = runtimes.load(runtime, path, feeds, threads)
            call()
            calls[runtime] = call
        except RuntimeError as error:
            if runtime == "edgeconv":
                raise
            print(f"{runtime} did not run {case.name}: {str(error)[:200]!r}", file=sys.stderr)
    return calls


def measure(case: cases.Case, args: argparse.Namespace) -> Result:
    path = case.files["edgeconv"]
    session = Session(path.read_bytes())
    session.allocate()
    macs = sum(step.macs for step in session.plan())
    result = Result(case, macs, session.arena_bytes(), footprint.peak_live_bytes(path))
    feeds = cases.seeded_feeds(path)
    for threads in args.threads:
        result.timings[threads] = timing.alternate(
            load_all(case, feeds, threads), args.rounds, threads
        )
    for runtime in result.timings[args.threads[0]] if args.loads else []:
        result.footprints[runtime] = footprint.measure(
            runtime, case.files[runtime], feeds, args.loads
        )
    return result


def report(results: list[Result], args: argparse.Namespace, isa: str) -> None:
    cpu, limits = f"{machine.cpu_name()}, {isa} kernels", machine.core_limits(isa)
    print(
        cpu, *(f"{kind} limit {rate / 1e9:.0f} GMAC/s" for kind, rate in limits.items()), sep="; "
    )
    for suite in dict.fromkeys(result.case.suite for result in results):
        for threads in args.threads:
            print(f"\n### {suite.capitalize()} models, {threads} thread{'s' * (threads > 1)}\n")
            print(
                tables.speed_table([r for r in results if r.case.suite == suite], threads, limits),
                end="",
            )
    print("\n### Load time and memory\n")
    print(tables.footprint_table(results), end="")
    if args.chart and 1 in args.threads:
        chart.draw([r for r in results if r.case.suite != "converted"], cpu, args.chart)


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        results = [measure(case, args) for case in list_cases(args, Path(folder))]
        isa = Session(results[0].case.files["edgeconv"].read_bytes()).isa
    report(results, args, isa)


if __name__ == "__main__":
    main()
