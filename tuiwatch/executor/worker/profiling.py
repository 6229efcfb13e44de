"""`torch.profiler` in a live trial. It must be started and stopped on the training thread."""

import time
from pathlib import Path
from typing import Any

from tuiwatch.core.errors import require_extra
from tuiwatch.core.events import Operator, ProfileCaptured

# The profiler keeps every operator call in memory, so it cannot be left on.
LONGEST_S = 30.0
MAX_LOG_CALLS = 300
TOP_OPERATORS = 15


class Profile:
    """A recording, from now until `save`."""

    def __init__(self) -> None:
        require_extra("torch", "torch", "Profiling")
        import torch.profiler

        activities = [torch.profiler.ProfilerActivity.CPU]
        self._on_device = torch.cuda.is_available()
        if self._on_device:
            activities.append(torch.profiler.ProfilerActivity.CUDA)
        self._profiler = torch.profiler.profile(activities=activities)
        self._profiler.start()
        self._started = time.monotonic()
        self._log_calls = 0

    def should_continue(self) -> bool:
        """Count a log call, and say whether to go on."""
        self._log_calls += 1
        return self._log_calls < MAX_LOG_CALLS and time.monotonic() - self._started < LONGEST_S

    def save(self, folder: Path) -> ProfileCaptured:
        """Stop, and write a Chrome trace."""
        self._profiler.stop()
        path = folder / f"trace-{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6:06}.json"
        # Write to a temporary name first, since the folder may be copied meanwhile.
        draft = path.with_name(f".{path.name}")
        self._profiler.export_chrome_trace(str(draft))
        draft.rename(path)
        operators = [self._operator(average) for average in self._profiler.key_averages()]
        operators.sort(key=lambda op: (op.device_time_us or 0, op.cpu_time_us), reverse=True)
        return ProfileCaptured(path=str(path), operators=tuple(operators[:TOP_OPERATORS]))

    def _operator(self, average: Any) -> Operator:
        device_time_us = None
        if self._on_device:
            # torch 2.4 renamed it.
            new = hasattr(average, "self_device_time_total")
            device_time_us = average.self_device_time_total if new else average.self_cuda_time_total
        return Operator(
            name=average.key,
            calls=average.count,
            cpu_time_us=average.self_cpu_time_total,
            device_time_us=device_time_us,
        )
