"""The charts of one device's recent readings."""

import math

from tuiwatch.core.events import Device
from tuiwatch.state import Host
from tuiwatch.state.hosts import HISTORY_POINTS
from tuiwatch.views.dashboard.charts.model import FIRST_LOOK, Chart, Curve
from tuiwatch.views.dashboard.parts.charts import GAUGES, GIB

_JUMP_S = 10
"""The charts scroll in jumps, since one that scrolled each second would change every cell."""
_COLOURS = {"%": 2, "G": 7, "W": 1, "°C": 5}


def history_charts(host: Host, device: Device) -> list[Chart]:
    total = device.memory_total_bytes
    ceilings = {"%": 100, "G": total and total * GIB, "W": device.power_limit_watts, "°C": 100}
    origin = math.ceil((host.read_at or 0) / _JUMP_S) * _JUMP_S
    charts = []
    for gauge, (title, scale, unit) in GAUGES.items():
        if series := host.history.get((device.id, gauge)):
            look = FIRST_LOOK._replace(colour=_COLOURS[unit])
            curve = Curve(title, series, origin, scale, look=look)
            last_s = _span_s(len(series))
            charts.append(Chart((curve,), title, ceiling=ceilings[unit], last_s=last_s, unit=unit))
    return charts


def _span_s(readings: int) -> int:
    """A device is read once a second. The axis widens a little before the readings fill it."""
    return next((span for span in (60, 180) if readings < span - _JUMP_S), HISTORY_POINTS)
