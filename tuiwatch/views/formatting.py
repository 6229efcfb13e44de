"""Numbers and a run's figures as short texts, shared by every view."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

from tuiwatch.core import units
from tuiwatch.core.events import CodeRecorded, SlurmStatus
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration
from tuiwatch.state import Run, State
from tuiwatch.state.headline import headline
from tuiwatch.state.series import Point
from tuiwatch.views.slurm import ENDED_BY_SLURM

Tone = Literal["plain", "good", "warn", "bad", "dim", "heading"]

UNKNOWN = units.UNKNOWN


def value(number: float | None) -> str:
    """A metric's value in at most nine characters, or a dash if it is unknown."""
    if number is None or not math.isfinite(number):
        return UNKNOWN if number is None else str(number)
    size = abs(number)
    if size and not 1e-3 <= size < 1e8:
        mantissa, exponent = f"{number:.2e}".split("e")
        return f"{mantissa}e{int(exponent)}"
    return f"{number:.{4 if size < 100 else 2 if size < 1e4 else 0}f}"


def point(found: Point | None) -> str:
    """A value with its step, as in `1.3010 at 1100`."""
    if found is None:
        return UNKNOWN
    return value(found.value) if found.step is None else f"{value(found.value)} at {found.step}"


def hours(number: float | None) -> str:
    if number and number < 0.0005:
        return "<0.001"
    return UNKNOWN if number is None else f"{number:.{2 if number >= 0.1 else 3}f}"


def cpu_use(run: Run) -> str | None:
    """`340% of a core, 1h12m in all`."""
    now, total_s = run.usage.cpu_percent, run.usage.cpu_s
    parts = [
        None if now is None else f"{now:.0f}% of a core",
        None if total_s is None else f"{format_duration(total_s)} in all",
    ]
    return ", ".join(filter(None, parts)) or None


def memory_use(run: Run) -> str | None:
    """`12.1 GB, highest seen 14.0 GB`."""
    now, peak = run.usage.memory_bytes, run.usage.peak_memory_bytes
    parts = [now and units.format_size(now), peak and f"highest seen {units.format_size(peak)}"]
    return ", ".join(part for part in parts if part) or None


def commit_text(code: CodeRecorded) -> str:
    """`main 4f2a91c, 2 files changed`."""
    place = " ".join(filter(None, [code.branch, code.commit[:7] if code.commit else "(no commit)"]))
    return f"{place}, {plural(code.changed_files, 'file')} changed" if code.changed_files else place


def measure(number: float | None, unit: str) -> str:
    """A reading rounded to a whole number, with its unit, or a dash if it is unknown."""
    return UNKNOWN if number is None else f"{number:.0f}{unit}"


def count(number: int) -> str:
    """A count in full up to 99,999, and abbreviated above that: `123k`, `4.5M`."""
    for scale, unit in (10**9, "G"), (10**6, "M"):
        if number >= scale:
            return f"{number * 10 // scale / 10:g}{unit}"
    return f"{number // 1000}k" if number >= 100_000 else str(number)


def done_and_total(run: Run) -> tuple[int | None, int | None]:
    """The run's step and total steps or, if it has no step, its stage's item counts."""
    if (slurm := run.latest(SlurmStatus)) and slurm.tasks:
        ran = (slurm.tasks.get(state, 0) for state in ("COMPLETED", "FAILED", *ENDED_BY_SLURM))
        return sum(ran), sum(slurm.tasks.values())
    if run.step is None and (stage := run.stage):
        return stage.count, stage.total
    return run.step, run.total_steps


def queue_place(run: Run) -> int | None:
    """The run's place in the queue for GPUs, from 1."""
    return run.job.place if run.job else None


def progress(run: Run) -> str:
    if place := queue_place(run):
        return f"place {place}"
    done, total = done_and_total(run)
    if done is None:
        return UNKNOWN
    return f"{count(done)}/{count(total)}" if total else count(done)


def eta(run: Run) -> str:
    seconds = run.eta_s if run.status == "running" or run.is_being_written else None
    return UNKNOWN if seconds is None else format_duration(seconds)


def age(moment: float | None, now: float) -> str:
    """`2h ago`, in a unit so coarse that it seldom changes."""
    if moment is None or not 0 < moment <= now + 60:
        return UNKNOWN
    for seconds, unit in (86_400, "d"), (3600, "h"), (60, "m"):
        if now - moment >= seconds:
            return f"{int((now - moment) // seconds)}{unit} ago"
    return "just now"


def headline_text(state: State, run: Run) -> str:
    """The run's headline metric and its value, as in `val_loss 1.3010`."""
    found = headline(state, run)
    return f"{found.name} {value(found.value)}" if found else UNKNOWN


def indexes(placed: Mapping[str, int | None]) -> str:
    """A run's device indexes, as in `0,1` or `0-7`; `2x` if only their number is known."""
    known = sorted(index for index in placed.values() if index is not None)
    if len(known) > 2 and known[-1] - known[0] == len(known) - 1:
        return f"{known[0]}-{known[-1]}"
    return ",".join(map(str, known)) or (f"{len(placed)}x" if placed else UNKNOWN)


def devices_of(run: Run, placed: Mapping[str, int | None]) -> str:
    """As `indexes`. Of a Slurm job's GPUs only the number is known."""
    if slurm := run.latest(SlurmStatus):
        return f"{slurm.gpus}x" if slurm.gpus else UNKNOWN
    return indexes(placed)


def in_order(runs: Iterable[Run]) -> list[Run]:
    """Running runs by start time, then queued ones by place, then finished ones, newest first."""

    def sort_key(run: Run) -> tuple[float, ...]:
        created_at = run.created_at
        if run.finished:
            return 3, -(run.ended_at or run.last_activity_at or run.running_since or created_at)
        if run.status == "running":
            return 0, run.running_since or created_at
        return 1 if run.status == "queued" else 2, queue_place(run) or math.inf, created_at

    return sorted(runs, key=sort_key)
