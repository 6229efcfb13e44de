"""The text of `--log` messages. Users grep it, so the wording must not change."""

import math

from tuiwatch.core.events import Device, PodStatus
from tuiwatch.core.units import format_duration, format_memory, format_utc
from tuiwatch.state.names import is_learning_rate

_METRIC_ORDER = ("loss", "eval_loss", "lr", "grad_norm")


def metrics(
    values: dict[str, float], step: int | None, total: int | None, epoch: float | None
) -> str:
    parts = []
    if step is not None:
        parts.append(f"step {step}/{total} ({100 * step // total}%)" if total else f"step {step}")
    if (epoch := values.get("epoch", epoch)) is not None:
        parts.append(f"epoch {epoch:.2f}")
    named = [("lr" if name == "learning_rate" else name, v) for name, v in values.items()]
    named.sort(
        key=lambda item: (
            _METRIC_ORDER.index(item[0]) if item[0] in _METRIC_ORDER else len(_METRIC_ORDER)
        )
    )
    parts += [f"{name} {number(v, is_learning_rate(name))}" for name, v in named if name != "epoch"]
    return ", ".join(parts)


def number(value: float, scientific: bool = False) -> str:
    """Four decimals, or scientific notation if asked for or if the value is tiny or huge."""
    if not math.isfinite(value):
        return str(value)
    fixed = f"{value:.4f}"
    if not scientific and (value == 0 or float(fixed) != 0) and abs(value) < 1e15:
        return fixed
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def gauges(device: Device, now: float | None) -> str:
    memory = format_memory(device.memory_used_bytes, device.memory_total_bytes)
    parts = [
        None if device.utilization_percent is None else f"{device.utilization_percent:.0f}%",
        None if device.memory_used_bytes is None else memory,
        None if device.temperature_c is None else f"{device.temperature_c:.0f}°C",
        None if device.power_watts is None else f"{device.power_watts:.0f}W",
        device.problem,
        f"read {format_duration(now - device.read_at)} ago" if now and device.read_at else None,
    ]
    return f"{device.kind} {device.index}: {', '.join(filter(None, parts)) or 'no readings'}"


def pod(status: PodStatus) -> str:
    name = status.pod or status.name
    after = "" if status.age_s is None else f" after {format_duration(status.age_s)}"
    match status.state:
        case "creating":
            return f"creating {status.name}{_bracketed(status.gpu)}"
        case "unavailable":
            return f"{status.gpu} unavailable{_bracketed(status.reason)}"
        case "created":
            rate = status.price_usd_per_hour
            price = None if rate is None else f"${rate:.2f}/h"
            facts = _bracketed(status.gpu, status.data_center, price)
            return f"created {name}{facts}; waiting for SSH"
        case "ready":
            return f"{name} ready{after}; watchdog armed{_time_limit(status)}"
        case "deleting":
            return f"deleting {name}{_bracketed(status.reason)}"
        case "deleted":
            cost = "" if status.cost_usd is None else f", about ${status.cost_usd:.2f}"
            return f"{name} deleted{after}{cost}"
        case "kept":
            return f"{name} kept (--keep-pod)"


def _time_limit(status: PodStatus) -> str:
    if status.keep:
        return ", kept with no time limit once the job starts (--keep-pod)"
    return f", deletes it by {format_utc(status.deadline)} at the latest" if status.deadline else ""


def _bracketed(*parts: str | None) -> str:
    known = ", ".join(filter(None, parts))
    return f" ({known})" if known else ""
