"""Whether a device is free, by its readings. The queue, the screens and the alerts all ask here.

A driver's list of processes is not enough. It names a desktop's processes, which leave room for
training, and it leaves out those of other containers and, under WSL, of Windows.
"""

from tuiwatch.core.events import Device, DeviceProcess

_MIB = 2**20
NEGLIGIBLE_BYTES = 40 * _MIB
"""Too little for a CUDA context that does any work. An idle MPS server holds about 30 MiB."""
DESKTOP_PROCESS_BYTES = 1024 * _MIB
DISPLAY_SERVER_BYTES = 2048 * _MIB
"""The most that a desktop's process holds, and the most if it does nothing but draw."""
UNLISTED_BYTES = 1536 * _MIB
"""What an old driver's reserve or a Windows desktop may take, up to an eighth of the memory."""
QUIET_PERCENT = 10
DESKTOP_PERCENT = 50


def users(device: Device) -> list[DeviceProcess]:
    """The listed processes that keep the device from being free."""
    return [process for process in device.processes if not _is_harmless(process)]


def unlisted_use(device: Device) -> str | None:
    """`memory` or `work`, if the device has some that no listed process explains."""
    unlisted_bytes = _unlisted_bytes(device)
    allowed_bytes = min(UNLISTED_BYTES, (device.memory_total_bytes or 8 * UNLISTED_BYTES) // 8)
    if unlisted_bytes is not None and unlisted_bytes > allowed_bytes:
        return "memory"
    # Work needs memory, so without any, a moderate reading is only the driver's own.
    could_be_a_job = unlisted_bytes is None or unlisted_bytes >= NEGLIGIBLE_BYTES
    has_desktop = any(process.draws or not process.computes for process in device.processes)
    allowed_percent = QUIET_PERCENT if could_be_a_job and not has_desktop else DESKTOP_PERCENT
    return "work" if (device.utilization_percent or 0) > allowed_percent else None


def is_occupied(device: Device) -> bool:
    return bool(users(device) or unlisted_use(device))


def is_free(device: Device) -> bool | None:
    """None if the readings are stale or missing. A tuiwatch job's lease is not considered."""
    if is_occupied(device) or device.fault in ("lost", "hung", "forbidden"):
        return False
    has_readings = device.utilization_percent is not None or device.memory_used_bytes is not None
    if device.read_at is not None or device.fault or not (device.processes_known or has_readings):
        return None
    return True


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


def _unlisted_bytes(device: Device) -> int | None:
    if device.memory_used_bytes is None or device.memory_shared:
        return None
    return device.memory_used_bytes - sum(p.memory_bytes or 0 for p in device.processes)
