"""Samples all NVIDIA GPUs, each on its own thread so that a hung GPU delays no other."""

import math
import threading
import time
from concurrent.futures import Future

from msgspec.structs import replace

from tuiwatch.core.events import DevicesSampled
from tuiwatch.core.locks import host_name
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.device_reader import DeviceReader, read_together
from tuiwatch.devices.nvidia.bindings import (
    NO_ANSWER,
    NO_DRIVER,
    bindings_are_usable,
    bindings_problem,
    driver_is_installed,
)
from tuiwatch.devices.processes import ProcessTable

# With another package's pynvml, even these imports can fail.
if bindings_are_usable():
    import pynvml

    from tuiwatch.devices.nvidia.calls import ABSENT_REASONS, BROKEN_REASONS, Caller
    from tuiwatch.devices.nvidia.gpu import Gpu

VENDOR = "nvidia"
START_TIMEOUT_S = 10.0
"""How long the driver may take to start. Without persistence mode, it takes seconds."""
RECOUNT_INTERVAL_S = 10.0


class GpuSampler:
    """Samples the GPUs. Without `detailed`, skips fans, clocks, PCIe and per-process rates."""

    def __init__(self, *, detailed: bool = True) -> None:
        self.table = ProcessTable()
        self.driver_version: str | None = None
        self.cuda_version: str | None = None
        """The newest CUDA version that the driver supports."""
        self._detailed = detailed
        self._lock = threading.Lock()
        self._driver = DaemonWorker("nvml")
        self._initialised = False
        self._counted_at = -math.inf
        self._counting: Future[int] | None = None
        self._readers: list[DeviceReader] = []
        self._no_gpus_sample: DevicesSampled | None = None

    def sample(self, timeout_s: float = START_TIMEOUT_S) -> DevicesSampled | None:
        """Blocks for about `timeout_s` at most. None while the driver is still starting."""
        if not bindings_are_usable():
            if driver_is_installed():
                return DevicesSampled(host=host_name(), vendor=VENDOR, problem=bindings_problem())
            return DevicesSampled(host=host_name(), vendor=VENDOR, absent=NO_DRIVER)
        with self._lock:
            self._count_gpus(0 if self._readers else timeout_s)
            if not self._readers:
                return self._no_gpus_sample and replace(self._no_gpus_sample, time=time.time())
            devices = read_together(self._readers, timeout_s)
            self.table.keep({process.pid for device in devices for process in device.processes})
            described = (
                replace(device, processes=tuple(map(self.table.describe, device.processes)))
                for device in devices
            )
            return DevicesSampled(host=host_name(), vendor=VENDOR, devices=tuple(described))

    def count(self, timeout_s: float) -> int | None:
        """How many GPUs there are, without reading them. None while the driver is starting."""
        if not bindings_are_usable():
            return 0
        with self._lock:
            self._count_gpus(0 if self._no_gpus_sample else timeout_s)
            return len(self._readers) if self._no_gpus_sample else None

    def _count_gpus(self, timeout_s: float) -> None:
        if self._counting is None:
            if time.monotonic() - self._counted_at < RECOUNT_INTERVAL_S:
                return
            self._counted_at = time.monotonic()
            self._counting = self._driver.submit(self._init_and_count)
        empty = DevicesSampled(host=host_name(), vendor=VENDOR)
        try:
            count = self._counting.result(timeout_s)
        except TimeoutError:
            if time.monotonic() - self._counted_at >= START_TIMEOUT_S:
                self._no_gpus_sample = replace(empty, problem=NO_ANSWER)
            return
        except pynvml.NVMLError as error:
            problem = BROKEN_REASONS.get(error.value, f"the NVIDIA driver failed: {error}")
            absent = ABSENT_REASONS.get(error.value)
            self._no_gpus_sample = replace(
                empty, absent=absent, problem=None if absent else problem
            )
        else:
            self._no_gpus_sample = replace(empty, absent="the NVIDIA driver lists no GPU")
            # If the count falls, the missing GPUs stay listed and read as lost.
            for index in range(len(self._readers), count):
                gpu = Gpu(index, self.table.learn, detailed=self._detailed)
                self._readers.append(DeviceReader(gpu, gpu.read))
        self._counting = None

    def _init_and_count(self) -> int:
        if not self._initialised:  # Once only, since each time leaks descriptors.
            pynvml.nvmlInit()
            self._initialised = True
            self.driver_version = Caller().call(pynvml.nvmlSystemGetDriverVersion)
            if cuda := Caller().call(pynvml.nvmlSystemGetCudaDriverVersion):
                self.cuda_version = f"{cuda // 1000}.{cuda % 1000 // 10}"
        return int(pynvml.nvmlDeviceGetCount())
