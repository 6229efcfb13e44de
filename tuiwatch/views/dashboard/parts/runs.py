"""The overview's table of runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tuiwatch.state import Run, State
from tuiwatch.state.headline import Headline, headline
from tuiwatch.state.outline import outline_of
from tuiwatch.views import formatting
from tuiwatch.views.activity import activity
from tuiwatch.views.dashboard.charts.model import Look
from tuiwatch.views.dashboard.table import Column, Sorting, Table
from tuiwatch.views.dashboard.text import Line, bar, cell, sparkline, width_of

_LONGEST_LABEL = 44
_ETA_WIDTH = 6
_LEAST_STATE_WIDTH, _FULL_STATE_WIDTH = 18, 24
"""The state column gets the least width before the labels grow, and the full one before extras."""
_TROUBLE_WIDTH = 32
"""Enough for `stalled: stuck at train.py:120`, whose end is what matters."""

Placements = Mapping[str, dict[str, int | None]]
"""As from `State.placements`."""


def hosts_as_runs_see_them(state: State) -> object:
    """What the runs' order and placements take from the hosts. Readings are no part of it."""
    return [
        (
            host.name,
            host.unreachable,
            [(d.id, d.index, [p.run for p in d.processes]) for d in host.devices],
        )
        for host in state.hosts.values()
    ]


def _share_done(state: State, run: Run) -> float | None:
    done, total = formatting.done_and_total(run)
    return done / total if done is not None and total else None


def _headline_key(state: State, run: Run) -> tuple[str, float] | None:
    found = headline(state, run)
    if found is None or found.value is None or not math.isfinite(found.value):
        return None
    return found.name, found.value


SORT_KEYS: dict[str, Callable[[State, Run], Any]] = {
    "name": lambda state, run: state.label(run).casefold(),
    "progress": _share_done,
    "ETA": lambda state, run: run.eta_s,
    "headline": _headline_key,
    "started": lambda state, run: run.started_at,
    "state": lambda state, run: activity(state, run)[0],
}


def sorted_runs(state: State, runs: Sequence[Run], sorting: Sorting) -> list[Run]:
    runs = formatting.in_order(runs)
    if not sorting.key:
        return runs[::-1] if sorting.descending else runs
    return sorting.sorted(runs, lambda run: SORT_KEYS[sorting.key](state, run))


class RunTable:
    """The columns fit `sample`, the runs that are in view."""

    def __init__(
        self,
        state: State,
        sample: Sequence[Run],
        placed: Placements,
        sorting: Sorting,
        width: int,
        now: float,
    ) -> None:
        self._state, self._now = state, now
        self._placed = placed
        found = [each for run in sample if (each := headline(state, run))]
        gap = 2 if width >= 100 else 1
        self._value_width = max([6, *(len(formatting.value(each.value)) for each in found)])
        self._metric_width = min(
            max([4, *(width_of(each.name) for each in found)]), max(width // 8, 10)
        )
        self._count_width = max([8, *(len(formatting.progress(run)) for run in sample)])
        gpu_width = max(
            [3, *(len(formatting.devices_of(run, self._placed[run.id])) for run in sample)]
        )
        headline_width = self._metric_width + 1 + self._value_width
        fixed = 3 + gpu_width + self._count_width + _ETA_WIDTH + headline_width + 5 * gap
        room = width - fixed - _LEAST_STATE_WIDTH
        longest = max([12, *(width_of(state.label(run)) for run in sample)])
        label_width = max(min(longest, _LONGEST_LABEL, room), 8)
        wanted = max((_state_width(state, run, width) for run in sample), default=0)
        state_width = max(min(wanted, width - fixed - label_width), _LEAST_STATE_WIDTH)
        room = width - fixed - label_width - state_width
        self._spark_width, room = _spend(room, 7, 13 if room > 50 else 7)
        self._bar_width, room = _spend(room, 7, min(max(room // 3, 7), 21))
        started_width, room = _spend(room, 8 + gap, 8 + gap)
        columns = [
            Column("", 2 + label_width, "name"),
            Column("GPU", gpu_width, right=True),
            Column("progress", self._bar_width + self._count_width, "progress"),
            Column("ETA", _ETA_WIDTH, "ETA", right=True),
            Column("headline", headline_width + self._spark_width, "headline"),
            *([Column("started", 8, "started")] if started_width else []),
            Column("state", max(state_width + room, 1), "state"),
        ]
        self.table = Table(columns, sorting, gap)

    def row(self, run: Run, looks: Mapping[str, Look], *, is_selected: bool) -> Line:
        state, columns = self._state, self.table.columns
        text = "bold" if is_selected else "dim" if run.finished else "plain"
        look = looks.get(run.id)
        progress = bar(
            _share_done(state, run),
            max(self._bar_width - 1, 0),
            "dim" if run.finished else "accent",
        )
        cells: dict[str, Line] = {
            "": [
                (f"{look.marker} ", look.style) if look else ("  ", text),
                (_shortened(state.label(run), columns[0].width - 2), text),
            ],
            "GPU": [(formatting.devices_of(run, self._placed[run.id]), text)],
            "progress": [
                *progress,
                cell(
                    formatting.progress(run),
                    self._count_width + min(self._bar_width, 1),
                    text,
                    right=True,
                ),
            ],
            "ETA": [(formatting.eta(run), text)],
            "headline": self._headline(run, headline(state, run), text),
            "started": [(formatting.age(run.started_at, self._now), "dim")],
            "state": [activity(state, run)],
        }
        return self.table.row([cells[column.heading] for column in columns])

    def _headline(self, run: Run, found: Headline | None, text: str) -> Line:
        if found is None:
            return [(formatting.UNKNOWN, "dim")]
        is_finite = found.value is None or math.isfinite(found.value)
        line = [
            cell(_shortened(found.name, self._metric_width), self._metric_width + 1, "dim"),
            cell(
                formatting.value(found.value),
                self._value_width,
                text if is_finite else "bad",
                right=True,
            ),
        ]
        series = run.series.get(found.name)
        if self._spark_width and series and series.count > 1:
            shape = outline_of(series)
            shape = shape[::-2][::-1] if len(shape) >= self._spark_width else shape
            finite = [value for value in shape if math.isfinite(value)] or [0.0]
            line.append(
                (
                    f" {sparkline(shape, min(finite), max(finite))}",
                    "dim" if run.finished else "accent",
                )
            )
        return line


def _state_width(state: State, run: Run, width: int) -> int:
    text, _ = activity(state, run)
    return min(width_of(text), _TROUBLE_WIDTH if run.alerts and width >= 100 else _FULL_STATE_WIDTH)


def _spend(room: int, least: int, wanted: int) -> tuple[int, int]:
    """The width that an optional column gets, and the room that is then left."""
    width = min(wanted, room) if room >= least else 0
    return width, room - width


def _shortened(label: str, width: int) -> str:
    """Paths and settings differ at their ends, so the start gives way."""
    if width_of(label) <= width or not ("/" in label or "=" in label):
        return label
    end = label[1 - width :]
    while end and width_of(end) >= width:
        end = end[1:]
    return f"…{end}"
