"""Samples this machine's AMD GPUs."""

import functools
import threading
from concurrent.futures import Future, wait
from typing import NamedTuple

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.core.locks import host_name
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.amd.files import Files
from tuiwatch.devices.amd.gpu import Gpu
from tuiwatch.devices.amd.kfd import Node
from tuiwatch.devices.amd.machine import Machine
from tuiwatch.devices.device_reader import DeviceReader, read_together
from tuiwatch.devices.processes import ProcessTable


class Sample(NamedTuple):
    devices: tuple[Device, ...]
    counted: list[Node]
    """The nodes that the runtime numbers, in its order."""
    ids: dict[Node, str]
    """The id of the device or the partition that each node is."""


class AmdSampler:
    def __init__(self, files: Files, table: ProcessTable, *, detailed: bool) -> None:
        self._files, self._table = files, table
        self._machine = Machine(host_name(), detailed=detailed)
        self._lock = threading.Lock()
        self._readers: list[DeviceReader] = []
        self._worker = DaemonWorker("amd processes")
        self._learning: Future[None] | None = None

    def sample(self, timeout_s: float, first_index: int) -> Sample:
        with self._lock:
            machine = self._machine
            machine.survey(self._files)
            for gpu in machine.gpus[len(self._readers) :]:
                self._readers.append(DeviceReader(gpu, functools.partial(self._read, gpu)))
            devices = machine.devices(read_together(self._readers, timeout_s), first_index)
            self._identify({p.pid for device in devices for p in device.processes}, timeout_s)
            described = tuple(
                replace(device, processes=tuple(map(self._table.describe, device.processes)))
                for device in devices
            )
            return Sample(described, machine.topology.counted, machine.ids)

    def _read(self, gpu: Gpu) -> Device:
        return gpu.read(self._files, is_resting=gpu.is_resting)

    def _identify(self, pids: set[int], timeout_s: float) -> None:
        """On another thread, since looking up a process that is stuck in the driver blocks."""

        def learn() -> None:
            for pid in pids:
                self._table.learn(pid)

        if pids and (self._learning is None or self._learning.done()):
            self._learning = self._worker.submit(learn)
            if wait([self._learning], timeout_s).done:
                self._learning.result()
        self._table.keep(pids)
