import math
import random

import pytest
from msgspec.structs import replace

from tests.state.runs import add_run, points
from tuiwatch.core import codec, events
from tuiwatch.core.events import AttemptStarted, DevicesUsed, DeviceUse, JobStatus, Retraction
from tuiwatch.core.settings import Thresholds
from tuiwatch.state import State, alerts
from tuiwatch.state.attempts import lines_of
from tuiwatch.state.comparison import result_of
from tuiwatch.state.summary import summarise
from tuiwatch.views import status_json


@pytest.fixture
def state():
    return State()


def resume(state, run, values, first_step, **attempt):
    state.apply(
        [
            AttemptStarted(run=run.id, time=1000.0, **attempt),
            JobStatus(run=run.id, time=1000.0, status="running"),
            *points(run.id, "loss", values, first_step),
        ]
    )


def test_a_resumed_run_keeps_every_point_and_has_one_line(state):
    run = add_run(state, curves={"loss": [9, 8, 7, 1, 5]}, code=1)
    resume(state, run, [6.5], 4, command=("python", "t.py", "--resume", "c"))
    assert list(lines_of(run.series["loss"]).taken.values) == [9, 8, 7, 6.5]
    state.apply(points(run.id, "loss", [6], 5))
    lines = lines_of(run.series["loss"])
    assert (list(lines.taken.steps), run.series["loss"].count) == ([1, 2, 3, 4, 5], 7)
    assert [list(part.values) for part in lines.superseded] == [[7, 1, 5]]
    assert result_of(state, run, "loss", "min").best == (6, 5)
    assert (run.attempts, run.config, run.duration_s(1020.0)) == (2, {"resume": "c"}, 120)


def test_progress_follows_the_newest_attempt(state):
    run = add_run(state, curves={"loss": [1] * 50})
    resume(state, run, [1, 1], 11)
    assert (run.step, run.status, run.started_at) == (12, "running", 0.5)


def test_an_attempt_that_starts_over_supersedes_even_lower_steps(state):
    run = add_run(state, curves={"loss": [3, 2]})
    resume(state, run, [4], 10, starts_over=True)
    assert list(lines_of(run.series["loss"]).taken.values) == [4]


def test_a_retraction_leaves_earlier_attempts_alone(state):
    run = add_run(state, curves={"loss": [3, 2]})
    resume(state, run, [4], 2)
    state.apply([Retraction(run=run.id)])
    assert list(lines_of(run.series["loss"]).taken.values) == [3, 2]


def test_an_earlier_attempts_alerts_end_with_it(state):
    run = add_run(state, curves={"loss": [3, math.nan]}, code=1)
    state.apply(alerts.changes(state, 200, Thresholds(), run.id))
    assert {kind for kind, _ in run.alerts} == {"non_finite", "crashed"}
    resume(state, run, [], 2)
    assert (run.alerts, state.alerts) == ({}, {})
    assert alerts.changes(state, 1001, Thresholds(), run.id) == []


def random_history(rng):
    history = []
    for attempt in range(rng.randrange(1, 4)):
        if attempt:
            history.append(AttemptStarted(command=("t", "-n", "2"), starts_over=rng.random() < 0.3))
        history.append(JobStatus(status="running", devices=("GPU-a",)))
        source, first = rng.choice(["log", "console"]), rng.randrange(20)
        odd = rng.choice([[], [math.nan] * 9, [math.inf, -math.inf, math.nan]])
        for step in range(first, first + rng.randrange(40)):
            names = rng.sample(["loss", "val/acc", "grad_norm", "train_loss"], 2)
            values = {name: rng.choice([rng.random(), 1.0, *odd]) for name in names}
            history.append(events.Metric(values=values, step=step, total=60, source=source))
        history += rng.sample(
            [
                events.RunDescribed(name="named", config={"lr": 0.1}, headline_metric="acc"),
                events.CodeRecorded(commit="abc", changed_files=1),
                events.DevicesUsed(devices=(events.DeviceUse(id="GPU-a", index=3),), interval_s=9),
                events.FailureSeen(cause="exception", message="KeyError"),
                events.Notice(message="hello"),
                events.ItemDone(stage="answers", item="q"),
                events.TrialStatus(state="complete", objective=0.5),
                Retraction(name="loss", from_step=first + 5, source=source),
            ],
            4,
        )
        history.append(JobStatus(status="exited", exit_code=rng.randrange(2)))
    return [replace(e, run="r", time=float(time)) for time, e in enumerate(history, 1)]


def figures(history):
    state = State()
    state.apply([events.RunStarted(run="r", time=0.5, name="t", command=("t",)), *history])
    run, summary = state.runs["r"], summarise(state.runs["r"])
    state.apply(alerts.changes(state, 999, Thresholds()))
    results = [result_of(state, run, name, way) for name in run.series for way in ("min", "max")]
    flat = [series.is_flat for series in run.series.values()]
    shown = (
        status_json.as_json(state, [run]),
        [(r.best, r.last) for r in results],
        run.duration_s(999),
    )
    return repr((shown, flat)), summary


@pytest.mark.parametrize("seed", range(4))
def test_a_summary_gives_the_same_figures_as_the_whole_history(seed):
    rng = random.Random(seed)
    for _ in range(60):
        whole, summary = figures(random_history(rng))
        assert figures(codec.decode(codec.encode(summary))[0])[0] == whole


def test_a_queued_attempt_does_not_have_the_gpu_of_the_one_before():
    state, used = State(), (DeviceUse(id="GPU-a", index=0, kind="gpu"),)
    run = add_run(state)
    state.apply(
        [
            JobStatus(run=run.id, status="running", devices=("GPU-a",)),
            DevicesUsed(run=run.id, devices=used, interval_s=3600),
            JobStatus(run=run.id, status="exited", exit_code=1),
        ]
    )
    assert state.placements()[run.id] == {"GPU-a": 0}
    state.apply([AttemptStarted(run=run.id), JobStatus(run=run.id, status="queued")])
    assert (state.placements()[run.id], run.usage.device_hours) == ({}, 1)
