"""Decodes NVML's bit mask of the reasons why a GPU is throttled."""

from tuiwatch.core.events.devices import Slowdown

_BITS: dict[Slowdown, int] = {
    "power_cap": 0x4,
    "heat": 0x20 | 0x40,
    "hardware": 0x8,
    "power_brake": 0x80,
}


def slowdowns(reasons: int) -> tuple[Slowdown, ...]:
    """The causes of throttling set in `reasons`. Harmless bits, such as idle, are ignored."""
    return tuple(why for why, bits in _BITS.items() if bits & reasons)
