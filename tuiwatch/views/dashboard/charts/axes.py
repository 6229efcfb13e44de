"""Axes with round ticks. Their ends are round too, so they hold still and grow in jumps."""

import functools
import math
from dataclasses import dataclass

from tuiwatch.core.units import format_duration
from tuiwatch.state.run_settings import exponent_text

LABEL_WIDTH = 6

_SMALLEST, _LARGEST = 1e-300, 1e300
_MOST_ROWS_APART = 12
_ROWS_FOR_INNER_TICKS = 9
"""With fewer, ticks on whole rows would leave too much of the height unused."""
_GRAINS = 20
"""The y axis grows in jumps of its range over this, or a little more."""
_DURATIONS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


@dataclass(frozen=True, slots=True)
class Axis:
    """On a log scale, `low`, `high` and the ticks' places are logarithms."""

    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def round_above(value: float, multiples: tuple[float, ...] = (1, 2, 5, 10)) -> float:
    power = 10.0 ** math.floor(math.log10(value))
    return next(m * power for m in (*multiples, 20) if m * power >= value * (1 - 1e-9))


def linear(low: float, high: float, rows: int) -> Axis:
    """With its ticks a whole number of rows apart, and as little room to spare as that allows."""
    low, high = max(min(low, _LARGEST), -_LARGEST), max(min(high, _LARGEST), -_LARGEST)
    if high - low <= max(abs(high) * 1e-9, 1e-300):
        margin = abs(high) / 2 if abs(high) > 1e-300 else 1.0
        low, high = low - margin if low else 0.0, high + margin
    grain = round_above((high - low) / _GRAINS)
    low, high = math.floor(low / grain + 1e-9) * grain, math.ceil(high / grain - 1e-9) * grain
    return _with_ticks_on_rows(low, high, grain, rows)


@functools.lru_cache(maxsize=64)
def _with_ticks_on_rows(low: float, high: float, grain: float, rows: int) -> Axis:
    """The ends are multiples of `grain`, so a growing curve keeps asking for the same axis."""
    only_ends = Axis(low, high, tuple((end, label(end, grain)) for end in (low, high)))
    if rows < _ROWS_FOR_INNER_TICKS:
        return only_ends
    gaps = rows - 1
    least = min(max(gaps // 7, 2), _MOST_ROWS_APART // 3)
    most = min(gaps // 3 + 1, _MOST_ROWS_APART)
    fits = []
    for step in {round_above(grain * 2.0**power) for power in range(-2, 8)}:
        for apart in range(math.floor(gaps * step / (high - low) + 1e-9), least - 1, -1):
            row = step / apart
            bottom = math.floor(low / row + 1e-9) * row
            if bottom + gaps * row >= high - 1e-9 * row:
                ticks = _ticks(bottom, bottom + gaps * row, step)
                is_sparse = apart > most or len(ticks) < 3
                fits.append((is_sparse, round(row / grain, 6), step, bottom, row, ticks))
                break
    if not fits or len(min(fits)[-1]) < 2:
        return only_ends
    *_, bottom, row, ticks = min(fits)
    return Axis(bottom, bottom + gaps * row, ticks)


def gauge(ceiling: float, rows: int) -> Axis:
    """From 0 to `ceiling`, in quarters or halves if there is room and they are whole numbers."""
    parts = next((n for n in (4, 2) if rows > 3 * n and round(ceiling) % n == 0), 1)
    places = (ceiling * part / parts for part in range(parts + 1))
    return Axis(0, ceiling, tuple((place, f"{place:.0f}") for place in places))


def logarithmic(low: float, high: float, most_ticks: int) -> Axis:
    """`low` and `high` are above 0."""
    low, high = (min(max(end, _SMALLEST), _LARGEST) for end in (low, high))
    last = math.ceil(math.log10(high))
    first = min(math.floor(math.log10(low)), last - 1)
    for multiples in (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,):
        marks = [m * 10.0**power for power in range(first, last + 1) for m in multiples]
        start = max((i for i, mark in enumerate(marks) if mark <= low), default=0)
        end = min((i for i, mark in enumerate(marks) if mark >= high), default=len(marks) - 1)
        marks = marks[min(start, end - 1) : end + 1] if end else marks[:2]
        if len(marks) <= most_ticks:
            break
    every = math.ceil(len(marks) / most_ticks)
    ticks = tuple((math.log10(mark), label(mark, mark)) for mark in marks[::every])
    return Axis(math.log10(marks[0]), math.log10(marks[-1]), ticks)


def horizontal(
    low: float, high: float, most_ticks: int, *, seconds: bool, whole: bool = True
) -> Axis:
    """From `low` to `high`, or a little further if a float could not tell those apart."""
    low, high = (min(max(end, -_LARGEST), _LARGEST) for end in (low, high))
    high = max(high, low + max(abs(low) * 1e-12, 1e-3))
    least = max((high - low) / max(most_ticks - 1, 1), 1 if whole else 1e-9)
    if not seconds:
        return Axis(low, high, _ticks(low, high, round_above(least)))
    step = next((s for s in _DURATIONS_S if s >= least), round_above(least / 86400) * 86400)
    places = [place for place, _ in _ticks(low, high, step)]
    return Axis(low, high, tuple((place, duration(place)) for place in places))


def duration(seconds: float) -> str:
    text = format_duration(abs(seconds))
    text = text.removesuffix("00s").removesuffix("00m") if abs(seconds) >= 60 else text
    return f"-{text}" if seconds < 0 else text


def _ticks(low: float, high: float, step: float) -> tuple[tuple[float, str], ...]:
    counts = range(math.ceil(low / step - 1e-6), math.floor(high / step + 1e-6) + 1)
    return tuple((count * step, label(count * step, step)) for count in counts)


def label(value: float, step: float) -> str:
    if value == 0:
        return "0"
    digits = min(max(math.floor(math.log10(abs(value) / step)) + 3, 3), 12)
    if not 1e-3 <= abs(value) < 1e12:
        return exponent_text(value, digits)
    for scale, unit in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= scale and step >= scale / 10:
            return f"{value / scale:.{digits}g}{unit}"
    return f"{float(f'{value:.{digits}g}'):.12g}"
