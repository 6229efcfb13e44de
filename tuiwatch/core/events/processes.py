"""What a run's own processes use."""

from tuiwatch.core.events.base import RunEvent


class ProcessesUsed(RunEvent, frozen=True, kw_only=True, tag="processes"):
    """The CPU time and the memory of all of a job's processes together."""

    cpu_s: float
    """The CPU seconds that they used in `interval_s`."""
    interval_s: float
    memory_bytes: int | None = None
    """Memory that several of them share is counted once, where the system can tell."""
    is_still: bool = False
    """Whether they were all blocked: hardly any CPU time or I/O, and no timed sleep."""
