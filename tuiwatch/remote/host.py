"""Another machine as a viewer's source."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from typing import ClassVar, Self

import anyio
import msgspec
from msgspec.structs import replace

from tuiwatch import __version__
from tuiwatch.core import codec, events
from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Device, DeviceProcess, Event, JournalRead, LinkStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.masking import mask_text
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.source import Source
from tuiwatch.core.tasks import background_tasks
from tuiwatch.remote import block_payload, shell_gauges
from tuiwatch.remote.clock import by_local_clock
from tuiwatch.remote.connection import Connection, NotServingError
from tuiwatch.remote.protocol import Call, Frame
from tuiwatch.remote.reconnect import keep_connected
from tuiwatch.remote.ssh import LinkError, Shell, Ssh

_CPU_WINDOW_S = 0.2


class HostSource(Source):
    """The host's devices and runs. With `only`, a name or an id, just the runs that it matches."""

    _host_by_run: ClassVar[dict[str, str]] = {}
    """Which host reports each run, for when two names lead to one machine or one home."""

    def __init__(
        self,
        ssh: Ssh,
        command: str | None = None,
        *,
        only: str | None = None,
        summaries: bool = False,
        takes_blocks: bool = False,
    ) -> None:
        """With `takes_blocks`, long histories come as `MetricBlock`s if the host can send those."""
        self._summaries, self._takes_blocks = summaries, takes_blocks
        self._ssh, self._name, self._command, self._only = ssh, ssh.host, command, only
        self._connection: Connection | None = None
        self._not_serving = False
        self._gauges = shell_gauges.ShellGauges(ssh.host)
        self._runs: dict[str, bool] = {}
        """For each run that the host has reported: whether this source shows it."""
        self._positions: dict[str, JournalRead] = {}
        self._loaded: set[str | None] = set()
        self._has_connected = False

    def owns(self, run: str) -> bool:
        return self._runs.get(run, False)

    def reaches(self, host: str) -> bool:
        return host == self._name

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        def on_drop(problem: str) -> None:
            if self._only and not self._has_connected:
                raise TuiwatchError(f"Cannot reach {self._name}: {problem}.")
            if self._only and not follow:
                raise TuiwatchError(
                    f"The copy of {self._name}/{self._only} was cut short: {problem}."
                )
            bus.publish(LinkStatus(host=self._name, state="unreachable", problem=problem))

        bus.publish(LinkStatus(host=self._name, state="connecting"))
        attempt = functools.partial(self._attempt, bus, follow)
        try:
            if follow:
                await keep_connected(attempt, on_drop)
            else:
                await attempt(lambda: None)
        except LinkError as error:
            on_drop(error.message)

    @contextlib.asynccontextmanager
    async def finding(self, name: str) -> AsyncIterator[str]:
        """Stay connected, to act on the run of this name. Gives its id."""
        async with self.connected():
            yield (await self._connected().call(Call(action="find", run=name))).decode()

    @contextlib.asynccontextmanager
    async def connected(self) -> AsyncIterator[Self]:
        """Stay connected, to make calls without watching the host."""

        async def ignore(frame: Frame, payload: bytes) -> None:
            pass

        try:
            async with self._ssh.shell() as shell:
                connection = await self._start(shell, required=True)
                assert connection
                async with background_tasks(
                    functools.partial(connection.listen, ignore), connection.keep_alive
                ):
                    self._connection = connection
                    yield self
        except LinkError as error:
            raise TuiwatchError(f"Cannot reach {self._name}: {error.message}.") from error

    async def load(self, run: str | None) -> None:
        self._loaded.add(run)
        with ignoring(LinkError):  # It is asked again on connecting.
            await self._connected().call(Call(action="load", run=run))

    async def is_live(self, run: str) -> bool:
        return bool(await self._connected().call(Call(action="is_live", run=run)))

    async def request(self, run: str, request: Request) -> None:
        await self._connected().call(Call(action="request", run=run, request=request))

    async def observe(self, subject: Subject) -> Observation:
        if not (connection := self._connected()).can_observe:
            problem = f"The tuiwatch on {self._name} is too old to sample a job."
            raise TuiwatchError(problem, hint="Upgrade it. Its jobs go on meanwhile.")
        answer = await connection.call(Call(action="observe", subject=subject))
        return msgspec.json.decode(answer, type=Observation)

    async def signal(self, process: DeviceProcess, signal: str) -> None:
        await self._connected().call(Call(action="signal", process=process, signal=signal))

    async def output(
        self, run: str, *, follow: bool, tail_bytes: int | None
    ) -> AsyncIterator[bytes]:
        call = Call(action="output", run=run, follow=follow, tail_bytes=tail_bytes)
        async for data in self._connected().stream(call):
            yield data

    def _connected(self) -> Connection:
        if self._connection is None:
            raise LinkError(f"There is no link to a tuiwatch on {self._name} now.")
        return self._connection

    async def _start(self, shell: Shell, *, required: bool) -> Connection | None:
        try:
            connection = None if self._not_serving else await Connection.start(shell, self._command)
        except NotServingError as error:
            if required:
                raise TuiwatchError(f"Cannot use {self._name}: {error}.") from error
            raise
        if connection is None and required:
            hint = "If it is installed, give its path with --remote-command."
            raise TuiwatchError(f"tuiwatch was not found on {self._name}.", hint=hint)
        return connection

    async def _attempt(self, bus: Bus, follow: bool, connected: Callable[[], None]) -> None:
        try:
            async with self._ssh.shell() as shell:
                connection = await self._start(shell, required=bool(self._only))
                connected()
                self._has_connected = True
                mode = f"tuiwatch {connection.version}" if connection else shell_gauges.MODE
                bus.publish(LinkStatus(host=self._name, state="connected", mode=mode))
                if connection:
                    await self._watch(connection, bus, follow)
                else:
                    await self._sample(shell, bus, follow)
        except NotServingError as error:
            self._not_serving = True
            message = f"{self._name} is read through {shell_gauges.MODE}, since {error}."
            bus.publish(Notice(key=f"mode {self._name}", message=message))
            await self._attempt(bus, follow, connected)
        finally:
            self._connection = None

    async def _sample(self, shell: Shell, bus: Bus, follow: bool) -> None:
        bus.publish(*await self._gauges.sample(shell))
        if self._gauges.mode != shell_gauges.MODE:
            bus.publish(LinkStatus(host=self._name, state="connected", mode=self._gauges.mode))
        while True:
            await anyio.sleep(shell_gauges.INTERVAL_S if follow else _CPU_WINDOW_S)
            bus.publish(*await self._gauges.sample(shell))
            if not follow:
                return

    async def _watch(self, connection: Connection, bus: Bus, follow: bool) -> None:
        if connection.version != __version__:
            message = f"{self._name} has tuiwatch {connection.version}, and this is {__version__}."
            bus.publish(Notice(key=f"mode {self._name}", level="info", message=message))

        async def on_events(frame: Frame, payload: bytes) -> None:
            batch = block_payload.decode(payload) if frame.has_blocks else codec.decode(payload)[0]
            await bus.send(self._to_local(batch, connection.clock_ahead_s))
            self.caught_up |= frame.caught_up

        async def load_again() -> None:
            await anyio.sleep(1)  # Once the host knows its runs.
            for run in filter(None, list(self._loaded)):
                await self.load(run)

        since = tuple(self._positions.values())
        everything = None in self._loaded
        watch = Call(
            action="watch",
            vendors=True,
            run=self._only,
            follow=follow,
            everything=everything,
            summaries=self._summaries,
            blocks=self._takes_blocks,
            since=since,
        )
        self._connection = connection
        async with background_tasks(
            functools.partial(connection.listen, on_events), connection.keep_alive, load_again
        ):
            await connection.call(watch)

    def _to_local(self, batch: list[Event], clock_ahead_s: float) -> list[Event]:
        """The events, with the user's name for the host and with times by this machine's clock."""
        kept: list[Event] = []
        for event in batch:
            if isinstance(event, JournalRead):
                self._positions[event.run] = event
            elif ours := self._renamed(event):
                kept.append(by_local_clock(ours, clock_ahead_s))
        return kept

    def _renamed(self, event: Event) -> Event | None:
        """The event with the user's name for the host. None if this source does not show it."""
        match event:
            case events.RunStarted():
                # In a shared home it is shown as this machine's, unless it was asked of the host.
                is_local = not self._only and RunFolder.of(event.run).started() is not None
                claimant = None if is_local else self._host_by_run.setdefault(event.run, self._name)
                self._runs[event.run] = claimant == self._name
                return replace(event, host=self._name) if self.owns(event.run) else None
            case Notice(run=""):
                key = f"{self._name} {event.key or event.message}"
                return replace(event, key=key, message=f"{self._name}: {event.message}")
            case events.RunEvent() | events.AlertRaised() | events.AlertCleared():
                return event if self.owns(event.run or "") else None
            case events.DevicesSampled():
                devices = tuple(map(_with_masked_commands, event.devices))
                return replace(event, host=self._name, devices=devices)
            case events.HostSampled():
                return replace(event, host=self._name)
        return None


def _with_masked_commands(device: Device) -> Device:
    """A host of version 0.1.0 does not mask its processes' commands."""
    processes = (replace(p, command=p.command and mask_text(p.command)) for p in device.processes)
    return replace(device, processes=tuple(processes))
