"""The CPU and memory limits on this process, by control groups of either version."""

from collections.abc import Iterator
from pathlib import Path

from tuiwatch.core.faults import ignoring


class Cgroups:
    """The groups that this process is in, and their parents, any of which may set the limit."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._memory = list(_folders(root, "memory"))
        self._cpu = list(_folders(root, "cpu"))
        self._accounting = list(_folders(root, "cpuacct"))
        self._cpuset = list(_folders(root, "cpuset"))

    def tightest_memory(self, machine_bytes: int) -> tuple[Path, int] | None:
        """The group with the least memory, and its bytes; None if all may use the machine's."""
        limits = [
            (folder, limit)
            for folder in self._memory
            if (limit := _number(folder, "memory.max", "memory.limit_in_bytes"))
        ]
        return min((x for x in limits if x[1] < machine_bytes), key=lambda x: x[1], default=None)

    def tightest_cpu(self, machine_cores: int) -> tuple[Path, float] | None:
        """The group with the least CPU, and its cores; None if all may use the machine's."""
        limits = [(depth, _quota(folder)) for depth, folder in enumerate(self._cpu)]
        limits += [(0, _pinned_cores(folder)) for folder in self._cpuset[:1]]
        binding = [(cores, depth) for depth, cores in limits if cores and cores < machine_cores]
        if not binding:
            return None
        cores, depth = min(binding)
        return (self._accounting[depth], cores) if depth < len(self._accounting) else None


def memory_used(group: Path) -> int | None:
    """Bytes, without the file cache that the kernel would give up first, as `docker stats`."""
    used = _number(group, "memory.current", "memory.usage_in_bytes")
    stats = _table(group / "memory.stat")
    cache = stats.get("total_inactive_file", stats.get("inactive_file", 0))
    return None if used is None else max(used - cache, 0)


def cpu_seconds(group: Path) -> float | None:
    if (microseconds := _table(group / "cpu.stat").get("usage_usec")) is not None:
        return microseconds / 1e6
    nanoseconds = _number(group, "cpuacct.usage")
    return None if nanoseconds is None else nanoseconds / 1e9


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """From this process's own group upwards."""
    rows = [line.split(":", 2) for line in _text(root / "proc/self/cgroup").splitlines()]
    own = [row for row in rows if controller in row[1].split(",")]
    for _, controllers, path in (own or [row for row in rows if not row[1]])[:1]:
        mount = root / "sys/fs/cgroup" / controllers
        if not mount.is_dir():
            mount = root / "sys/fs/cgroup" / controller
        # A container may be told its path on the host, and yet have its own group at the mount.
        group = Path(path.lstrip("/"))
        yield from (mount / part for part in (group, *group.parents) if (mount / part).is_dir())


def _quota(folder: Path) -> float | None:
    version_1 = f"{_text(folder / 'cpu.cfs_quota_us')} {_text(folder / 'cpu.cfs_period_us')}"
    match (_text(folder / "cpu.max") or version_1).split():
        case [quota, period] if quota.isdigit() and period.isdigit() and int(period):
            return int(quota) / int(period)
    return None


def _pinned_cores(folder: Path) -> float | None:
    listed = _text(folder / "cpuset.cpus.effective") or _text(folder / "cpuset.effective_cpus")
    with ignoring(ValueError):
        spans = [[int(end) for end in span.split("-")] for span in listed.split(",")]
        return sum(span[-1] - span[0] + 1 for span in spans)
    return None


def _number(folder: Path, *names: str) -> int | None:
    return next((int(text) for name in names if (text := _text(folder / name)).isdigit()), None)


def _table(path: Path) -> dict[str, int]:
    rows = (line.partition(" ") for line in _text(path).splitlines())
    return {name: int(value) for name, _, value in rows if value.isdigit()}


def _text(path: Path) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="surrogateescape").strip()
    except OSError:
        return ""
