"""Reads one GPU through NVML. Any call here may block for ever."""

import math
import re
import time
from collections.abc import Callable
from typing import Any

import psutil
import pynvml
from msgspec.structs import replace

from tuiwatch.core.events import Device, DeviceProcess, MigInstance
from tuiwatch.core.events.devices import Fault
from tuiwatch.devices.nvidia.calls import NO_FUNCTION, NOT_SUPPORTED, Caller, ProcessList
from tuiwatch.devices.nvidia.slowdowns import slowdowns

SLOW_INTERVAL_S = 4.5
"""How often to take readings that seldom change or are expensive: PCIe alone takes 40 ms."""
PROCESS_WINDOW_S = 2.0
"""The driver averages a process's utilisation over all the time that it is asked about."""

_SHARES_HOST_MEMORY = re.compile(r"GB10\b|Spark|Tegra|Jetson|Orin|Thor")
_FAULTS: dict[int, tuple[Fault, str]] = {
    pynvml.NVML_ERROR_GPU_IS_LOST: ("lost", "lost: fell off the bus"),
    pynvml.NVML_ERROR_UNKNOWN: ("lost", "lost: the driver cannot reach it"),
    pynvml.NVML_ERROR_RESET_REQUIRED: ("lost", "lost: needs a reset"),
    pynvml.NVML_ERROR_INVALID_ARGUMENT: ("lost", "lost: the driver no longer lists it"),
    pynvml.NVML_ERROR_NO_PERMISSION: ("forbidden", "forbidden: no permission to read it"),
    pynvml.NVML_ERROR_OPERATING_SYSTEM: ("forbidden", "forbidden: blocked by the system"),
}


