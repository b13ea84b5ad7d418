"""Times runtimes in turns, so that whatever else the machine does falls on all alike."""

import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from benchmarks.speed.runtimes import Call

TURN_SECONDS = 0.03
FEWEST_CALLS = 3
#: Long enough for the last runtime's workers to stop spinning.
PAUSE_SECONDS = 0.02


class Timing(NamedTuple):
    median: float
    spread: float  # the interquartile range, over the median


def _turn(call: Call) -> list[float]:
    call()  # refills the caches and wakes the workers
    seconds: list[float] = []
    end = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or len(seconds) < FEWEST_CALLS:
        call()
        seconds.append(time.perf_counter() - start)
    return seconds


def alternate(calls: Mapping[str, Call], rounds: int, threads: int) -> dict[str, Timing]:
    """A turn counts once, by its median, so quiet turns with more calls weigh no more."""
    turns: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(PAUSE_SECONDS if threads > 1 else 0)
            turns[name].append(float(np.median(_turn(call))))
    quartiles = {name: np.percentile(seconds, [25, 50, 75]) for name, seconds in turns.items()}
    return {name: Timing(mid, (high - low) / mid) for name, (low, mid, high) in quartiles.items()}
