import math
import random

import pytest

from tuiwatch.bench.builtin import extrapolate
from tuiwatch.bench.decision import Forecast, Policy, decide
from tuiwatch.bench.measurement import Measurement
from tuiwatch.bench.report import GpuInfo, Results
from tuiwatch.bench.stability import assess_stability
from tuiwatch.bench.step_timer import StepTimer
from tuiwatch.bench.timing import student_t, summarize


@pytest.mark.parametrize(
    ("hours", "recommendation"),
    [(12, "local_gpu"), (24, "either"), (36, "either"), (48, "either"), (60, "cloud_gpu")],
)
def test_the_decision_and_its_costs(hours, recommendation):
    decision = decide(Forecast(hours=hours), Policy())
    assert decision.recommendation == recommendation
    assert decision.estimated_cost_local_usd == pytest.approx(0.0225 * hours)
    assert decision.estimated_cost_cloud_usd == pytest.approx(0.526 * hours)
    assert "Renting saves no time" in decision.rationale


def test_the_rationale_gives_every_doubt_and_uses_measured_power():
    forecast = Forecast(
        hours=23, margin_hours=2, power_watts=400, on_cpu=True, instabilities=["diverging loss"]
    )
    decision = decide(forecast, Policy(cloud_speedup=2))
    for text in (
        "21.00 h to 25.00 h",
        "crosses the 24 h",
        "unstable (diverging",
        "on a CPU",
        "saves 11.50 h",
    ):
        assert text in decision.rationale
    assert decision.estimated_cost_local_usd == pytest.approx(23 * 0.4 * 0.15)
    assert decision.estimated_cost_cloud_usd == pytest.approx(11.5 * 0.526)


def test_epochs_of_2_and_3_seconds_give_2_22_hours():
    fields = dict.fromkeys(
        ["total_epochs", "epoch_times_ms", "total_training_time_ms", "memory_peak_mb", "stability"]
    )
    results = {
        n: Results(model_name=n, statistics=summarize([s, s]), **fields)
        for n, s in (("DQN", 2), ("PPO", 3))
    }
    assert extrapolate(results, {"DQN": 1000, "PPO": 2000}) == (pytest.approx(2.22, abs=0.005), 0)


def test_the_interval_is_students():
    assert [round(student_t(degrees), 3) for degrees in (1, 2, 9, 100)] == [
        12.706,
        4.303,
        2.262,
        1.984,
    ]
    timing = summarize([1, 2, 3])
    assert (timing.mean_ms, timing.p50_median, timing.std_dev_seconds) == (2000, 2, 1)
    assert timing.ci_upper == pytest.approx(2 + 4.303 / math.sqrt(3), abs=1e-3)
    assert summarize([1]).ci_lower is None


def descend(lr, scale=1.0):
    """Real gradient descent on a noisy parabola."""
    rng, x, losses, norms = random.Random(0), 3.0, [], []
    for step in range(30):
        gradient = 2 * (x + rng.gauss(0, 0.1)) * scale**step
        losses.append(x * x)
        norms.append(abs(gradient))
        x -= lr * gradient
    return assess_stability(losses, norms)


def test_an_agents_rising_loss_is_unstable_only_once_it_is_not_finite():
    rising, norms = [0.36, 0.40, 0.45, 0.51, 0.53, 0.58, 0.55, 0.55, 0.54, 0.61], [0.3] * 10
    assert assess_stability(rising, norms).instabilities == ["diverging loss"]
    assert assess_stability(rising, norms, loss_may_rise=True).is_stable
    assert not assess_stability([*rising, math.inf], norms, loss_may_rise=True).is_stable


def test_diverging_exploding_and_vanishing_runs_are_caught():
    healthy, diverging, vanishing = descend(0.05), descend(1.2), descend(0.05, scale=0.3)
    assert (healthy.is_stable, healthy.loss_trend, healthy.gradient_health) == (
        True,
        "converging",
        "healthy",
    )
    assert (diverging.is_stable, diverging.instabilities) == (
        False,
        ["diverging loss", "exploding gradients"],
    )
    assert (vanishing.is_stable, vanishing.gradient_health) == (False, "vanishing")
    assert assess_stability([1, 1, math.nan], []).loss_trend == "diverging"
    assert assess_stability([], []).is_stable is None


def test_the_step_time_leaves_out_warming_up_and_counts_evaluation_by_whole_rounds():
    timer, now = StepTimer(5), 0.0
    for step in range(1, 10_000):
        now += 1.0 if step < 3 else 0.1
        timer.add_step(now, step)
        if step % 60 == 0:
            timer.add_evaluation()
            now += 3
        if timer.is_measured:
            break
    assert (timer.statistics.mean_seconds, timer.cycle_step_s) == pytest.approx((0.1, 0.15))
    assert step < 200


def test_a_gpu_that_training_used_stays_the_device():
    gpu = GpuInfo(device_name="NVIDIA H100", device_available=True)
    measurement = Measurement(results={}, gpu_info=gpu, hours=1, margin_hours=0, on_cpu=False)
    assert (measurement.gpu_info, measurement.caveats) == (gpu, ())
