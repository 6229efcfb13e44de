import math
import random

import pytest

from tests.state.test_alerts import Judge, job, point
from tests.support import status
from tuiwatch import events as e
from tuiwatch.core.settings import Thresholds
from tuiwatch.state import State, alerts
from tuiwatch.state.summary import summarise


def learning(count, start=2.3, end=0.3, noise=0.1, seed=0):
    chance = random.Random(seed)
    curve = (end + (start - end) * math.exp(-5 * at / count) for at in range(count))
    return [value * chance.lognormvariate(0, noise) for value in curve]


def flat(count, level, noise=0.1, seed=0):
    return learning(count, level, level, noise, seed)


def growing(count, start, end):
    return [start * (end / start) ** (at / (count - 1)) for at in range(count)]


def watched(values, name="loss", judge=None, **others):
    """Every change of the alerts, when they are judged after each point and at the end."""
    judge = judge or Judge()
    points = (point(step, **{name: value}, **others) for step, value in enumerate(values, 1))
    changes = [change for each in points for change in judge(each.time, each)]
    return changes + judge(len(values) + 1, job("exited", exit_code=0))


DIVERGED = {
    "exponential": learning(100, end=1.3) + growing(40, 1.3, 18_224),
    "at once": growing(30, 1.3, 18_224),
    "a jump that stays": learning(200) + flat(60, 40),
    "chaos": learning(200) + flat(80, 5000, noise=1.5),
    "slowly from the first point": growing(600, 1.3, 3e15),
    "few epochs": [2.1, 1.6, 1.3, 1.3, 9.0, 160.0, 2400.0, 18_224.0],
    "sinking slowly from far up": learning(100) + growing(60, 20_000, 18_000),
    "back to chance": learning(300, start=6.9) + flat(200, 6.9, noise=0.02),
    "in the last few points": [*learning(500), 30.0, 400.0, 9000.0],
}
HEALTHY = {
    "a spike": [*learning(100), 900.0, 300.0, 40.0, *flat(100, 0.3)],
    "a spike that takes long to decay": learning(100) + growing(60, 5000, 0.3) + flat(50, 0.3),
    "a spike as the last point": [*learning(100), 900.0],
    "a new task": learning(200, end=0.05) + learning(200, end=0.05),
    "a new phase on another scale": learning(200, 0.02, 0.001) + learning(200, 5, 1, noise=0.01),
    "a new task that is learned slowly": learning(300, 1, 0.02)
    + [
        level * noise
        for level, noise in zip(growing(600, 4.6, 3.9), flat(600, 1, 0.03), strict=True)
    ],
    "running totals": [
        sum(learning(200)[: at + 1]) / (1 + epoch) for epoch in range(3) for at in range(200)
    ],
    "a bound that is negative": [value - 3 for value in learning(100)] + flat(50, 40),
    "noise near zero": learning(300, end=1e-5) + flat(300, 1e-3, noise=1),
    "an easy first batch": [0.00023, *flat(40, 0.004, noise=0.2)],
    "a start at zero": [0.0] * 12 + flat(100, 0.05),
}


@pytest.mark.parametrize("values", DIVERGED.values(), ids=DIVERGED)
def test_a_lasting_large_rise_is_raised_once_and_stays(values):
    assert watched(values) == ["+diverged"]


@pytest.mark.parametrize("values", HEALTHY.values(), ids=HEALTHY)
def test_a_healthy_loss_never_raises_it(values):
    assert watched(values) == []


@pytest.mark.parametrize("seed", range(12))
def test_no_amount_of_noise_raises_it(seed):
    noise = [0.05, 0.5, 1.0, 2.0][seed % 4]
    assert watched(learning(600, noise=noise, seed=seed)) == []
    assert watched(flat(600, 0.05, noise=noise, seed=seed)) == []


@pytest.mark.parametrize(
    ("name", "others"),
    [
        ("loss", {"episode_reward": 1.0}),
        ("loss", {"epsilon": 0.1}),
        ("train/value_loss", {}),
        ("Loss_G", {"Loss_D": 0.1}),
        ("g_loss", {}),
        ("critic_loss", {}),
        ("val_loss", {}),
    ],
)
def test_agents_adversaries_and_overfitting_do_not_raise_it(name, others):
    assert watched(DIVERGED["exponential"], name, **others) == []


def test_it_says_from_where_to_where_and_clears_on_recovery():
    judge = Judge()
    values = flat(50, 1.3, noise=0) + flat(10, 18_224, noise=0) + flat(20, 1.3, noise=0)
    assert judge(60, *(point(at, loss=v) for at, v in enumerate(values[:60], 1))) == ["+diverged"]
    assert judge.message.startswith(
        "loss rose from about 1.3 to 18,224, and has been high since step 51."
    )
    assert judge(80, *(point(at, loss=v) for at, v in enumerate(values[60:], 61))) == ["-diverged"]


def test_a_log_that_nothing_writes_any_more_counts_as_ended(tmp_path):
    lines = (f"epoch {at} loss {value}\n" for at, value in enumerate(DIVERGED["few epochs"], 1))
    (tmp_path / "old.log").write_text("".join(lines))
    assert status(tmp_path / "old.log")["runs"][0]["alerts"][0]["kind"] == "diverged"


def test_a_restart_is_judged_by_its_own_start():
    judge = Judge()
    judge(200, *(point(at, loss=v) for at, v in enumerate(learning(200, 0.1, 0.01), 1)))
    assert judge(201, e.Restarted(run="run")) == []
    assert watched(flat(200, 9), judge=judge) == []


def test_a_resumed_run_is_still_judged_by_where_its_training_began():
    judge = Judge()
    judge(200, *(point(at, loss=v) for at, v in enumerate(learning(200, 2, 0.02), 1)))
    judge(201, e.AttemptStarted(run="run"), job("running", time=201))
    assert watched(flat(50, 0.02) + flat(200, 0.3), judge=judge) == []


def test_a_named_phase_and_a_term_that_is_warmed_up_may_raise_the_loss():
    values, judge = learning(100, 1, 0.02) + flat(200, 30), Judge()
    points = [point(at, loss=v) for at, v in enumerate(values, 1)]
    tuning = e.PhaseMark(run="run", time=100.5, name="finetune")
    assert judge(300, *points[:100], tuning, *points[100:]) == []
    assert judge(340, *(point(at, loss=9000) for at in range(301, 341))) == ["+diverged"]
    assert watched(values, beta=1.0) == []


def test_a_supervisor_that_has_dropped_the_early_points_still_sees_and_keeps_it():
    judge = Judge()
    judge.state = State(keep_points=64)
    judge(0, e.RunStarted(run="run", name="run", supervised=True), job("running", time=0.1))
    assert watched(learning(900) + flat(900, 50), judge=judge) == ["+diverged"]


def test_the_summary_of_a_run_without_a_supervisor_keeps_it():
    whole, short = State(), State()
    started = e.RunStarted(run="run", name="run")
    points = [point(at, loss=v) for at, v in enumerate(DIVERGED["a jump that stays"])]
    whole.apply([started, *points, job("exited", exit_code=0)])
    short.apply([started, *summarise(whole.run("run"))])
    for state in whole, short:
        state.apply(alerts.changes(state, 1000, Thresholds()))
    assert [alert.kind for alert in whole.alerts.values()] == ["diverged"]
    assert [a.message for a in short.alerts.values()] == [a.message for a in whole.alerts.values()]
