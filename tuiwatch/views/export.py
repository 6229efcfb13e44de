"""`tuiwatch export`: every point, a row for each."""

import csv
import json
import math
from collections.abc import Iterable, Iterator
from typing import TextIO

from tuiwatch.core.codec import json_safe
from tuiwatch.core.text import one_line
from tuiwatch.state import Run, State

COLUMNS = ("run", "name", "step", "time", "value")

Point = tuple[str, str, int | None, float | None, float]


def write_csv(state: State, runs: Iterable[Run], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(COLUMNS)
    for run in runs:
        label = _as_text(state.label(run))
        for name in run.series:
            writer.writerows(_points(run, name, label, _as_text(name)))


def write_jsonl(state: State, runs: Iterable[Run], stream: TextIO) -> None:
    for run in runs:
        for name in run.series:
            for point in _points(run, name, state.label(run), name):
                row = dict(zip(COLUMNS, point, strict=True)) | {"value": json_safe(point[-1])}
                stream.write(json.dumps(row) + "\n")


def _points(run: Run, name: str, label: str, shown_name: str) -> Iterator[Point]:
    series = run.series[name]
    for step, time, value in zip(series.steps, series.times, series.values, strict=True):
        known_step = None if math.isnan(step) else int(step)
        yield label, shown_name, known_step, None if math.isnan(time) else time, value


def _as_text(name: str) -> str:
    """So that a spreadsheet does not run it as a formula."""
    name = one_line(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
