"""Short texts about devices, shared by the dashboard and `status`."""

from tuiwatch.core import units
from tuiwatch.core.events import Device
from tuiwatch.core.units import format_duration
from tuiwatch.state import Host, State, occupancy
from tuiwatch.views.formatting import Tone

IDLE_AFTER_S = 60.0
SLOWDOWN_LABELS = {"heat": "too hot", "hardware": "slowed", "power_brake": "power brake"}


def occupants(state: State, host: Host, device: Device) -> tuple[str, Tone]:
    """Who is using the device: runs by name, and other processes by owner and command."""
    names, streaks = [], host.streaks.get(device.id)
    idle_s = streaks.idle_s(1) if streaks else 0.0
    for process in occupancy.users(device):
        if run := state.runs.get(process.run or ""):
            names.append(state.label(run).removeprefix(f"{run.host}/"))
        else:
            doing = occupancy.short_command(process) or f"pid {process.pid}"
            doing = f"idle for {units.format_coarsely(idle_s)}" if idle_s >= IDLE_AFTER_S else doing
            names.append(f"{process.user}: {doing}" if process.user else doing)
    holders = [
        state.label(run).removeprefix(f"{run.host}/") for run in state.leaseholders(host, device)
    ]
    if device.shared_bytes:
        booked = units.format_gpu_memory(device.shared_bytes)
        sharers = f"{', '.join(holders) or 'shared'} ({booked} booked)"
        names = [sharers, *(name for name in names if name not in holders)]
    if names := names or holders[-1:]:
        return ", ".join(dict.fromkeys(names)), "plain"
    if device.leased:
        return "held by a job", "plain"
    if device.held_for:
        return f"held for {device.held_for}", "dim"
    if occupancy.is_occupied(device):
        return "in use", "dim"
    return ("free", "good") if state.is_free(host, device) else ("", "dim")


def device_warnings(device: Device, now: float) -> str:
    """Throttling, memory errors and the age of stale readings, in a few words."""
    found = [SLOWDOWN_LABELS[why] for why in device.slowed_by if why in SLOWDOWN_LABELS][:1]
    if device.ecc_uncorrected:
        found.append("memory errors")
    if device.read_at:
        found.append(f"{format_duration(now - device.read_at)} old")
    return ", ".join(found)


def device_name(device: Device) -> str:
    """`H100` for `NVIDIA H100 80GB HBM3`."""
    words = (device.name or "").split()
    if words[:2] in (["AMD", "APU"], ["AMD", "GPU"]) or words[1:3] == ["Radeon", "Graphics"]:
        return "AMD APU" if device.memory_shared else "AMD GPU"  # Its model is unknown.
    brands = "NVIDIA", "GEFORCE", "TESLA", "AMD", "RADEON", "INSTINCT", "AI", "PRO"
    words = [w for at, w in enumerate(words) if w.upper() not in brands or "RTX" in words[:at]]
    series = 2 if words[:1] in (["RTX"], ["GTX"], ["RX"], ["TPU"], ["Quadro"], ["TITAN"]) else 1
    return " ".join(words[:series]).split("-")[0] or device.kind.upper()
