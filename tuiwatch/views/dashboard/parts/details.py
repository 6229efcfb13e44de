"""Everything about a run that is not a curve."""

import json
import math
import shlex
from collections.abc import Iterator

from tuiwatch.core import events
from tuiwatch.core.units import (
    format_duration,
    format_hours,
    format_local,
    format_memory,
    format_size,
    format_usd,
    format_utc,
)
from tuiwatch.state import Run, State
from tuiwatch.state.comparison import result_of
from tuiwatch.state.direction import direction_of
from tuiwatch.state.headline import headline
from tuiwatch.state.phases import status_text
from tuiwatch.state.run_settings import flatten, is_incidental, setting_text
from tuiwatch.state.usage import device_label
from tuiwatch.views import formatting
from tuiwatch.views.dashboard.text import Line, bar, cell, flowed, gauge, paragraph, rule
from tuiwatch.views.notices import shown_notices
from tuiwatch.views.slurm import description

_SHORTEST_WAIT_S = 5.0
"""Any job may take this long to start, without having been kept waiting."""
_MOST_ALERT_LINES, _MOST_SETTINGS, _MOST_SETTING_LINES = 4, 40, 6
_VALUE_WIDTH = 11
_RECOMMENDATIONS = {
    "local_gpu": "Train here",
    "cloud_gpu": "Rent a GPU",
    "either": "Either will do",
}


def details(state: State, run: Run, now: float, width: int) -> list[Line]:
    sections = {
        "Alerts": problem_lines(run, width),
        "Run": list(_facts(state, run, now, width)),
        "Pod": pod_line(run, now),
        "Cluster": slurm_lines(run, now),
        "Stages": list(stages(run, width, failures=True)),
        "Profile": list(_profile(run, width)),
        "Config": [line for item in run.config.items() for line in _setting(*item, width)],
    }
    lines = decision_card(run, width)
    for title, body in sections.items():
        lines += [rule([(f" {title}", "bold")], width), *body, []] if body else []
    return lines


def at_a_glance(state: State, run: Run, width: int) -> list[Line]:
    """What matters most about a run, for a narrow panel."""
    lines: list[Line] = []
    main = headline(state, run)
    direction = direction_of(main.name) if main else None
    if main and direction and (best := result_of(state, run, main.name, direction).best):
        lines.append([(f" best {main.name} ", "dim"), (formatting.point(best), "bold")])
    for alert in run.alerts.values():
        lines += paragraph(alert.message, width, "warn", most_rows=_MOST_ALERT_LINES)
    settings = sorted(flatten(run.config).items(), key=lambda item: is_incidental(item[0]))
    entries: list[Line] = [
        [(f"{key} ", "dim"), (f"{setting_text(value)}  ", "plain")]
        for key, value in settings[:_MOST_SETTINGS]
    ]
    code, pace = state.code_of(run), _pace(run)
    facts = {
        "": code and formatting.commit_text(code),
        "pace ": run.status == "running" and ("stalled", None) not in run.alerts and pace,
        "attempt ": run.all_attempts > 1 and str(run.all_attempts),
        "tags ": ", ".join(run.tags),
    }
    lines += flowed(entries, width - 2)[:_MOST_SETTING_LINES]
    lines += [[(f" {name}", "dim"), (text, "plain")] for name, text in facts.items() if text]
    return lines + (paragraph(run.note, width, "accent") if run.note else [])


def latest_values(run: Run, width: int, most_rows: int) -> list[Line]:
    """Each metric's last value, the most important first."""
    return [
        [
            cell(f" {series.name}", width - _VALUE_WIDTH - 1, "dim"),
            cell(formatting.value(series.last), _VALUE_WIDTH, right=True),
        ]
        for series in run.curves.by_prominence[: max(most_rows, 0)]
    ]


def _pace(run: Run) -> str | None:
    rate = run.steps.steps_per_s
    return (f"{rate:.3g} steps/s" if rate >= 1 else f"{1 / rate:.3g} s/step") if rate else None


def problem_lines(run: Run, width: int) -> list[Line]:
    lines = []
    for alert in run.alerts.values():
        lines += paragraph(f"{alert.kind}: {alert.message}", width, "warn")
    for notice in shown_notices(run):
        lines += paragraph(notice.message, width, "dim" if notice.level == "info" else "warn")
    return lines + [[(f"   {line}", "dim")] for line in run.last_lines]


def _facts(state: State, run: Run, now: float, width: int) -> Iterator[Line]:
    started, job, usage = run.started, run.job, run.usage
    duration_s = run.duration_s(now) if run.has_job else None
    started_at = run.started_at if run.has_job else started and started.time
    has_waited = run.queued_at and (started_at or math.inf) - run.queued_at > _SHORTEST_WAIT_S
    facts = {
        "id": run.id,
        "command": shlex.join(run.command),
        "path": started and started.path,
        "code": (code := state.code_of(run)) and formatting.commit_text(code),
        "tags": ", ".join(run.tags),
        "note": run.note,
        "host": run.host,
        "attempts": run.all_attempts > 1 and run.all_attempts,
        "status": job and status_text(job).removeprefix("job "),
        "why": run.waiting_for or (job and job.detail),
        "queued": has_waited and format_local(run.queued_at),
        "started": started_at and format_local(started_at),
        "ended": run.ended_at and format_local(run.ended_at),
        "ran for": duration_s and format_duration(duration_s),
        "pace": _pace(run),
        "cpu": formatting.cpu_use(run),
        "memory": formatting.memory_use(run),
        "devices": (placed := state.placements()[run.id]) and formatting.indexes(placed),
        "device-hours": usage.device_hours and f"{usage.device_hours:.3f}",
        "energy": usage.energy_wh and f"{usage.energy_wh:.1f} Wh",
    }
    for name, value in facts.items():
        yield from _setting(name, value, width) if value else ()


