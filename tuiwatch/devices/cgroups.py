"""This process's CPU and memory limits, from cgroups v1 or v2."""

from collections.abc import Iterator
from pathlib import Path

from tuiwatch.core.faults import ignoring


class Cgroups:
    """The groups that this process is in, and their parents, any of which may set the limit."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._memory = list(_group_folders(root, "memory"))
        self._cpu = list(_group_folders(root, "cpu"))
        self._accounting = list(_group_folders(root, "cpuacct"))
        self._cpuset = list(_group_folders(root, "cpuset"))

    def tightest_memory(self, machine_bytes: int) -> tuple[Path, int] | None:
        """The group with the lowest memory limit, and its bytes. None if no limit applies."""
        limits = [
            (folder, limit)
            for folder in self._memory
            if (limit := _read_number(folder, "memory.max", "memory.limit_in_bytes"))
        ]
        return min((x for x in limits if x[1] < machine_bytes), key=lambda x: x[1], default=None)

    def tightest_cpu(self, machine_cores: int) -> tuple[Path, float] | None:
        """The group with the lowest CPU limit, and its cores. None if no limit applies."""
        limits = [(depth, _quota_cores(folder)) for depth, folder in enumerate(self._cpu)]
        limits += [(0, _pinned_cores(folder)) for folder in self._cpuset[:1]]
        binding = [(cores, depth) for depth, cores in limits if cores and cores < machine_cores]
        if not binding:
            return None
        cores, depth = min(binding)
        return (self._accounting[depth], cores) if depth < len(self._accounting) else None


def memory_used(group: Path) -> int | None:
    """The group's memory in bytes, less its inactive file cache, as `docker stats` shows it."""
    used = _read_number(group, "memory.current", "memory.usage_in_bytes")
    stats = _read_stats(group / "memory.stat")
    cache = stats.get("total_inactive_file", stats.get("inactive_file", 0))
    return None if used is None else max(used - cache, 0)


def cpu_seconds(group: Path) -> float | None:
    if (microseconds := _read_stats(group / "cpu.stat").get("usage_usec")) is not None:
        return microseconds / 1e6
    nanoseconds = _read_number(group, "cpuacct.usage")
    return None if nanoseconds is None else nanoseconds / 1e9


def _group_folders(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's group for `controller`, then those of its ancestors."""
    rows = [line.split(":", 2) for line in _read(root / "proc/self/cgroup").splitlines()]
    own = [row for row in rows if controller in row[1].split(",")]
    for _, controllers, path in (own or [row for row in rows if not row[1]])[:1]:
        mount = root / "sys/fs/cgroup" / controllers
        if not mount.is_dir():
            mount = root / "sys/fs/cgroup" / controller
        # A container may see its group's path on the host, though the group is at the mount's root.
        group = Path(path.lstrip("/"))
        yield from (mount / part for part in (group, *group.parents) if (mount / part).is_dir())


def _quota_cores(folder: Path) -> float | None:
    version_1 = f"{_read(folder / 'cpu.cfs_quota_us')} {_read(folder / 'cpu.cfs_period_us')}"
    match (_read(folder / "cpu.max") or version_1).split():
        case [quota, period] if quota.isdigit() and period.isdigit() and int(period):
            return int(quota) / int(period)
    return None


def _pinned_cores(folder: Path) -> float | None:
    listed = _read(folder / "cpuset.cpus.effective") or _read(folder / "cpuset.effective_cpus")
    with ignoring(ValueError):
        spans = [[int(end) for end in span.split("-")] for span in listed.split(",")]
        return sum(span[-1] - span[0] + 1 for span in spans)
    return None


def _read_number(folder: Path, *names: str) -> int | None:
    return next((int(text) for name in names if (text := _read(folder / name)).isdigit()), None)


def _read_stats(path: Path) -> dict[str, int]:
    rows = (line.partition(" ") for line in _read(path).splitlines())
    return {name: int(value) for name, _, value in rows if value.isdigit()}


def _read(path: Path) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="surrogateescape").strip()
    except OSError:
        return ""
