"""Ticks and their labels, written without matplotlib's math text."""

import math

from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from tuiwatch.state.run_settings import exponent_text, setting_text
from tuiwatch.views.report.scale import Scale

_STEPS = [1, 2, 2.5, 5, 10]


def tick_steps(axis: Axis, last_step: float) -> None:
    units = ((1e9, "G", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4))
    size, unit = next(((s, u) for s, u, least in units if last_step >= least), (1.0, ""))
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda x, _: f"{x / size:.10g}{unit}" if x else "0"))


def tick_values(axis: Axis, scale: Scale) -> None:
    if scale.is_log:
        ticks = _log_ticks(scale)
    else:
        ticks = list(MaxNLocator(6, steps=_STEPS).tick_values(scale.low, scale.high))
    ticks = [tick for tick in ticks if scale.low <= tick <= scale.high]
    # Rounding errors leave 1e-17 where a tick is meant to be at 0.
    zero = 0.0 if scale.is_log else (scale.high - scale.low) * 1e-9
    is_ordinary = all(abs(t) <= zero or 1e-3 <= abs(t) < 1e6 for t in ticks)
    decimals = max((len(f"{t:.9f}".rstrip("0").partition(".")[2]) for t in ticks), default=0)

    def text(tick: float, _: object) -> str:
        tick = 0.0 if abs(tick) <= zero else tick
        if is_ordinary:
            return f"{tick:g}" if scale.is_log else f"{tick:.{decimals}f}"
        return setting_text(float(tick), digits=9) if abs(tick) < 1e5 else exponent_text(tick, 7)

    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(text))


def _log_ticks(scale: Scale) -> list[float]:
    first, last = math.floor(math.log10(scale.low)), math.ceil(math.log10(scale.high))
    decades = math.log10(scale.high) - math.log10(scale.low)
    factors = (1, 2, 5) if decades < 2.6 else (1,)
    powers = (power for power in range(first, last + 1) if power % math.ceil(decades / 7) == 0)
    return [factor * 10.0**power for power in powers for factor in factors]
