"""The table of runs."""

import math
from collections.abc import Collection, Sequence

from tuiwatch.state import Run, State
from tuiwatch.state.headline import headline
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.text import Line, bar, cell, width_of


def run_table(
    state: State, runs: Sequence[Run], selected: Run | None, compared: Collection[str], width: int
) -> list[Line]:
    """A header, and a row for each run."""
    labels = [state.label(run) for run in runs]
    headlines = [headline(state, run) for run in runs]
    longest_metric = max((width_of(found.name) for found in headlines if found), default=0)
    metric_width = min(max(longest_metric, 4), max(width // 6, 10), 32)
    value_width = 1 + max(
        [6, *(len(formatting.value(found.value)) for found in headlines if found)]
    )
    name_width = min(max([10, *map(width_of, labels)]), max(width - 66 - metric_width, 12), 48) + 1
    bar_width = 0 if width < 96 else min(5 + (width - 96) // 6, 20)
    placed = state.placements()
    header: Line = [
        cell(" RUN", name_width + 2, "dim"),
        cell("GPU", 4, "dim", right=True),
        cell("  PROGRESS", bar_width + 14, "dim"),
        cell("ETA", 7, "dim", right=True),
        cell("  HEADLINE", metric_width + value_width + 2, "dim"),
        ("  STATE", "dim"),
    ]
    lines = [header]
    for run, label, leading in zip(runs, labels, headlines, strict=True):
        text = "bold" if run is selected else "dim" if run.finished else "plain"
        (done, total), value = formatting.done_and_total(run), leading.value if leading else None
        share = done / total if done is not None and total else None
        doing, tone = formatting.activity(state, run)
        diverged = value is not None and not math.isfinite(value)
        lines.append(
            [
                ("▌" if run is selected else " ", "accent"),
                cell(_tail(label, name_width - 1), name_width, text),
                ("+" if run.id in compared else " ", "key"),
                cell(formatting.indexes(placed[run.id]), 4, text, right=True),
                ("  ", text),
                *bar(share, bar_width, "dim" if run.finished else "accent"),
                cell(formatting.progress(run), 12, text, right=True),
                cell(formatting.eta(run), 7, text, right=True),
                ("  ", text),
                cell(_tail(leading.name if leading else "", metric_width), metric_width, "dim"),
                cell(formatting.value(value), value_width, "bad" if diverged else text, right=True),
                (f"  {doing}", tone),
            ]
        )
    return lines


def _tail(label: str, width: int) -> str:
    """Paths differ at their ends."""
    return "…" + label[1 - width :] if "/" in label and len(label) > width else label