def _setting(name: str, value: object, width: int) -> list[Line]:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    column = min(max(width // 4, 16), 36)
    body = paragraph(text[:4000], width - column, indent=0) or [[]]
    return [[cell("" if i else f" {name}", column, "dim"), *line] for i, line in enumerate(body)]


def stages(run: Run, width: int, *, failures: bool) -> Iterator[Line]:
    def row(name: str, done: int, total: int | None, text: str) -> Line:
        filled = bar(done / total if total else None, min(width // 4, 30), "accent")
        return [cell(f" {name}", 18), *filled, (f"  {text}", "plain")]

    for stage in run.stages.values():
        counted = f"{stage.count}/{stage.total}" if stage.total is not None else str(stage.count)
        notes = [f"{stage.failed} failed"] if stage.failed else []
        if stage.finished:
            notes.append("finished")
        yield row(stage.name, stage.count, stage.total, ", ".join([counted, *notes]))
        for failed in stage.failures if failures else ():
            yield [(f"   {failed.item} failed: {failed.error}", "bad")]
    for moved in run.transfers.values():
        if isinstance(moved, events.UploadProgress):
            sizes = f"{format_size(moved.sent_bytes)}/{format_size(moved.total_bytes)}"
            yield row(f"push {moved.name}", moved.sent_bytes, moved.total_bytes, sizes)
        else:
            yield row(moved.name, moved.judged, moved.total, f"{moved.judged}/{moved.total} judged")


def pod_line(run: Run, now: float) -> list[Line]:
    if (pod := run.latest(events.PodStatus)) is None:
        return []
    price, spent = pod.price_usd_per_hour, pod.cost_usd
    if spent is None and price is not None and pod.age_s is not None and pod.state != "deleted":
        spent = price * (pod.age_s + max(now - (pod.time or now), 0)) / 3600
    deadline = pod.deadline if pod.state not in ("deleted", "kept") and not pod.keep else None
    parts = [
        pod.gpu,
        None if price is None else f"${price:.2f}/h",
        None if spent is None else f"${spent:.2f} spent",
        deadline and f"ends by {format_utc(deadline)[5:16].replace('T', ' ')} UTC",
        "no time limit" if pod.keep and pod.state != "deleted" else None,
    ]
    head: Line = [(f" pod {pod.pod or pod.name} ", "bold"), (pod.state, "accent")]
    lines = [[*head, ("".join(f"  {part}" for part in parts if part), "plain")]]
    return lines + (_gauges(run) if pod.state == "ready" and not run.cut_off else [])


def slurm_lines(run: Run, now: float) -> list[Line]:
    if (slurm := run.latest(events.SlurmStatus)) is None:
        return []
    return [[(" Slurm ", "bold"), (description(slurm, now), "plain")], *_gauges(run)]


def _gauges(run: Run) -> list[Line]:
    lines: list[Line] = []
    for use in run.usage.current:
        busy = use.utilization_percent
        readings = (
            formatting.measure(busy, "%"),
            format_memory(use.memory_used_bytes, use.memory_total_bytes),
            formatting.measure(use.temperature_c, "°C"),
            formatting.measure(use.power_watts, "W"),
        )
        meter = gauge(None if busy is None else busy / 100, 10, "good")
        figures = "  ".join(filter(None, readings))
        lines.append([(f" {device_label(use)}  ", "dim"), *meter, (f"  {figures}", "plain")])
    return lines


def _profile(run: Run, width: int) -> Iterator[Line]:
    if (profile := run.latest(events.ProfileCaptured)) is None:
        return
    rows = [("OPERATOR", "CALLS", "CPU ms", "DEVICE ms")]
    for op in profile.operators:
        on_device = (
            formatting.UNKNOWN if op.device_time_us is None else f"{op.device_time_us / 1e3:.1f}"
        )
        rows.append((op.name, str(op.calls), f"{op.cpu_time_us / 1e3:.1f}", on_device))
    for index, (name, *numbers) in enumerate(rows):
        style = "plain" if index else "dim"
        yield [cell(f" {name}", 42, style), *(cell(n, 11, style, right=True) for n in numbers)]
    yield from paragraph(profile.path, width, "dim")


def decision_card(run: Run, width: int) -> list[Line]:
    if (decision := run.latest(events.BenchDecision)) is None:
        return []
    inner = min(width, 110)
    figures = (
        f"   {format_hours(decision.estimated_local_hours)}"
        f"   here {format_usd(decision.estimated_cost_local_usd)}"
        f"   rented {format_usd(decision.estimated_cost_cloud_usd)}"
    )
    return [
        [(f" {_RECOMMENDATIONS[decision.recommendation]}", "key"), (figures, "bold")],
        *paragraph(decision.rationale, inner),
        *paragraph(f"Report: {decision.report}" if decision.report else "", inner, "dim"),
    ]
