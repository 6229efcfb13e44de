"""What a queued job says of its wait, and what ends the wait before the job can start."""

from dataclasses import dataclass

import msgspec

from tuiwatch.core.events import Device, JobStatus
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_gpu_memory


class GpuCandidate(msgspec.Struct, frozen=True):
    """What the leases and the queue need to know of a GPU that a job could get."""

    id: str
    index: int
    memory_total_bytes: int | None

    def without_readings(self) -> Device:
        total = self.memory_total_bytes
        return Device(kind="gpu", index=self.index, id=self.id, memory_total_bytes=total)


@dataclass(frozen=True, slots=True)
class Wait:
    need: str
    """What the job waits for, such as `waiting for 2 GPUs`."""
    blocked_by: str | None = None
    """What is in its way, such as `GPU 0 is held by sft`."""
    place: int | None = None
    priority: int | None = None

    def status_of(self, run: str) -> JobStatus:
        priority = f"priority {self.priority}" if self.priority else None
        return JobStatus(
            run=run,
            status="queued",
            detail=self.need,
            blocked_by="; ".join(filter(None, [self.blocked_by, priority])) or None,
            place=self.place,
            priority=self.priority,
        )


def describe_need(count: int, memory_bytes: int | None) -> str:
    """`2 GPUs`, or `10G of 1 GPU`."""
    gpus = plural(count, "GPU")
    if memory_bytes is None:
        return gpus
    return f"{format_gpu_memory(memory_bytes)} of {'each of ' if count > 1 else ''}{gpus}"


class WaitCancelledError(Exception):
    def __init__(self, reason: str | None = None) -> None:
        self.reason = reason

    def status_of(self, run: str) -> JobStatus:
        return JobStatus(run=run, status="cancelled", detail=self.reason)


class StopRequests:
    """Notices cheaply that a queued run was stopped or deleted."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._control = folder.control
        self._control_bytes = 0

    def check(self) -> None:
        """Raises WaitCancelledError."""
        if self._folder.is_deleted():
            raise WaitCancelledError
        try:
            size = self._control.path.stat().st_size
        except OSError:
            return
        if size != self._control_bytes and any(each.ends for each in self._control.so_far()):
            raise WaitCancelledError
        self._control_bytes = size
