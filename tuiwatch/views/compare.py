"""`tuiwatch compare`: a ranking as a table, Markdown, CSV or JSON."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from tuiwatch.core.text import one_line, plural
from tuiwatch.state import State
from tuiwatch.state.comparison import Comparison
from tuiwatch.state.run_settings import is_config_key, setting_text
from tuiwatch.views import ranking, status_json
from tuiwatch.views.ranking import Column, is_in_labels
from tuiwatch.views.tables import fitted_table, markdown_table, markdown_text, spreadsheet_text

MOST_SETTINGS = 8
"""How many columns of settings the table for a terminal has. The other formats have them all."""
_LONGEST_SETTING = 28


def sentences(state: State, comparison: Comparison) -> list[str]:
    return [ranking.explanation(comparison), *ranking.caveats(state, comparison)]


def as_text(state: State, comparison: Comparison, now: float, width: int | None = None) -> str:
    """`width` is the terminal's, if the text goes to one."""
    lines = list(map(one_line, sentences(state, comparison)))
    tables = [ranking.group_columns(state, comparison)] if comparison.over else []
    for columns in (*tables, ranking.run_columns(state, comparison, now)):
        lines += ["", *_text_table(columns, width, by_last=comparison.by_last)]
    return "\n".join(lines)


def _text_table(columns: Sequence[Column], width: int | None, *, by_last: bool) -> list[str]:
    """The columns for a terminal, without the settings that each run's label already shows."""
    labels = next((column.values for column in columns if column.key == "run"), None)
    settings = [c for c in columns if c.is_setting and not (labels and is_in_labels(labels, c))]
    shown = [c for c in columns if not c.is_setting or c in settings[:MOST_SETTINGS]]
    cells = [[c.heading, *(map(_shortened, c.texts) if c.is_setting else c.texts)] for c in shown]
    lines, too_wide = fitted_table(
        list(zip(*cells, strict=True)),
        width,
        optional=ranking.by_importance(shown, by_last=by_last)[::-1],
        right=_number_columns(shown),
    )
    left_out = [c.heading for c in (*(shown[at] for at in too_wide), *settings[MOST_SETTINGS:])]
    if left_out:
        count = plural(len(left_out), "more column" if too_wide else "more setting")
        more = f"{count}: {_shortened(', '.join(left_out), 200)}"
        lines += ["", one_line(f"`--format md` also shows {more}.")]
    return lines


def as_markdown(state: State, comparison: Comparison, now: float) -> str:
    tables = [ranking.group_columns(state, comparison)] if comparison.over else []
    lines = [markdown_text(" ".join(sentences(state, comparison)))]
    for columns in (*tables, ranking.run_columns(state, comparison, now)):
        rows = list(zip(*([column.heading, *column.texts] for column in columns), strict=True))
        lines += ["", *markdown_table(rows, right=_number_columns(columns))]
    return "\n".join(lines)


def as_csv(state: State, comparison: Comparison, now: float) -> str:
    """The groups if there are any, and else the runs. Numbers are not rounded."""
    if comparison.over:
        columns = ranking.group_columns(state, comparison)
    else:
        columns = ranking.run_columns(state, comparison, now)
    own_keys = {column.key for column in columns if not column.is_setting}
    heading = [f"config.{c.key}" if c.is_setting and c.key in own_keys else c.key for c in columns]
    text = io.StringIO()
    rows = [heading, *zip(*(column.values for column in columns), strict=True)]
    csv.writer(text, lineterminator="\n").writerows([_csv_cell(v) for v in row] for row in rows)
    return text.getvalue().removesuffix("\n")


def as_json(state: State, comparison: Comparison, now: float) -> str:
    results = comparison.results
    document: dict[str, Any] = {
        "metric": comparison.metric,
        "direction": comparison.direction,
        "differing": list(filter(is_config_key, comparison.differing)),
        "runs": status_json.run_records(state, [result.run for result in results]),
        "results": [
            {
                "run": result.run.id,
                "metric": result.series and result.series.name,
                "best": result.best and result.best.value,
                "best_step": result.best and result.best.step,
                "last": result.last,
                "duration_s": result.run.duration_s(now),
            }
            for result in results
        ],
    }
    if comparison.over:
        document["groups"] = [
            {
                "config": group.config,
                "runs": [result.run.id for result in group.results],
                "mean": group.mean,
                "std": group.std,
                "count": group.count,
            }
            for group in comparison.groups
        ]
    return status_json.json_text(document)


def _number_columns(columns: Sequence[Column]) -> set[int]:
    return {at for at, column in enumerate(columns) if column.is_number}


def _shortened(text: str, longest: int = _LONGEST_SETTING) -> str:
    """Paths and model names differ at their ends, so the middle gives way."""
    return (
        text if len(text) <= longest else f"{text[: longest // 3]}…{text[-2 * longest // 3 + 1 :]}"
    )


def _csv_cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    return spreadsheet_text(value if isinstance(value, str) else setting_text(value, digits=17))
