"""The base classes of all events."""

import time
from typing import ClassVar

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A plain value that travels inside events."""


class Event(Record, frozen=True, kw_only=True, tag_field="event"):
    """Something that happened. A subclass's `tag` is its name on disk, and never changes."""

    time: float | None = msgspec.field(default_factory=time.time)
    """Seconds since the epoch; None for a record of a file that has no times."""

    droppable: ClassVar[bool] = False
    """Whether a newer event with the same `topic` makes this one obsolete."""

    @property
    def topic(self) -> object:
        return type(self)


class RunEvent(Event, frozen=True, kw_only=True):
    """Something that happened in a run."""

    run: str = ""
    """The run's id. `tuiwatch.publish` fills it in."""

    offset: int | None = None
    """For an event read from a job's output: how many bytes had been read."""

    @property
    def topic(self) -> object:
        return type(self), self.run


class RentalStatus(RunEvent, frozen=True, kw_only=True):
    """The state of a machine that a run has rented, and must release after its job ends."""

    @property
    def holds_results(self) -> bool:
        """Whether the job's results are still only on that machine."""
        raise NotImplementedError

    @property
    def is_settled(self) -> bool:
        """Whether nothing more will happen to the machine."""
        raise NotImplementedError


class HostEvent(Event, frozen=True, kw_only=True):
    """Something that happened on a machine."""

    host: str

    @property
    def topic(self) -> object:
        return type(self), self.host
