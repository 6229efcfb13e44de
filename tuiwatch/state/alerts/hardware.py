"""Alert rules for devices and disks."""

import bisect
import statistics
from collections.abc import Collection, Iterator, Mapping

from tuiwatch.core.events import Device, DeviceUse, DiskUsed
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.units import format_duration, format_memory, format_size
from tuiwatch.state.alerts.alert import ASK_WHY, Alert
from tuiwatch.state.hosts import Host
from tuiwatch.state.occupancy import is_occupied
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series
from tuiwatch.state.streaks import Streaks

_SLOWDOWNS = {
    "heat": ("too hot", "it is too hot", "Check the fans and the air flow."),
    "power_brake": ("power brake", "the power supply asked for it", "Check the supply and cables."),
    "hardware": ("slowed", "of heat or power", "Check the cooling and the power supply."),
}
"""For each cause of throttling: the brief text, the explanation and the advice."""
_MARGIN_PERCENT = 5.0
"""Hysteresis: how far utilisation must recover for an `underused` alert to clear."""


def of_host(
    host: Host, skipped_devices: Collection[str], limits: Thresholds, *, disk: bool
) -> Iterator[Alert]:
    """Alerts for the host's devices, except the ids skipped, and with `disk` for its disk."""
    for device in host.devices:
        if device.id not in skipped_devices:
            is_in_use = is_occupied(device)
            yield from _of_device(device, host.streaks.get(device.id), is_in_use, limits)
    if disk and (sample := host.sample) and sample.disk_total_bytes:
        used, total = sample.disk_used_bytes or 0, sample.disk_total_bytes
        yield from _of_disk("The disk that holds the runs", used, total, limits)


def of_run(run: Run, now: float, limits: Thresholds) -> Iterator[Alert]:
    """Alerts for the devices and the disk that a running job uses."""
    usage, working = run.usage, {}
    for device in usage.current:
        found = list(_of_device(device, usage.streaks.get(device.id), True, limits))
        yield from found
        history = usage.history.get((device.id, "utilization_percent"))
        if history and not any(alert.kind in ("idle_device", "device_lost") for alert in found):
            working[device.id] = history
    yield from underused(run, working, now, limits)
    if disk := run.latest(DiskUsed):
        yield from _of_disk(f"The disk of {disk.path}", disk.used_bytes, disk.total_bytes, limits)


def underused(
    run: Run, histories: Mapping[str, Series], now: float, limits: Thresholds
) -> Iterator[Alert]:
    """An alert if the run's devices are mostly idle, or one lags far behind another.

    `histories` has the utilisation of each of the run's devices, by device id.
    """
    since = now - limits.underused_after
    if run.running_since is None or run.running_since > since:
        return
    means = {
        history.name: statistics.fmean(recent)
        for history in histories.values()
        if history.times[0] <= since
        and (recent := history.values[bisect.bisect_left(history.times, since) :])
    }
    if not means:
        return
    margin = _MARGIN_PERCENT if ("underused", None) in run.alerts else 0.0
    (slowest, least), most = min(means.items(), key=lambda item: item[1]), max(means.values())
    span = format_duration(limits.underused_after)
    if most - least > limits.underused_gap_percent - margin:
        message = (
            f"{slowest} averaged {least:.0f}% over {span}, and another of the run's {most:.0f}%. "
            f"Look for uneven batches, or for work that only one rank does. {ASK_WHY}"
        )
        yield Alert("underused", f"{slowest} lags", message)
    elif most < limits.underused_percent + margin:
        message = f"The run kept its devices only {most:.0f}% busy over {span}. {ASK_WHY}"
        yield Alert("underused", f"only {most:.0f}% busy", message)


def _of_device(
    device: Device | DeviceUse, streaks: Streaks | None, is_in_use: bool, limits: Thresholds
) -> Iterator[Alert]:
    name = f"{device.kind} {device.index}"
    if device.fault in ("lost", "hung"):
        advice = "Look for Xid or amdgpu errors in `dmesg`; it may need a reset or a reboot."
        message = f"{name} is {device.problem or device.fault}. {advice}"
        yield Alert("device_lost", f"{name} {device.fault}", message, device.id)
        return
    if device.ecc_uncorrected:
        message = (
            f"{name} has had {device.ecc_uncorrected} uncorrected memory errors since the driver "
            "started, so its results may be wrong. Move work off it and reset it."
        )
        yield Alert("ecc", "memory errors", message, device.id)
    if streaks is None:
        return
    if streaks.slowed_s is not None and streaks.slowed_s >= limits.throttled_after:
        brief, why, advice = next(w for r, w in _SLOWDOWNS.items() if r in streaks.slowed_by)
        heat = "" if device.temperature_c is None else f" ({device.temperature_c:.0f}°C)"
        yield Alert(
            "throttled", brief, f"{name} is slowed because {why}{heat}. {advice}", device.id
        )
    idle_s = streaks.idle_s(limits.idle_percent)
    if is_in_use and idle_s and idle_s >= limits.idle_after and _holds_memory(device, limits):
        memory = format_memory(device.memory_used_bytes, device.memory_total_bytes)
        message = (
            f"{name} holds {memory} but has done no work for {format_duration(idle_s)}. "
            "Its process may be hung or forgotten; ending it would free the device."
        )
        yield Alert("idle_device", f"{name} is idle", message, device.id)


def _holds_memory(device: Device | DeviceUse, limits: Thresholds) -> bool:
    used, total = device.memory_used_bytes, device.memory_total_bytes
    return bool(used and total and 100 * used / total >= limits.idle_memory_percent)


def _of_disk(disk_name: str, used: int, total: int, limits: Thresholds) -> Iterator[Alert]:
    free = total - used
    if (
        total
        and 100 * used / total >= limits.disk_full_percent
        and free < limits.disk_free_gb * 1e9
    ):
        message = f"{disk_name} has only {format_size(free)} free. Delete old checkpoints or runs."
        yield Alert("disk_full", "disk nearly full", message)
