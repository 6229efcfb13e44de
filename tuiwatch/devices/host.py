"""The machine's CPU, memory, disk and network."""

import math
import os
import re
import time
from pathlib import Path

import psutil

from tuiwatch.core.environment import home
from tuiwatch.core.events import HostSampled
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import host_name
from tuiwatch.devices import cgroups

LIMITS_INTERVAL_S = 30.0

# Traffic on these interfaces stays on the machine, or is also counted on a real interface.
_VIRTUAL_INTERFACE = re.compile(
    r"lo\d*$|veth|docker|br-|virbr|bond|cni|cali|flannel|u?tun|wg|tailscale|.*\.\d+$"
)


class HostSampler:
    """Samples the host. CPU and network are rates, so the first sample has neither."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self._home = home()
        self._limits_at = -math.inf
        self.memory_limit: tuple[Path, int] | None = None
        self.cpu_limit: tuple[Path, float] | None = None
        self._cpu, self._received, self._sent = Rate(), Rate(), Rate()

    def sample(self) -> HostSampled:
        """The current readings. Blocks if the file system of tuiwatch's home hangs."""
        memory = psutil.virtual_memory()
        self._find_limits(memory.total)
        used: int | None = memory.total - memory.available
        if self.memory_limit:
            used = cgroups.memory_used(self.memory_limit[0])
        disk_used, disk_total = disk_space(self._home) or (None, None)
        received, sent = self._network()
        return HostSampled(
            host=host_name(),
            cpu_percent=self._cpu_percent(),
            memory_used_bytes=used,
            memory_total_bytes=self.memory_limit[1] if self.memory_limit else memory.total,
            disk_used_bytes=disk_used,
            disk_total_bytes=disk_total,
            network_rx_bytes_per_s=received,
            network_tx_bytes_per_s=sent,
        )

    def _find_limits(self, machine_bytes: int) -> None:
        if time.monotonic() - self._limits_at < LIMITS_INTERVAL_S:
            return
        self._limits_at = time.monotonic()
        groups = cgroups.Cgroups(self._root)
        self.memory_limit = groups.tightest_memory(machine_bytes)
        if (limit := groups.tightest_cpu(os.cpu_count() or 1)) != self.cpu_limit:
            self.cpu_limit, self._cpu = limit, Rate()

    def _cpu_percent(self) -> float | None:
        if self.cpu_limit:
            group, cores = self.cpu_limit
            share = self._cpu.next(cgroups.cpu_seconds(group), time.monotonic() * cores)
        else:
            times = psutil.cpu_times()._asdict()
            # A guest's time is part of `user` already.
            total = sum(seconds for name, seconds in times.items() if "guest" not in name)
            share = self._cpu.next(total - times["idle"] - times.get("iowait", 0), total)
        return None if share is None else round(min(100 * share, 100.0), 1)

    def _network(self) -> tuple[float | None, float | None]:
        try:
            counters = psutil.net_io_counters(pernic=True, nowrap=False)
        except OSError:
            return None, None
        real = [nic for name, nic in counters.items() if not _VIRTUAL_INTERFACE.match(name)]
        now = time.monotonic()
        return (
            self._received.next(sum(nic.bytes_recv for nic in real), now),
            self._sent.next(sum(nic.bytes_sent for nic in real), now),
        )


def disk_space(path: Path) -> tuple[int, int] | None:
    """Used and total bytes of the disk that holds, or would hold, `path`, less root's reserve."""
    for folder in (path, *path.parents):
        with ignoring(OSError):
            disk = os.statvfs(folder)
            used = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            return (used, used + disk.f_bavail * disk.f_frsize) if disk.f_blocks else None
    return None


class Rate:
    """The rate of a counter between consecutive readings."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None

    def next(self, count: float | None, clock: float) -> float | None:
        """Add a reading, and return the rate since the last. None at first, or after a reset."""
        last, self._last = self._last, None if count is None else (count, clock)
        if count is None or last is None or clock <= last[1] or count < last[0] - 1e-6:
            return None
        return max(count - last[0], 0) / (clock - last[1])
