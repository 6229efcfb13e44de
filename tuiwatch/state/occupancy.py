"""Decides from its readings whether a device is free, for the queue, the views and the alerts.

The driver's process list is not enough. It includes desktop processes, which leave room for
training, and it omits processes in other containers and, under WSL, those of Windows.
"""

from tuiwatch.core.events import Device, DeviceProcess

_MIB = 2**20
NEGLIGIBLE_BYTES = 40 * _MIB
"""A working CUDA context holds more than this. An idle MPS server holds about 30 MiB."""
DESKTOP_PROCESS_BYTES = 1024 * _MIB
"""A process that both draws and computes is part of the desktop if it holds no more."""
DISPLAY_SERVER_BYTES = 2048 * _MIB
"""A process that only draws is part of the desktop if it holds no more."""
UNLISTED_BYTES = 1536 * _MIB
"""Unexplained memory allowed for an old driver or Windows; at most an eighth of the device."""
UNLISTED_DESKTOP_BYTES = DISPLAY_SERVER_BYTES + DESKTOP_PROCESS_BYTES
"""The same for a desktop whose processes are not listed; at most a quarter of the device."""
QUIET_PERCENT = 10
"""The highest utilisation of a free device."""
DESKTOP_PERCENT = 50
"""The highest utilisation of a free device that has a desktop, or no unexplained memory."""


def users(device: Device) -> list[DeviceProcess]:
    """The listed processes that keep the device from being free."""
    return [process for process in device.processes if not _is_harmless(process)]


def unlisted_use(device: Device) -> str | None:
    """`memory` or `work` if the device has use of that kind that no listed process explains."""
    unlisted_bytes = unlisted_memory(device)
    allowed_bytes = min(UNLISTED_BYTES, (device.memory_total_bytes or 8 * UNLISTED_BYTES) // 8)
    if device.drives_display and device.memory_total_bytes:
        allowed_bytes = min(UNLISTED_DESKTOP_BYTES, device.memory_total_bytes // 4)
    if unlisted_bytes is not None and unlisted_bytes > allowed_bytes:
        return "memory"
    # A job needs memory. With none unexplained, moderate utilisation is the driver's own.
    could_be_a_job = unlisted_bytes is None or unlisted_bytes >= NEGLIGIBLE_BYTES
    has_desktop = device.drives_display or any(p.draws or not p.computes for p in device.processes)
    allowed_percent = QUIET_PERCENT if could_be_a_job and not has_desktop else DESKTOP_PERCENT
    return "work" if (device.utilization_percent or 0) > allowed_percent else None


def unlisted_memory(device: Device) -> int | None:
    """The bytes in use that no listed process explains. None if that cannot be told."""
    if device.memory_used_bytes is None or device.memory_shared:
        return None
    return device.memory_used_bytes - sum(p.memory_bytes or 0 for p in device.processes)


def is_occupied(device: Device) -> bool:
    return bool(users(device) or unlisted_use(device))


def is_free(device: Device) -> bool | None:
    """Whether the device is free, ignoring leases. None if its readings are stale or missing."""
    if is_occupied(device) or device.fault in ("lost", "hung", "forbidden"):
        return False
    has_readings = device.utilization_percent is not None or device.memory_used_bytes is not None
    is_troubled = device.fault or device.problem
    if device.read_at is not None or is_troubled or not (device.processes_known or has_readings):
        return None
    return True


def marks(device: Device) -> str:
    """What to know before reading a device's gauges and users, such as `asleep CPX x8`."""
    found = ["shared"] if device.memory_shared else []
    found += ["asleep"] if device.asleep else []
    if device.instances:
        found.append(f"{device.partition_mode or 'MIG'} x{len(device.instances)}")
    return " ".join(found)


def short_command(process: DeviceProcess) -> str | None:
    """The process's command without its program's folder."""
    if not process.command:
        return None
    program, space, rest = process.command.partition(" ")
    return program.rpartition("/")[2] + space + rest


def _is_harmless(process: DeviceProcess) -> bool:
    held_bytes = process.memory_bytes
    if process.run:
        return False
    if not process.computes:
        return (held_bytes or 0) <= DISPLAY_SERVER_BYTES
    if process.draws:
        return (held_bytes or 0) <= DESKTOP_PROCESS_BYTES
    return held_bytes is not None and 0 < held_bytes < NEGLIGIBLE_BYTES
