"""A record is one line's values, counter and epoch, picked from its numbers by its shape."""

import re
from datetime import datetime

from tuiwatch.readers.console.shapes import Count, Shape

_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d{1,6})?(?:Z|[-+]\d\d:\d\d)?")
_MAX_DIGITS = 18


class Record:
    __slots__ = ("count", "epoch", "epochs", "numbers", "shape", "size", "time", "values")

    def __init__(self, shape: Shape, numbers: list[str], time: float | None) -> None:
        self.shape, self.numbers, self.time = shape, numbers, time
        try:
            self.values = {name: float(numbers[slot]) for name, slot in shape.slots.items()}
        except ValueError:
            self.values = {n: float(numbers[i].replace(",", "")) for n, i in shape.slots.items()}
        self.count: int | None = None
        self.size: int | None = None
        self.epoch: int | float | None = None
        self.epochs: int | None = None
        if shape.counter:
            self.count, self.size = self._counted(shape.counter)
        if shape.epoch:
            self.epoch, self.epochs = self._counted(shape.epoch)
            text = numbers[shape.epoch.slot]
            if self.epoch is None and text.replace(".", "", 1).isdigit() and len(text) < 30:
                self.epoch = float(text)

    def _counted(self, count: Count) -> tuple[int | None, int | None]:
        number = parse_whole_number(self.numbers[count.slot])
        if count.total_slot is None or number is None:
            return number, None
        total = parse_whole_number(self.numbers[count.total_slot])
        return (None, None) if total is None else (number, total if total >= number else None)


def parse_whole_number(text: str) -> int | None:
    if not text.isdigit():
        text = text.replace(",", "")
    return int(text) if text.isdigit() and len(text) <= _MAX_DIGITS else None


def printed_time(line: str) -> float | None:
    """The time in a log prefix, which is local unless it says otherwise."""
    stamp = _STAMP.search(line, 0, 120)
    try:
        return datetime.fromisoformat(stamp[0]).timestamp() if stamp else None
    except (ValueError, OverflowError, OSError):
        return None
