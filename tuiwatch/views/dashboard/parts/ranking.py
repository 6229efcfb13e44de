"""The Compare screen's table: the columns of `compare`, sorted, and fitted to a width."""

from collections.abc import Mapping, Sequence

from tuiwatch.state import Run, State
from tuiwatch.state.comparison import Comparison
from tuiwatch.views import ranking
from tuiwatch.views.dashboard.charts.model import Look
from tuiwatch.views.dashboard.table import Column, Sorting, Table
from tuiwatch.views.dashboard.text import Line, cell, width_of

_LONGEST = {"run": 44, "runs": 44}
_LONGEST_OTHER = 22
_STATE_WIDTH = 14
_SAMPLED_ROWS = 100


class Ranking:
    """The rows are runs, or with `comparison.over` groups of runs."""

    def __init__(self, state: State, comparison: Comparison, now: float) -> None:
        self.comparison = comparison
        if comparison.over:
            columns = ranking.group_columns(state, comparison)
            self.members = [[result.run for result in group.results] for group in comparison.groups]
        else:
            columns = ranking.run_columns(state, comparison, now)
            self.members = [[result.run] for result in comparison.results]
        # A setting may have the name of another column.
        by_key = {
            f"config.{c.key}" if c.is_setting else c.key: c
            for c in columns
            if c.is_setting or c.key != "id"
        }
        self._columns = {
            key: c
            for key, c in by_key.items()
            if key == "rank" or any(v is not None for v in c.values)
        }
        self._widths = {key: _width(key, column) for key, column in self._columns.items()}
        keys, shown = list(self._columns), list(self._columns.values())
        optional = ranking.by_importance(shown, by_last=comparison.by_last)
        self._optional = [keys[at] for at in optional]

    @property
    def sort_keys(self) -> list[str]:
        return list(self._columns)

    def order(self, sorting: Sorting) -> list[int]:
        """The indexes into `members`, as the rows are to be listed."""
        return sorting.order_of(self._columns.get(sorting.key, self._columns["rank"]).values)

    def table(self, sorting: Sorting, width: int) -> Table:
        """The columns that tell least give way. The sorted column always shows."""
        rank, name, *middle, state = self._columns
        gap = 2 if width >= 100 else 1
        widths = self._widths | {rank: self._widths[rank] + 2}
        widths[name] = min(widths[name], max(width // 3, 12))
        for_state = max(_STATE_WIDTH, min(widths[state], width // 5))
        room = width - 1 - widths[rank] - widths[name] - 2 * gap - for_state
        kept = set()
        needed = [key for key in middle if key not in self._optional]
        for key in sorted([*needed, *self._optional], key=lambda key: key != sorting.key):
            if widths[key] + gap <= room:
                kept.add(key)
                room -= widths[key] + gap
        widths[state] = max(room + for_state, 1)
        shown = [rank, name, *(key for key in middle if key in kept), state]
        columns = [
            Column(
                self._heading(key), widths[key], key, self._columns[key].is_number and key != rank
            )
            for key in shown
        ]
        return Table(columns, sorting, gap)

    def row(self, table: Table, index: int, looks: Mapping[str, Look]) -> Line:
        runs: Sequence[Run] = self.members[index]
        look = looks.get(runs[0].id)
        cells: list[Line] = []
        for column in table.columns:
            source = self._columns[column.key]
            text = source.text_at(index)
            if column.key == "rank":
                marker = (f" {look.marker}", look.style) if look else ("", "plain")
                cells.append([cell(text, column.width - 2, "dim", right=True), marker])
            else:
                cells.append([(text, self._style(column.key, text))])
        return table.row(cells)

    def _heading(self, key: str) -> str:
        column = self._columns[key]
        if column.is_setting:
            return column.heading
        return "" if key == "rank" else column.heading.lower().replace("gpu", "GPU")

    def _style(self, key: str, text: str) -> str:
        if key == "state":
            has_trouble = any(word in text for word in ("failed", "diverged", "lost"))
            return "bad" if has_trouble else "good" if text == "done" else "dim"
        ranked_by = (
            "mean" if self.comparison.over else "last" if self.comparison.by_last else "best"
        )
        if key == ranked_by:
            return "bold"
        return "dim" if key in ("best_step", "duration_s", "gpu_hours") else "plain"


def _width(key: str, column: ranking.Column) -> int:
    rows = range(0, len(column.values), len(column.values) // _SAMPLED_ROWS + 1)
    heading = 3 if key == "rank" else width_of(column.heading) + 1  # Room for the sorting's arrow.
    widest = max(width_of(column.text_at(index)) for index in (*rows, len(column.values) - 1))
    return min(max(widest, heading), _LONGEST.get(key, _LONGEST_OTHER))
