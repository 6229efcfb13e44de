"""What a viewer reads from: this machine's runs, log files, devices, another host."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable
from typing import ClassVar

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import DeviceProcess, Event
from tuiwatch.core.observation import Observation, Subject


class Source(ABC):
    """Publishes events, and acts on the runs and processes that those describe."""

    stage: ClassVar[int] = 0
    """When the state is read only once, lower stages go first."""

    caught_up = False
    """While following: whether everything that existed at the start has been published."""

    def recall(self, events: Iterable[Event]) -> None:  # noqa: B027 (few listen to the bus)
        """Receive the runs, statuses and devices that sources of lower stages published."""

    @abstractmethod
    async def publish(self, bus: Bus, *, follow: bool) -> None:
        """Publish what there is now. With `follow`, go on until cancelled."""

    def owns(self, run: str) -> bool:
        """Whether the run with this id came from here."""
        return False

    def reaches(self, host: str) -> bool:
        """Whether this source can signal processes on `host`."""
        return False

    async def load(self, run: str | None) -> None:  # noqa: B027 (most sources hold nothing back)
        """Publish what was held back: the history of `run`, or with None the older runs."""

    async def is_live(self, run: str) -> bool:
        """Whether any process of the run may still be there."""
        return False

    async def request(self, run: str, request: Request) -> None:
        """Ask a run to stop, pause or profile. Returns once asked, not once done."""
        raise TuiwatchError("This run is only read from its logs, so it cannot be controlled.")

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        """The job's raw output, or about its last `tail_bytes`.

        With `follow`, go on until the output ends.
        """
        raise TuiwatchError("This run has no console output.")

    async def observe(self, subject: Subject) -> Observation:
        """Sample the processes of a job on another host."""
        raise TuiwatchError(
            "This run's job is on another machine.", hint="Ask there, or add --ssh."
        )

    async def signal(self, process: DeviceProcess, signal: str) -> None:
        """Send the signal named `signal` to a process on a host that this source reaches."""
        raise TuiwatchError("Processes on this host cannot be signalled.")
