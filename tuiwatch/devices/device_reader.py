"""Reads each GPU on its own thread, so that one that hangs delays no other."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from typing import Protocol

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.core.threads import DaemonWorker

HUNG_AFTER_S = 3.0
"""A GPU counts as hung once a single call to its driver has taken this long."""
STALE_AFTER_S = 2.0
HUNG = "hung: the driver does not answer"


class ReadableGpu(Protocol):
    @property
    def blank(self) -> Device:
        """The GPU with no readings."""

    @property
    def waiting_since(self) -> float | None:
        """When the call to the driver that is in progress began, by the monotonic clock."""


class DeviceReader:
    """Calls `read` on a thread of its own, and keeps the latest reading."""

    def __init__(self, gpu: ReadableGpu, read: Callable[[], Device]) -> None:
        self._gpu, self._read = gpu, read
        self._worker = DaemonWorker(f"gpu-{gpu.blank.index}")
        self._last: Device | None = None
        self._last_at = self._started_at = 0.0
        self.reading: Future[Device] | None = None

    def begin(self) -> None:
        """Start a reading, unless the previous one is still in progress."""
        self._collect()
        if self.reading is None:
            self._started_at, self.reading = time.time(), self._worker.submit(self._read)

    def hung(self) -> bool:
        since = self._gpu.waiting_since
        return since is not None and time.monotonic() - since > HUNG_AFTER_S

    def device(self) -> Device:
        self._collect()
        device = self._last or self._gpu.blank
        if self._last and time.time() - self._last_at > STALE_AFTER_S:
            device = replace(device, read_at=self._last_at)
        if self.hung():
            device = replace(device, fault="hung", problem=HUNG)
        return device

    def _collect(self) -> None:
        if self.reading and self.reading.done():
            reading, self.reading = self.reading, None
            self._last, self._last_at = reading.result(), self._started_at


def read_together(readers: Collection[DeviceReader], timeout_s: float) -> list[Device]:
    """Each reader's latest reading, after waiting up to `timeout_s` for new ones."""
    deadline = time.monotonic() + timeout_s
    for reader in readers:
        reader.begin()
    while pending := [r.reading for r in readers if r.reading and not r.hung()]:
        left_s = deadline - time.monotonic()
        if left_s <= 0 or not wait(pending, min(left_s, 0.5)).not_done:
            break
    return [reader.device() for reader in readers]
