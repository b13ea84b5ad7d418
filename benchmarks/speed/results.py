"""What is measured for one model."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.speed.cases import Case
from benchmarks.speed.footprint import Footprint
from benchmarks.speed.timing import Timing

PEERS = ["XNNPACK", "OpenVINO", "onnxruntime"]


@dataclass
class Result:
    case: Case
    macs: int
    arena_bytes: int
    live_bytes: int
    timings: dict[int, dict[str, Timing]] = field(default_factory=dict)  # by threads and runtime
    footprints: dict[str, Footprint] = field(default_factory=dict)

    def speedup(self, peer: str, threads: int) -> float | None:
        """The peer's time over ours, unless the peer did not run."""
        timings = self.timings[threads]
        return timings[peer].median / timings["edgeconv"].median if peer in timings else None


def mean_speedup(results: Sequence[Result], peer: str, threads: int) -> float | None:
    speedups = [speedup for result in results if (speedup := result.speedup(peer, threads))]
    return statistics.geometric_mean(speedups) if speedups else None
