"""The geometry of a bar plot with one bar for each layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH, HEIGHT = 900, 220


class Bar(NamedTuple):
    name: str
    value: float  # Infinities and NaN reach the plot's edge.
    flagged: bool = False


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    bar: Bar


@dataclass(frozen=True)
class Plot:
    title: str
    unit: str
    bars: Sequence[Bar]
    note: str = ""
    limit: float | None = None  # Drawn as a dashed line.

    def ticks(self) -> list[float]:
        """Round values that span zero, the limit and every finite bar."""
        values = [0.0, self.limit or 0.0, *(b.value for b in self.bars if math.isfinite(b.value))]
        low, high = min(values), max(values)
        if high - low < 1e-300:
            high = low + 1
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * m for m in (1, 2, 5, 10) if (high - low) / (power * m) <= 6)
        return [i * step for i in range(math.floor(low / step), math.ceil(high / step) + 1)]

    def lines(self) -> list[tuple[float, float]]:
        """Each tick with its height."""
        ticks = self.ticks()
        return [(tick, _height(tick, ticks)) for tick in ticks]

    def limit_height(self) -> float | None:
        return None if self.limit is None else _height(self.limit, self.ticks())

    def rectangles(self) -> list[Rectangle]:
        ticks, pitch = self.ticks(), min(WIDTH / max(len(self.bars), 1), 48)
        zero = _height(0, ticks)
        tops = [_height(bar.value, ticks) for bar in self.bars]
        return [
            Rectangle(i * pitch, min(top, zero), pitch * 0.85, max(abs(top - zero), 1), bar)
            for i, (bar, top) in enumerate(zip(self.bars, tops, strict=True))
        ]


def _height(value: float, ticks: Sequence[float]) -> float:
    share = 1 if math.isnan(value) else (value - ticks[0]) / (ticks[-1] - ticks[0])
    return HEIGHT * (1 - min(max(share, 0), 1))
