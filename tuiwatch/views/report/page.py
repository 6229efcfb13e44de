"""The page: one HTML file, without scripts, that loads nothing else."""

import shlex
import time
from collections.abc import Sequence
from importlib.resources import files

from tuiwatch.core.masking import mask_text
from tuiwatch.core.text import plural
from tuiwatch.state import Run, State
from tuiwatch.state.comparison import Comparison, Result
from tuiwatch.state.run_settings import is_file_key, is_incidental, setting_text
from tuiwatch.views import formatting, ranking
from tuiwatch.views.notices import shown_notices
from tuiwatch.views.ranking import Column
from tuiwatch.views.report.chart_sections import other_metrics_section, ranked_section
from tuiwatch.views.report.code_section import CompareCode, code_section
from tuiwatch.views.report.entries import entries_of
from tuiwatch.views.report.inline_svg import colour_rules
from tuiwatch.views.report.markup import (
    Markup,
    details,
    join,
    markup_column,
    remark,
    section,
    table,
    tag,
)

_HEAD = Markup(
    '<meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; """
    """style-src 'unsafe-inline'">"""
)
_SETTINGS_IN_RANKING = 3
_SETTINGS_PER_TABLE = 6
"""More columns than this do not fit on paper."""
_RUNS_SHOWN = 12


def page_text(
    state: State, comparison: Comparison, now: float, compare_code: CompareCode | None
) -> str:
    entries, columns = entries_of(state, comparison), ranking.run_columns(state, comparison, now)
    title = f"{plural(len(comparison.results), 'run')} by {comparison.metric}"
    made_at = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(now))
    body = tag(
        "main",
        tag("h1", title),
        tag("p", ranking.explanation(comparison), css="lead"),
        *map(remark, ranking.caveats(state, comparison)),
        _ranking(state, comparison, columns),
        ranked_section(comparison, entries),
        _settings(comparison, columns),
        code_section(state, comparison, compare_code) if compare_code else "",
        other_metrics_section(state, comparison, entries),
        _runs(state, comparison, columns[0].texts),
        tag("footer", f"Made by tuiwatch on {made_at}."),
    )
    rules = files("tuiwatch.views.report").joinpath("page.css").read_text("utf-8") + colour_rules()
    head = tag("head", _HEAD, tag("title", title), tag("style", Markup(rules)))
    return f'<!DOCTYPE html>\n<html lang="en">{head}{tag("body", body)}</html>\n'


def _ranking(state: State, comparison: Comparison, columns: Sequence[Column]) -> Markup:
    states = [_state_cell(state, comparison, result) for result in comparison.results]
    runs = [c for c in columns if c.is_setting or c.key not in ("id", "state")]
    by_run = table([*_telling(runs), markup_column("STATE", "state", states)])
    if not comparison.over:
        return tag("section", by_run)
    by_group = table(_telling(ranking.group_columns(state, comparison)))
    return tag("section", by_group, tag("h3", "Each run"), by_run)


def _telling(columns: Sequence[Column]) -> list[Column]:
    """The columns without the empty ones, and with only the first few settings."""
    settings = [c for c in columns if c.is_setting and not is_incidental(c.key)]
    return [
        column
        for column in columns
        if (not column.is_setting or column in settings[:_SETTINGS_IN_RANKING])
        and any(value not in (None, "") for value in column.values)
    ]


def _state_cell(state: State, comparison: Comparison, result: Result) -> Markup:
    text = ranking.state_text(state, comparison, result)
    if ranking.has_diverged(result) or result.run.failed or result.last is None:
        return tag("span", f"✕ {text}", css="bad")
    return tag("span", text, css="remark")


def _settings(comparison: Comparison, columns: Sequence[Column]) -> Markup:
    names = [c for c in columns if not c.is_setting and c.key in ("rank", "run")]
    differing = [column for column in columns if column.is_setting]
    parts = [
        table([*names, *differing[at : at + _SETTINGS_PER_TABLE]])
        for at in range(0, len(differing), _SETTINGS_PER_TABLE)
    ]
    if differing and all(column in _telling(columns) for column in differing):
        parts = [tag("p", f"Only those in the ranking: {', '.join(c.heading for c in differing)}.")]
    settings = comparison.results[0].run.settings
    shared = [
        join([tag("dt", key), tag("dd", setting_text(value, digits=15))])
        for key, value in settings.items()
        if key not in comparison.differing and not is_file_key(key)
    ]
    if not differing:
        parts.append(remark("None." if shared else "No settings are known for these runs."))
    if shared:
        parts.append(details(plural(len(shared), "shared setting"), tag("dl", *shared)))
    return section("Settings that differ", *parts)


def _runs(state: State, comparison: Comparison, ranks: Sequence[str]) -> Markup:
    runs = (result.run for result in comparison.results)
    articles = [_run(state, run, rank) for run, rank in zip(runs, ranks, strict=True)]
    rest = articles[_RUNS_SHOWN:]
    more = details(plural(len(rest), "more run"), *rest) if rest else ""
    return section("Runs", *articles[:_RUNS_SHOWN], more)


def _run(state: State, run: Run, rank: str) -> Markup:
    code, path = state.code_of(run), run.started.path if run.started else None
    facts = {
        "Command": tag("code", shlex.join(run.command)) if run.command else None,
        "Log": tag("code", path) if path and not run.has_job else None,
        "Commit": formatting.commit_text(code) if code else None,
        "Attempts": str(run.all_attempts) if run.all_attempts > 1 else None,
        "Tags": ", ".join(map(mask_text, run.tags)),
        "Note": mask_text(run.note or ""),
        "Notices": " ".join(mask_text(n.message) for n in shown_notices(run) if n.level != "debug"),
    }
    rows = (join([tag("dt", name), tag("dd", fact)]) for name, fact in facts.items() if fact)
    id = tag("small", f" {run.id}") if run.has_job else ""
    heading = tag("h3", tag("span", rank, css="rank"), state.label(run), id)
    return tag("article", heading, tag("dl", *rows))
