"""Samples TPUs: the chips on the PCI bus, combined with whatever metrics are available."""

import itertools
import math
import re
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import Device, DeviceProcess, DevicesSampled
from tuiwatch.core.locks import host_name
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.processes import ProcessTable
from tuiwatch.devices.tpu import tpu_info
from tuiwatch.devices.tpu.chips import find_devices, find_owners
from tuiwatch.devices.tpu.readings import Readings

if TYPE_CHECKING:
    from tuiwatch.devices.tpu.runtime import RuntimeClient

VENDOR = "google"
DEFAULT_ADDRESS = "localhost:8431"
OWNERS_INTERVAL_S = 10.0
FALLBACK_INTERVAL_S = 15.0
EMPTY_FALLBACK_INTERVAL_S = 60.0

_ADDRESS = re.compile(r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+]):(?P<port>[0-9]{1,5})")
_THIS_MACHINE = re.compile(r"(localhost|127\.[\d.]+|\[::1]):")


def check_address(address: str) -> None:
    parts = _ADDRESS.fullmatch(address)
    if not parts or not 0 < int(parts["port"]) < 65536:
        raise UsageError(
            f"--tpu-address {address!r} is not a host and a port.",
            hint=f"Write it as in {DEFAULT_ADDRESS}.",
        )


class TpuSampler:
    """Samples TPUs. Contacts a metric server only if there are chips, or `address` is given."""

    def __init__(
        self, address: str | None = None, *, root: Path = Path("/"), fallback: bool = True
    ) -> None:
        self.address = address or DEFAULT_ADDRESS
        self.table = ProcessTable()
        is_local = bool(_THIS_MACHINE.match(self.address))
        self.local = find_devices(root) if is_local else []
        self.wanted = bool(address or self.local)
        self._root = root
        self._client: RuntimeClient | None = None
        self._fallback = _TpuInfoFallback() if self.wanted and is_local and fallback else None
        self._owners: dict[str, list[int]] = {}
        self._owners_at = -math.inf
        self._most_reported = 0

    def sample(self, timeout_s: float = 0) -> DevicesSampled:
        """The current readings. Blocks for one gRPC call, plus `timeout_s` for `tpu-info`."""
        empty = DevicesSampled(host=host_name(), vendor=VENDOR, kind="tpu")
        if not self.wanted:
            return replace(empty, absent="no TPU chips were found")
        readings = self._read_server()
        reported = []
        if readings:
            paired = self.local[0].model.paired if self.local else None
            reported = readings.devices(duty_by_chip=paired)
        elif self._fallback:
            reported = self._fallback.devices(timeout_s)
        self._find_owners()
        if not (devices := self._with_chips(reported, answered=readings is not None)):
            reason = "has no readings" if readings else "does not answer"
            return replace(empty, problem=f"the TPU metric server at {self.address} {reason}")
        return replace(empty, time=time.time(), devices=devices)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _read_server(self) -> Readings | None:
        if self._client is None:
            from tuiwatch.devices.tpu.runtime import RuntimeClient

            self._client = RuntimeClient(self.address)
        return self._client.read()

    def _find_owners(self) -> None:
        if self.local and time.monotonic() - self._owners_at > OWNERS_INTERVAL_S:
            self._owners_at = time.monotonic()
            self._owners = find_owners({d.node for d in self.local if d.node}, self._root)
            pids = set(itertools.chain(*self._owners.values()))
            for pid in pids:
                self.table.learn(pid)
            self.table.keep(pids)

    def _with_chips(self, reported: list[Device], *, answered: bool) -> tuple[Device, ...]:
        """The reported devices, then a "no metrics" device for each other known one."""
        self._most_reported = max(self._most_reported, len(reported))
        count = max(len(reported), len(self.local) or self._most_reported)
        taken = {device.index for device in reported}
        unused = (index for index in itertools.count() if index not in taken)
        model = self.local[0].model if self.local else None
        devices = []
        for position in range(count):
            pids = self._owners_of(position, len(reported))
            if position < len(reported):
                device = reported[position]
            else:
                problem = "no metrics"
                if pids and not answered:
                    problem += ": its owner's metric server does not answer"
                device = Device(
                    kind="tpu",
                    index=next(unused),
                    id=f"tpu-{position}",
                    fault="no_metrics",
                    problem=problem,
                )
            devices.append(
                replace(
                    device,
                    name=model.name if model else "TPU",
                    memory_total_bytes=device.memory_total_bytes
                    or (model.hbm_bytes if model else None),
                    processes=tuple(self.table.describe(DeviceProcess(pid=pid)) for pid in pids),
                    processes_known=bool(pids),  # Other users' processes cannot be seen.
                )
            )
        return tuple(devices)

    def _owners_of(self, position: int, reported: int) -> list[int]:
        if self.local and reported in (0, len(self.local)):
            return self._owners.get(self.local[position].node or "", [])
        # The counts differ, so ids cannot be matched to chips.
        all_owners = set(itertools.chain(*self._owners.values()))
        return list(all_owners) if len(all_owners) == 1 and position < reported else []


class _TpuInfoFallback:
    """Runs `tpu-info` periodically, and less often while it reports no devices."""

    def __init__(self) -> None:
        self._worker = DaemonWorker("tpu-info")
        self._running: Future[Readings] | None = None
        self._started_at = -math.inf
        self._devices: list[Device] = []

    def devices(self, timeout_s: float) -> list[Device]:
        age_s = time.time() - self._started_at
        interval_s = FALLBACK_INTERVAL_S if self._devices else EMPTY_FALLBACK_INTERVAL_S
        if not self._running and age_s > interval_s:
            self._started_at = time.time()
            self._running = self._worker.submit(tpu_info.read) if tpu_info.is_installed() else None
        if self._running and wait([self._running], timeout_s).done:
            found = self._running.result().devices(duty_by_chip=False)
            self._running = None
            self._devices = [replace(device, read_at=self._started_at) for device in found]
        return self._devices
