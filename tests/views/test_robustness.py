"""No state ends the dashboard, or any other view of it."""

import io
import json
import math
import random

import pytest

from tests.readers.answers import cases
from tests.support import status, tuiwatch
from tests.views.browsing import browse
from tests.views.driving import shows
from tests.views.scenes import NOW, busy_box, dashboard
from tuiwatch import Bus, log_lines
from tuiwatch import events as e
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.sources import Sources
from tuiwatch.readers.files import FileSource, TextOptions
from tuiwatch.state import alerts
from tuiwatch.views import export, status_json
from tuiwatch.views import status as status_view
from tuiwatch.views.dashboard.charts import plot
from tuiwatch.views.dashboard.faults import FAILED

pytestmark = pytest.mark.anyio

VALUES = [0.0, -1.0, 0.7, 5e-324, 1e-310, 1e-300, 1e300, 1.7e308, -1.7e308, math.inf, math.nan]
COUNTS = [None, 0, 1, 240, -5, 2**53, 2**63 - 1, -(2**63), 10**30, 10**400]
TIMES = [None, 0.0, -1.0, NOW, NOW - 1e-7, 1e18, 1e308, math.inf, math.nan]
NAMES = ["loss", "val_loss", "test_acc", "lr", "epoch", "", "/", "[b]宽\x1b[1m"]


def odd_run(rng, run, parent=None):
    def when():
        return rng.choice(TIMES) if rng.random() < 0.3 else NOW - rng.randrange(100)

    yield e.RunStarted(run=run, name=run, time=when(), parent=parent)
    if rng.random() < 0.8:
        yield e.JobStatus(run=run, time=when(), status="running")
    for name in rng.sample(NAMES, rng.randrange(4)):
        values, first = rng.sample(VALUES, rng.choice([1, 1, 2, 5])), rng.choice(COUNTS)
        stride = rng.choice([0, 1, -1, 2**50])
        for index in range(rng.choice([1, 1, 2, 3, 300])):
            step = None if first is None else first + index * stride
            total = rng.choice([step, step, *COUNTS])
            point = {name: rng.choice(values)}
            yield e.Metric(run=run, time=when(), step=step, total=total, values=point)
    step, total = rng.choice(COUNTS[1:]), rng.choice(COUNTS)
    more = [
        e.Progress(run=run, time=when(), step=step, total=total),
        e.EvaluationMark(run=run, time=when(), step=step, total=total),
        e.EndMark(run=run, time=when(), step=total),
        e.StageStarted(run=run, time=when(), stage="items", total=total),
        e.ItemDone(run=run, time=when(), stage="items", item="one"),
        e.JudgingProgress(run=run, time=when(), name="c1", judged=step, total=total or 0),
        e.UploadProgress(run=run, name="r1", sent_bytes=step, total_bytes=total or 0),
        e.Retraction(run=run, from_step=total),
        e.TrialStatus(run=run, state="complete", objective=rng.choice(VALUES)),
        e.JobStatus(run=run, time=when(), status=rng.choice(["exited", "lost", "queued"])),
    ]
    yield from rng.sample(more, rng.randrange(4))


def odd_events(rng):
    pool = e.PoolStats(size=0)
    return [
        *(event for run in "abc" for event in odd_run(rng, run)),
        e.RunStarted(run="sweep", name="sweep", kind="sweep"),
        e.SweepStatus(run="sweep", metric="loss", direction="maximize", pool=pool),
        *(event for run in "de" for event in odd_run(rng, run, parent="sweep")),
    ]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.screens
async def test_odd_states_go_through_every_screen(seed):
    rng = random.Random(seed)
    app = dashboard(odd_events(rng))
    async with app.run_test(size=rng.choice([(80, 24), (150, 44), (40, 10)])):
        app.state.apply(alerts.changes(app.state, NOW, Thresholds()))
        frames_until_removal = rng.randrange(100)
        async for screen in browse(app):
            assert FAILED not in screen
            assert not any(FAILED in toast.message for toast in app._notifications)
            if (frames_until_removal := frames_until_removal - 1) == 0:
                app.state.apply(e.RunRemoved(run=run) for run in rng.sample("abcde", 3))


@pytest.mark.parametrize("seed", range(60))
async def test_odd_states_can_be_printed(seed):
    events, bus, lines = odd_events(random.Random(seed)), Bus(), io.StringIO()
    state = dashboard([]).state
    printing = log_lines(bus, lines, level="debug", interval=0, state=state)
    bus.publish(*events)
    bus.close()
    await printing
    state.apply(alerts.changes(state, NOW, Thresholds()))
    runs, rows = list(state.runs.values()), io.StringIO()
    assert len(json.loads(status_json.as_json(state, runs))["runs"]) == 6
    assert "sweep" in status_view.as_text(state, runs, NOW, in_detail=True)
    export.write_jsonl(state, runs, rows)
    assert rows.getvalue().count("\n") == sum(len(s) for r in runs for s in r.series.values())


@pytest.mark.screens
@pytest.mark.parametrize(("path", "answer"), cases())
async def test_every_corpus_input_goes_through_every_screen(path, answer):
    app = dashboard([])

    async def take(batch):
        app.state.apply(batch)

    await Sources(FileSource([path], TextOptions())).read_once(take)
    async with app.run_test(size=(150, 44)):
        screens = "\n".join([screen async for screen in browse(app)])
    assert FAILED not in screens
    assert all(name in screens for name in answer["series"])


async def test_a_final_score_and_a_constant_are_shown_as_numbers():
    points = [
        e.Metric(run="r", step=1, total=240, values={"loss": 1.0, "lr": 0.5}),
        e.Metric(run="r", step=240, total=240, values={"loss": 0.9, "lr": 0.5, "test_acc": 0.7}),
    ]
    app = dashboard(points)
    async with app.run_test(size=(150, 44)) as pilot:
        await pilot.press("enter")
        await shows(app, " test_acc 0.7000  lr 0.5000")
        assert app.text.count("└") == 1


async def test_removing_the_open_run_goes_back_and_says_so():
    app = dashboard(busy_box())
    async with app.run_test(notifications=True) as pilot:
        await pilot.press("enter", "tab", "?")
        app.bus.publish(e.RunRemoved(run="sft"))
        await shows(app, "That run has been removed.", "ablation")


async def test_a_panel_that_fails_shows_its_error_while_the_rest_goes_on(monkeypatch):
    draw = plot.draw

    def failing_draw(chart, *arguments, **options):
        return 1 / 0 if len(chart.curves) > 1 else draw(chart, *arguments, **options)

    monkeypatch.setattr(plot, "draw", failing_draw)
    app = dashboard(busy_box())
    async with app.run_test(size=(150, 44)):
        await shows(app, f"This chart {FAILED}", "ZeroDivisionError", "accuracy 0.7", "ablation")


def test_an_absurd_step_costs_only_itself(script):
    job = script("""
        import tuiwatch
        tuiwatch.log({"loss": 1.0}, step=10**400, total=10**5000)
        tuiwatch.publish(tuiwatch.events.Metric(values={"loss": 2.0}, step=10**400))
        tuiwatch.log({"loss": 3.0}, step=7)
    """)
    assert "got a step that is no whole number" in tuiwatch("run", "--", *job).stdout
    [run] = status()["runs"]
    assert (run["step"], run["metrics"]["loss"]["count"]) == (7, 3)
    assert "too large to be true" in str(run["notices"])
