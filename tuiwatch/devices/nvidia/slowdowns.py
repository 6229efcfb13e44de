"""Why a GPU's clocks are held down, from the driver's bits."""

from tuiwatch.core.events.devices import Slowdown

_BITS: dict[Slowdown, int] = {
    "power_cap": 0x4,
    "heat": 0x20 | 0x40,
    "hardware": 0x8,
    "power_brake": 0x80,
}


def slowdowns(reasons: int) -> tuple[Slowdown, ...]:
    """The other bits, such as that for being idle, are harmless."""
    return tuple(why for why, bits in _BITS.items() if bits & reasons)
