"""The rows of a legend: runs, or the groups of `--over`, by rank."""

from dataclasses import dataclass

from tuiwatch.core.text import one_line
from tuiwatch.state import State
from tuiwatch.state.comparison import Comparison, Group, Result
from tuiwatch.views import formatting, ranking
from tuiwatch.views.activity import activity
from tuiwatch.views.report.styles import FAINT, Style, style_at

_STATES_WORTH_A_WORD = ("queued", "running", "cancelled", "lost")


@dataclass(frozen=True, slots=True)
class Entry:
    rank: str
    label: str
    remark: str
    """What a reader must know to trust the score, such as `diverged` or `n=3`. May be empty."""
    score: float | None
    std: float | None
    results: list[Result]
    style: Style

    @property
    def is_faint(self) -> bool:
        return self.style is FAINT

    @property
    def text(self) -> str:
        return f"{self.label} ({self.remark})" if self.remark else self.label

    @property
    def score_text(self) -> str:
        spread = "" if self.std is None else f" ± {formatting.value(self.std)}"
        return formatting.value(self.score) + spread


def entries_of(state: State, comparison: Comparison) -> list[Entry]:
    if groups := comparison.groups:
        ranks = ranking.rank_column([group.mean for group in groups]).texts
        return [
            Entry(
                rank=ranks[place],
                label=plain(ranking.group_label(state, group)),
                remark=_group_remark(group),
                score=group.mean,
                std=group.std,
                results=group.results,
                style=style_at(place, len(groups)),
            )
            for place, group in enumerate(groups)
        ]
    ranks = ranking.rank_column([result.score for result in comparison.results]).texts
    return [
        Entry(
            rank=ranks[place],
            label=plain(state.label(result.run)),
            remark=_run_remark(state, comparison, result),
            score=result.score,
            std=None,
            results=[result],
            style=style_at(place, len(comparison.results)),
        )
        for place, result in enumerate(comparison.results)
    ]


def plain(text: str) -> str:
    """Users' text on one line, and without the two characters that XML forbids besides."""
    return one_line(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def _run_remark(state: State, comparison: Comparison, result: Result) -> str:
    lacks = f"no {plain(comparison.metric)}" if result.last is None else ""
    return ", ".join(filter(None, [_state_word(state, result), lacks]))


def _state_word(state: State, result: Result) -> str:
    run = result.run
    if ranking.has_diverged(result):
        return "diverged"
    if run.failed:
        return "failed"
    if activity(state, run)[0] == "pruned":
        return "pruned"
    return run.status if run.status in _STATES_WORTH_A_WORD else ""


def _group_remark(group: Group) -> str:
    total = len(group.results)
    diverged = sum(map(ranking.has_diverged, group.results))
    failed = sum(r.run.failed and not ranking.has_diverged(r) for r in group.results)
    parts = [f"n={total}" if group.count == total else f"n={group.count} of {total}"]
    parts += [f"{n} {what}" for n, what in ((diverged, "diverged"), (failed, "failed")) if n]
    return ", ".join(parts)
