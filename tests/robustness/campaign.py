"""Fuzz the runtime, starting from the models that the tests build.

python -m tests.robustness.campaign SEEDS --minutes 30    # what `make fuzz` runs
python -m tests.robustness.campaign SEEDS --runs 10000    # a slice with a fixed random seed

Both fuzzers run at once, and keep what they learn in build/fuzz. A failing input is saved there
too; `build/address/fuzz-bytes FILE` replays it.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from tests.support.builds import ROOT, guarded, output_of, sanitized

FOLDER = ROOT / "build" / "fuzz"
TARGETS = ("fuzz-bytes", "fuzz-fields")
LIMITS = ("-max_len=32768", "-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=16")


def start(target, seeds, options):
    corpus = FOLDER / target
    corpus.mkdir(parents=True, exist_ok=True)
    command = [*sanitized("address", target), *LIMITS, *options, corpus, seeds]
    with open(FOLDER / f"{target}.log", "w") as log:
        return subprocess.Popen(command, stdout=log, stderr=log, cwd=FOLDER)


def passes(target, process):
    status, log = process.wait(), (FOLDER / f"{target}.log").read_text(errors="replace")
    if status:
        report = [line for line in log.splitlines() if not re.match(r"#\d|\tNEW_FUNC|ran ", line)]
        print(f"{target} failed:", *report[-100:], sep="\n")
        return False
    table = (ROOT / "docs" / "operators.md").read_text()
    operators = set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE))
    missed = operators - set(re.findall(r"^ran (\w+)", log, re.MULTILINE))
    runs, edges = re.findall(r"^#(\d+)\s+DONE\s+cov: (\d+)", log, re.MULTILINE)[-1]
    print(f"{target}: no finding in {runs} runs, which covered {edges} edges", end="; ")
    print(f"never ran: {sorted(missed)}" if missed else f"all {len(operators)} operators ran")
    return not missed


def replay_against_guard_pages():
    """The fuzzers run on this CPU only. What they have learnt serves the ARM builds too."""
    files = sorted((FOLDER / "fuzz-fields").iterdir())
    for preset in ("host", "aarch64", "armv7"):
        batches = (files[i : i + 500] for i in range(0, len(files), 500))
        count = sum(int(output_of(*guarded(preset), *batch)) for batch in batches)
        print(f"{preset}: {count} of {len(files)} models ran, and none touched a guard page")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", type=Path, help="what a pytest run left in $EDGECONV_SEEDS")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--minutes", type=int)
    length.add_argument("--runs", type=int, help="how many inputs to try after the seeds")
    arguments = parser.parse_args()
    seeds = arguments.seeds.resolve(strict=True)
    if arguments.minutes:
        options = [f"-max_total_time={60 * arguments.minutes}"]
    else:
        options = ["-seed=1", f"-runs={len([*seeds.iterdir()]) + arguments.runs}"]
    processes = {target: start(target, seeds, options) for target in TARGETS}
    results = [passes(target, process) for target, process in processes.items()]
    if arguments.minutes and all(results):
        replay_against_guard_pages()
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
