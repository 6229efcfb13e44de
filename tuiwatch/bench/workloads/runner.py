"""Times a workload's epochs."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import psutil
import torch

from tuiwatch.bench.report import CPU_INFO, BatchConfig, GpuInfo, WorkloadResults
from tuiwatch.bench.stability import assess_stability
from tuiwatch.bench.timing import summarize
from tuiwatch.bench.workloads.agent import Agent
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.readers.console.failures import MEMORY_CAUSES, cause_in

WARMUP_EPOCHS = 2


def gpu_info(device: str) -> GpuInfo:
    if device == "cpu":
        return CPU_INFO
    properties = torch.cuda.get_device_properties(0)
    return GpuInfo(
        device_name=properties.name,
        device_available=True,
        vram_total_mb=properties.total_memory / 2**20,
        cuda_version=torch.version.cuda,
    )


def measure(
    agent: Agent, epochs: int, on_epoch: Callable[[int, dict[str, float]], None]
) -> WorkloadResults:
    batch_config = fit_batch(agent)  # That was the first warm-up epoch.
    for _ in range(WARMUP_EPOCHS - 1):
        agent.train_epoch()
    seconds, history, peak_mb = [], [], batch_config.memory_usage_mb
    for epoch in range(1, epochs + 1):
        begun = _synchronized_time(agent)
        history.append(agent.train_epoch())
        seconds.append(_synchronized_time(agent) - begun)
        peak_mb = max(peak_mb, _memory_mb(agent))
        on_epoch(epoch, {"epoch_time_ms": 1000 * seconds[-1]} | history[-1])
    series = {name: [values[name] for values in history] for name in history[0]}
    losses: dict[str, Any] = {"training_losses": series["loss"]}
    losses |= {f"avg_{name}": _mean(values) for name, values in series.items() if "loss" in name}
    return WorkloadResults(
        model_name=agent.name,
        total_epochs=epochs,
        warmup_epochs=WARMUP_EPOCHS,
        epoch_times_ms=[1000 * s for s in seconds],
        total_training_time_ms=1000 * sum(seconds),
        memory_peak_mb=peak_mb,
        statistics=summarize(seconds),
        stability=assess_stability(series["loss"], series["grad_norm"], loss_may_rise=True),
        batch_config=batch_config,
        losses=losses,
    )


def fit_batch(agent: Agent) -> BatchConfig:
    """Train an epoch, halving the mini-batch until it fits. Gradients accumulate to a batch."""
    wanted = agent.hyperparameters.batch_size
    while not _fits(agent):
        if agent.mini_batch_size == 1:
            raise TuiwatchError(f"{agent.name} runs out of memory even with a batch of 1.")
        agent.mini_batch_size = math.ceil(agent.mini_batch_size / 2)
    return BatchConfig(
        batch_size=agent.mini_batch_size,
        mini_batch_size=agent.mini_batch_size,
        gradient_accumulation_steps=math.ceil(wanted / agent.mini_batch_size),
        effective_batch_size=wanted,
        memory_usage_mb=_memory_mb(agent),
    )


def _fits(agent: Agent) -> bool:
    if agent.device.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    try:
        agent.train_epoch()
    except RuntimeError as error:
        if cause_in(str(error)) not in MEMORY_CAUSES:
            raise
        return False
    return True


def _synchronized_time(agent: Agent) -> float:
    if agent.device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def _memory_mb(agent: Agent) -> float:
    """On a GPU, the peak of torch's allocator; on a CPU, the whole process now."""
    if agent.device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 2**20
    return psutil.Process().memory_info().rss / 2**20


def _mean(values: list[float]) -> float:
    return statistics.fmean(values) if all(map(math.isfinite, values)) else math.nan