class Gpu:
    """One GPU's handle and cached readings. Calls `look_up_pid` for each process that it lists."""

    def __init__(self, index: int, look_up_pid: Callable[[int], None], *, detailed: bool) -> None:
        self.caller = Caller()
        self.blank = Device(kind="gpu", index=index, id=f"gpu-{index}", processes_known=False)
        """The GPU with no readings. Its id is the UUID, once the driver has given that."""
        self._look_up_pid = look_up_pid
        self._detailed = detailed
        self._handle: Any = None
        self._has_uuid = False
        self._read_count = 0
        self._slow_read_at = -math.inf
        self._slow_readings = self.blank
        self._instances: list[tuple[MigInstance, Any]] = []
        self._other_lists: list[ProcessList] = []
        self._process_percent: dict[int, float] | None = None

    @property
    def waiting_since(self) -> float | None:
        return self.caller.waiting_since

    def read(self) -> Device:
        """The GPU's current readings, or a device with a `fault` if it cannot be read."""
        errors = self.caller.errors
        errors.clear()
        device = self._read() if self._connect() else None
        if device and pynvml.NVML_ERROR_GPU_IS_LOST not in errors:
            return device
        self._handle, self._has_uuid, self._slow_read_at = None, False, -math.inf
        code = pynvml.NVML_ERROR_GPU_IS_LOST if device else errors[-1]
        fault, problem = _FAULTS.get(code, ("lost", f"lost: the driver answers error {code}"))
        return replace(self.blank, fault=fault, problem=problem)

    def _connect(self) -> bool:
        get = self.caller.get
        if self._handle is None:
            self._handle = get("HandleByIndex", self.blank.index)
        if self._handle is not None and not self._has_uuid:
            uuid = get("UUID", self._handle)
            name = get("Name", self._handle) or self.blank.name or "NVIDIA GPU"
            self.blank = replace(self.blank, id=uuid or self.blank.id, name=name)
            self._has_uuid, self._slow_read_at = uuid is not None, -math.inf
        return self._handle is not None

    def _read(self) -> Device | None:
        caller, handle = self.caller, self._handle
        caller.errors.clear()
        rates = caller.get("UtilizationRates", handle)
        temperature = caller.get_with_fallback("TemperatureV", "Temperature", handle, 0)
        milliwatts = caller.get("PowerUsage", handle)
        used, total = caller.memory(handle)
        if len(caller.errors) == 4 and {NOT_SUPPORTED, NO_FUNCTION}.isdisjoint(caller.errors):
            return None  # All four main readings failed, so the GPU is lost or forbidden.
        shared = caller.error == NOT_SUPPORTED and _SHARES_HOST_MEMORY.search(self.blank.name or "")
        if shared:
            host = psutil.virtual_memory()
            used, total = host.total - host.available, host.total
        reasons = caller.get_with_fallback(
            "CurrentClocksEventReasons", "CurrentClocksThrottleReasons", handle
        )
        # The second read takes the slow readings too, since the first skips PCIe.
        if due := time.monotonic() - self._slow_read_at > SLOW_INTERVAL_S or self._read_count == 1:
            self._slow_read_at = time.monotonic()
            self._read_slow()
        self._read_count += 1
        instances = self._read_instances()
        if total is None and instances:  # The whole GPU's figures need privileges.
            used = _sum([instance.memory_used_bytes for instance in instances])
            total = _sum([instance.memory_total_bytes for instance in instances])
        processes, known = self._read_processes(every_list=due)
        return replace(
            self._slow_readings,
            utilization_percent=None if rates is None else rates.gpu,
            memory_used_bytes=used,
            memory_total_bytes=total,
            memory_shared=bool(shared),
            temperature_c=temperature,
            power_watts=_scaled(milliwatts, 1000),
            slowed_by=slowdowns(reasons or 0),
            instances=instances,
            processes=processes,
            processes_known=known,
        )

    def _read_slow(self) -> None:
        get, handle = self.caller.get, self._handle
        self._find_instances()
        self._slow_readings = replace(
            self.blank,
            power_limit_watts=_scaled(get("EnforcedPowerLimit", handle), 1000),
            ecc_uncorrected=get("TotalEccErrors", handle, 1, pynvml.NVML_VOLATILE_ECC),
        )
        if not self._detailed:
            return
        self._read_process_rates()
        sent, received = (
            get("PcieThroughput", handle, direction) if self._read_count else None
            for direction in (pynvml.NVML_PCIE_UTIL_TX_BYTES, pynvml.NVML_PCIE_UTIL_RX_BYTES)
        )
        self._slow_readings = replace(
            self._slow_readings,
            fan_percent=get("FanSpeed", handle),
            sm_clock_mhz=get("ClockInfo", handle, pynvml.NVML_CLOCK_SM),
            memory_clock_mhz=get("ClockInfo", handle, pynvml.NVML_CLOCK_MEM),
            ecc_corrected=get("TotalEccErrors", handle, 0, pynvml.NVML_VOLATILE_ECC),
            pcie_tx_bytes_per_s=None if sent is None else sent * 1024,
            pcie_rx_bytes_per_s=None if received is None else received * 1024,
        )

    def _find_instances(self) -> None:
        get = self.caller.get
        self._instances = []
        if not (get("MigMode", self._handle) or [False])[0]:
            return
        for index in range(get("MaxMigDeviceCount", self._handle) or 0):
            if (handle := get("MigDeviceHandleByIndex", self._handle, index)) is not None:
                instance = MigInstance(
                    index=index,
                    id=get("UUID", handle) or f"{self.blank.id}/{index}",
                    name=get("Name", handle),
                    gpu_instance=get("GpuInstanceId", handle),
                    compute_instance=get("ComputeInstanceId", handle),
                )
                self._instances.append((instance, handle))

    def _read_instances(self, *, retry: bool = True) -> tuple[MigInstance, ...]:
        instances = []
        for instance, handle in self._instances:
            used, total = self.caller.memory(handle)
            if total is None and retry:  # Handles go stale when the GPU is repartitioned.
                self._find_instances()
                return self._read_instances(retry=False)
            instances.append(replace(instance, memory_used_bytes=used, memory_total_bytes=total))
        return tuple(instances)

    def _read_process_rates(self) -> None:
        since_us = int((time.time() - PROCESS_WINDOW_S) * 1e6)
        samples = self.caller.get("ProcessUtilization", self._handle, since_us)
        if samples is None:
            none_busy = self.caller.error == pynvml.NVML_ERROR_NOT_FOUND
            self._process_percent = {} if none_busy else None
            return
        samples.sort(key=lambda sample: sample.timeStamp)
        self._process_percent = {s.pid: s.smUtil for s in samples if s.smUtil <= 100}

    def _read_processes(self, *, every_list: bool) -> tuple[tuple[DeviceProcess, ...], bool]:
        """The GPU's processes, and whether the list is complete.

        Without `every_list`, the MPS and graphics lists are read only if they last had entries.
        """
        others: list[ProcessList] = ["MPSCompute", "Graphics"] if every_list else self._other_lists
        places: list[tuple[str | None, Any]] = [(i.id, handle) for i, handle in self._instances]
        places = places or [(None, self._handle)]
        found: dict[tuple[int, str | None], DeviceProcess] = {}
        known, self._other_lists = True, []
        kind: ProcessList
        for kind in ("Compute", *others):
            for instance, handle in places:
                listed = self.caller.processes(kind, handle)
                known &= listed is not None or kind != "Compute"
                if listed and kind not in ("Compute", *self._other_lists):
                    self._other_lists.append(kind)
                for pid, memory in listed or ():
                    if (pid, instance) not in found:
                        self.caller.call(self._look_up_pid, pid)
                        found[pid, instance] = DeviceProcess(
                            pid=pid,
                            memory_bytes=memory,
                            utilization_percent=self._percent_of(pid),
                            computes=kind != "Graphics",
                            instance=instance,
                        )
                    if kind == "Graphics":
                        found[pid, instance] = replace(found[pid, instance], draws=True)
        return tuple(found.values()), known

    def _percent_of(self, pid: int) -> float | None:
        return None if self._process_percent is None else self._process_percent.get(pid, 0)


def _scaled(value: int | None, per_unit: int) -> float | None:
    return None if value is None else value / per_unit


def _sum(values: list[int | None]) -> int | None:
    return None if None in values else sum(value or 0 for value in values)
