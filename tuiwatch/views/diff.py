"""What differed between two runs, as lines of text."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from tuiwatch.core.code_changes import CodeChanges, FileChange
from tuiwatch.core.text import one_line, plural
from tuiwatch.core.units import UNKNOWN, format_duration
from tuiwatch.state import Run, State
from tuiwatch.state.comparison import result_of, same_metric
from tuiwatch.state.direction import direction_of
from tuiwatch.state.headline import headline, objective
from tuiwatch.state.run_settings import differing, is_config_key, setting_text
from tuiwatch.views import formatting
from tuiwatch.views.activity import activity
from tuiwatch.views.colour import coloured
from tuiwatch.views.devices import device_name
from tuiwatch.views.formatting import Tone
from tuiwatch.views.tables import table

Line = tuple[str, Tone]

_DIFF_TONES: dict[str, Tone] = {"-": "bad", "+": "good", "@": "dim"}


def diff_lines(state: State, a: Run, b: Run, changes: CodeChanges, now: float) -> list[Line]:
    """A section for each kind of difference. The last line names the kinds that had none."""
    code = [change for change in changes.files if not change.is_input]
    inputs = [change for change in changes.files if change.is_input]
    sections = {
        "Command": [*_pair(shlex.join(a.command), shlex.join(b.command)), *_folders(a, b)],
        "Config": _config(a, b),
        "Code": [*_pair(_commit(state, a), _commit(state, b)), *_files(code)],
        "Input files": list(_files(inputs)),
        "Devices": _pair(_devices(state, a), _devices(state, b)),
        "Results": _results(state, a, b, now),
    }
    lines: list[Line] = [
        (f"- {state.label(a)}  ({a.id})", "bad"),
        (f"+ {state.label(b)}  ({b.id})", "good"),
    ]
    for title, body in sections.items():
        if body:
            lines += [("", "plain"), (title, "heading"), *body]
    closing = list(changes.notes)
    if same := [title.lower() for title, body in sections.items() if not body]:
        closing.insert(0, f"No difference is known in: {', '.join(same)}.")
    return [*lines, *((text, "dim") for text in ["", *closing] if closing)]


def as_text(lines: Iterable[Line], *, colour: bool) -> str:
    safe = ((one_line(text.expandtabs(4)), tone) for text, tone in lines)
    return "\n".join(coloured(text, tone) if colour and text else text for text, tone in safe)


def _pair(a: str | None, b: str | None) -> list[Line]:
    return [] if a == b else [(f"- {a or UNKNOWN}", "bad"), (f"+ {b or UNKNOWN}", "good")]


def _folders(a: Run, b: Run) -> list[Line]:
    first, second = (
        f"in {run.started.path}" if run.started and run.started.path and run.command else None
        for run in (a, b)
    )
    return _pair(first, second) if first and second else []


def _config(a: Run, b: Run) -> list[Line]:
    keys = filter(is_config_key, differing([a.settings, b.settings]))
    rows = [
        [
            key,
            setting_text(a.settings.get(key), digits=15),
            "→",
            setting_text(b.settings.get(key), digits=15),
        ]
        for key in keys
    ]
    return _indented(rows)


def _commit(state: State, run: Run) -> str | None:
    code = state.code_of(run)
    return formatting.commit_text(code) if code else None


def _files(changes: Sequence[FileChange]) -> Iterator[Line]:
    for change in changes:
        if change.note:
            yield f"  {change.path}: {change.note}", "warn"
        for number, line in enumerate(change.diff):
            yield line, "heading" if number < 2 else _DIFF_TONES.get(line[:1], "plain")


def _devices(state: State, run: Run) -> str | None:
    """`GPU 0,1 (H100) on gpubox`."""
    if not run.has_job:
        return None
    placed, host = state.placements()[run.id], state.hosts.get(run.host)
    if not placed:
        return f"no device was seen in use on {run.host}"
    devices = [device for device in (host.devices if host else ()) if device.id in placed]
    names = ", ".join(dict.fromkeys(map(device_name, devices)))
    count = plural(len(placed), "device")
    return f"{count}: {formatting.indexes(placed)}{f' ({names})' if names else ''} on {run.host}"


def _results(state: State, a: Run, b: Run, now: float) -> list[Line]:
    metrics = _metrics(state, a, b)
    figures_a, figures_b = (_figures(state, run, metrics, now) for run in (a, b))
    for metric in metrics:  # The best of one point is that point.
        if all(series.count == 1 for run in (a, b) if (series := same_metric(run, metric))):
            figures_a.pop(f"best {metric}", None)
    rows = [
        [name, figures_a[name], "→", figures_b[name]]
        for name in figures_a
        if figures_a[name] != figures_b[name]
    ]
    return _indented(rows)


def _metrics(state: State, a: Run, b: Run) -> list[str]:
    """Each metric once, by the first run's spelling, with its headline first."""
    only_b = [series.name for series in b.curves.by_prominence if not same_metric(a, series.name)]
    metrics = [*(series.name for series in a.curves.by_prominence), *only_b]
    main = headline(state, a)
    return sorted(metrics, key=lambda name: main is None or name != main.name)


def _figures(state: State, run: Run, metrics: Sequence[str], now: float) -> dict[str, str]:
    duration_s, hours = run.duration_s(now), run.usage.device_hours
    figures = {
        "state": activity(state, run)[0],
        "steps": formatting.progress(run),
        "attempts": str(run.all_attempts),
        "duration": UNKNOWN if duration_s is None else format_duration(duration_s),
        "GPU-hours": formatting.hours(hours),
        "objective": formatting.value(objective(run)),
    }
    for metric in metrics:
        direction = direction_of(metric)
        result = result_of(state, run, metric, direction or "min")
        if direction:
            figures[f"best {metric}"] = formatting.point(result.best)
        figures[f"last {metric}"] = formatting.value(result.last)
    return figures


def _indented(rows: Sequence[Sequence[str]]) -> list[Line]:
    return [(f"  {line}", "plain") for line in table(rows)]
