"""The table of runs."""

import math
from collections.abc import Collection, Sequence

from tuiwatch.state import Run, State
from tuiwatch.views import words
from tuiwatch.views.dashboard.text import Line, bar, cell, width_of


def run_table(
    state: State, runs: Sequence[Run], selected: Run | None, compared: Collection[str], width: int
) -> list[Line]:
    """A header, and a row for each run."""
    labels = [state.label(run) for run in runs]
    name_width = min(max([10, *map(width_of, labels)]), max(width - 66, 10), 48) + 1
    bar_width = 0 if width < 70 else min(7 + (width - 80) // 6, 20)
    placed = state.placements()
    header: Line = [
        cell(" RUN", name_width + 2, "dim"),
        cell("GPU", 4, "dim", right=True),
        cell("  PROGRESS", bar_width + 14, "dim"),
        cell("ETA", 7, "dim", right=True),
        cell("LOSS", 10, "dim", right=True),
        ("  STATE", "dim"),
    ]
    lines = [header]
    for run, label in zip(runs, labels, strict=True):
        text = "bold" if run is selected else "dim" if run.finished else "plain"
        (done, total), value = words.done_of(run), words.headline(state, run)
        share = done / total if done is not None and total else None
        doing, tone = words.activity(state, run)
        diverged = value is not None and not math.isfinite(value)
        lines.append(
            [
                ("▌" if run is selected else " ", "accent"),
                cell(_tail(label, name_width - 1), name_width, text),
                ("+" if run.id in compared else " ", "key"),
                cell(words.indexes(placed[run.id]), 4, text, right=True),
                ("  ", text),
                *bar(share, bar_width, "dim" if run.finished else "accent"),
                cell(words.progress(run), 12, text, right=True),
                cell(words.eta(run), 7, text, right=True),
                cell(words.value(value), 10, "bad" if diverged else text, right=True),
                (f"  {doing}", tone),
            ]
        )
    return lines


def _tail(label: str, width: int) -> str:
    """Paths differ at their ends."""
    return "…" + label[1 - width :] if "/" in label and len(label) > width else label
