"""A finished run as a few events, which give the same figures as its whole journal."""

import itertools
import math
from collections.abc import Callable

from msgspec.structs import replace

from tuiwatch.core import events
from tuiwatch.core.events import Event, RunDescribed, RunSummarised
from tuiwatch.core.events.metrics import Origin
from tuiwatch.core.events.summaries import SeriesSummary, StageSummary
from tuiwatch.state.alerts.divergence import diverged
from tuiwatch.state.alerts.training import SCALER_STEPS
from tuiwatch.state.attempts import superseded_spans
from tuiwatch.state.outline import outline_of
from tuiwatch.state.root import State
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series

_LATEST_KEPT: tuple[type[events.RunEvent], ...] = (
    events.CodeRecorded,
    events.SweepStatus,
    events.TrialStatus,
    events.PodStatus,
    events.SlurmStatus,
    events.BenchDecision,
    events.ProfileCaptured,
    events.RunLink,
    events.OutputSeen,
)


def summarise(run: Run) -> list[Event]:
    """The events to apply after the run's `RunStarted`."""
    attempt = run.latest(events.AttemptStarted)
    described = RunDescribed(
        run=run.id,
        time=None,
        name=run.described_name,
        kind=run.kind,
        config=run.own_config,
        headline_metric=run.headline_metric,
        evaluation_metrics=tuple(run.evaluation_metrics),
        validation_metrics=tuple(sorted(run.validation_metrics)),
        batch_metrics=tuple(sorted(run.batch_metrics)) or None,
        config_digests=run.config_digests or None,
        script_digest=run.script_digest,
    )
    kept = [
        attempt and replace(attempt, time=None),
        described,
        *(run.latest(kind) for kind in _LATEST_KEPT),
        run.named_phase,
        *run.transfers.values(),
        run.job,
        *run.failures,
        *run.notices.values(),
        *run.alerts.values(),
        *_divergence(run),
        _totals(run, _summary_of),
    ]
    return [event for event in kept if event]


def _divergence(run: Run) -> list[Event]:
    """Viewers judge a run that had no supervisor, but its few points here would not show this."""
    alerts = () if run.supervised or ("diverged", None) in run.alerts else diverged(run)
    return [
        events.AlertRaised(run=run.id, time=a.time, kind=a.kind, message=a.message, brief=a.brief)
        for a in alerts
    ]


def whole_history(state: State, run: Run) -> list[Event]:
    """Applied after the run's summary, these give it its past alerts and every point."""
    past_alerts = [event for pair in state.cleared if pair[0].run == run.id for event in pair]
    raised_again = list(run.alerts.values()) if past_alerts else []
    return [*past_alerts, *raised_again, _with_all_points(run)]


def _with_all_points(run: Run) -> RunSummarised:
    return replace(
        _totals(run, _whole),
        has_all_points=True,
        gauges=tuple((*key, _whole("log", series)) for key, series in run.usage.history.items()),
        epochs=_whole("log", run.epochs),
    )


def _totals(run: Run, of_series: Callable[[Origin, Series], SeriesSummary]) -> RunSummarised:
    return RunSummarised(
        run=run.id,
        time=None,
        series=tuple(of_series(source, series) for source, series in run.curves.shown_by_source()),
        step=run.step,
        total=run.total_steps,
        epoch=run.steps.epoch,
        stages=tuple(
            StageSummary(
                name=stage.name,
                total=stage.total,
                done=stage.done,
                failed=stage.failed,
                retries=stage.retries,
                finished=stage.finished,
                failures=tuple(stage.failures),
            )
            for stage in run.stages.values()
        ),
        devices=tuple(run.usage.devices.values()),
        leased_devices=run.leased_devices,
        energy_wh=run.usage.energy_wh,
        device_hours=run.usage.device_hours,
        cpu_s=run.usage.cpu_s,
        peak_memory_bytes=run.usage.peak_memory_bytes,
        attempts=run.attempts,
        restarts=run.restarts,
        started_at=run.started_at,
        running_since=run.running_since,
        earlier_attempts_s=run.earlier_attempts_s,
        last_activity_at=run.last_activity_at,
    )


def _whole(source: Origin, series: Series) -> SeriesSummary:
    return SeriesSummary(
        source=source,
        name=series.name,
        count=series.count,
        steps=series.steps,
        times=series.times,
        values=series.values,
        later_attempts=series.later_attempts,
        restarts=sorted(series.restarts),
    )


def _summary_of(source: Origin, series: Series) -> SeriesSummary:
    kept = sorted(_telling_points(series))
    return SeriesSummary(
        source=source,
        name=series.name,
        count=series.count,
        steps=[series.steps[at] for at in kept],
        times=[series.times[at] for at in kept],
        values=[series.values[at] for at in kept],
        later_attempts=[
            (sum(at < start for at in kept), starts_over)
            for start, starts_over in series.later_attempts
        ],
        outline=outline_of(series),
        restarts=sorted(series.restarts),
    )


def _telling_points(series: Series) -> set[int]:
    """The indexes of the ends and extremes of each part, and of where it stopped being finite."""
    values = series.values
    cuts = {0, len(series), *(start for start, _ in series.later_attempts)}
    cuts.update(span.start for span in superseded_spans(series))
    kept: set[int] = set()
    for start, end in itertools.pairwise(sorted(cuts)):
        part = values[start:end]
        finite = list(filter(math.isfinite, part))
        telling = [min(finite), max(finite)] if finite else []
        if len(finite) < len(part):
            telling += [infinity for infinity in (math.inf, -math.inf) if infinity in part]
            kept.add(start + next(at for at, v in enumerate(part) if not math.isfinite(v)))
        kept.update([start, end - 1], (start + part.index(value) for value in telling))
    diverged_at = len(series)
    while diverged_at and not math.isfinite(values[diverged_at - 1]):
        diverged_at -= 1
    kept.update(range(max(diverged_at - 1, 0), min(diverged_at + SCALER_STEPS, len(series))))
    return kept
