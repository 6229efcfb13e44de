"""Runs the two built-in workloads."""

import math
import os
import threading
from collections.abc import Mapping

from tuiwatch.bench.measurement import Measurement, StoppedError
from tuiwatch.bench.ohlcv import load_ohlcv
from tuiwatch.bench.report import Results
from tuiwatch.core import events
from tuiwatch.core.bus import Bus


def run_workloads(
    bus: Bus,
    run: str,
    stop: threading.Event,
    *,
    epochs: int,
    full_epochs: Mapping[str, int],
    data: str | None,
    cpu_only: bool,
) -> Measurement:
    """Blocks. `full_epochs` has each workload's epochs in the run that is forecast."""
    bus.publish(events.PhaseMark(run=run, name="loading"))
    import torch

    from tuiwatch.bench.workloads import agent, dqn, market, ppo, runner

    device = "cuda" if not cpu_only and torch.cuda.is_available() else "cpu"
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # For networks this small, more threads only add noise.
    bars = load_ohlcv(data)
    prices = market.Market.of(bars, device)
    results: dict[str, Results] = {}
    for agent_class in dqn.Dqn, ppo.Ppo:
        name = agent_class.name.lower()

        def on_epoch(epoch: int, values: dict[str, float], name: str = name) -> None:
            named = {f"{name}/{key}": value for key, value in values.items()}
            bus.publish(
                events.Metric(run=run, values=named, epoch=epoch),
                events.ItemDone(run=run, stage=name, item=f"epoch {epoch}"),
            )
            if stop.is_set():
                raise StoppedError

        bus.publish(
            events.PhaseMark(run=run, name=f"measuring {agent_class.name}"),
            events.StageStarted(run=run, stage=name, total=epochs),
        )
        results[f"{name}_results"] = runner.measure(
            agent_class(prices, agent.Hyperparameters()), epochs, on_epoch
        )
        bus.publish(events.StageFinished(run=run, stage=name))
    hours, margin = extrapolate(results, full_epochs)
    return Measurement(
        results=results,
        gpu_info=runner.gpu_info(device),
        data_info=bars.info(),
        hours=hours,
        margin_hours=margin,
        on_cpu=device == "cpu",
        assumptions={f"{name.lower()}_epochs": count for name, count in full_epochs.items()},
    )


def extrapolate(
    results: Mapping[str, Results], full_epochs: Mapping[str, int]
) -> tuple[float, float | None]:
    """The hours of the full run, and half the width of their 95% range."""
    timed = [(full_epochs[each.model_name] / 3600, each.statistics) for each in results.values()]
    margins = [scale * timing.margin_s for scale, timing in timed if timing.margin_s is not None]
    hours = sum(scale * timing.mean_seconds for scale, timing in timed)
    return hours, math.hypot(*margins) if len(margins) == len(timed) else None
