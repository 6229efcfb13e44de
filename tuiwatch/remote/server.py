"""`tuiwatch serve`: this machine's events on stdout, for a viewer at the other end of ssh."""

import functools
import os
import time
import zlib
from collections.abc import Sequence

import anyio
import msgspec

from tuiwatch import __version__
from tuiwatch.core import codec
from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, JournalRead, RunRewound, RunStarted
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.locks import host_name
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.source import Source
from tuiwatch.core.sources import Sources
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices.discovery import Discovery, NamedJob
from tuiwatch.devices.source import DeviceSource
from tuiwatch.jobs.followed import FollowedRun
from tuiwatch.jobs.observing import observe
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import StoredRuns, find_run, is_outside_id, require_run
from tuiwatch.remote.merged_vendors import MergedVendors
from tuiwatch.remote.protocol import GREETING, HEARTBEAT_S, VERSION, Call, Frame, Hello
from tuiwatch.slurm.sources import find_new_jobs, slurm_sources, source_of

GIVE_UP_S = 60.0
"""A viewer that has been silent for this long has gone, whatever sshd thinks."""
BATCH_INTERVAL_S = 0.2


class _ServedRuns(RunsSource):
    """Resumes where the viewer was, and gives a long history only when that is asked for."""

    def __init__(
        self,
        only: list[str] | None,
        since: Sequence[JournalRead],
        *,
        outline: bool,
        summaries: bool,
    ) -> None:
        super().__init__(only, summaries=summaries)
        self._since = {position.run: position for position in since}
        self._outline = outline
        self._wanted |= self._since.keys()

    def _includes(self, started: RunStarted) -> bool:
        return started.host in (None, host_name())  # A shared home has other hosts' runs too.

    def _open_run(self, started: RunStarted) -> FollowedRun:
        since = self._since.pop(started.run, None)
        outline = self._outline and since is None and started.run not in self._wanted_in_full
        since = since or JournalRead(run=started.run, files={})
        return FollowedRun(
            RunFolder.of(started.run), started, since, outline=outline, summary=self._summaries
        )

    def _follow_wanted(self, bus: Bus) -> None:
        for run in [run for run in self._wanted_in_full if run in self._followed]:
            if self._followed[run].partial:
                self._followed.pop(run).close()
                bus.publish(RunRewound(run=run), JournalRead(run=run, files={}))
        super()._follow_wanted(bus)


class Server:
    def __init__(self, tpu_address: str | None) -> None:
        self._tpu_address = tpu_address
        self._sources = Sources(RunsSource())
        self._stream = zlib.compressobj(3)
        self._sending = anyio.Lock()
        self._calls: dict[int, anyio.CancelScope] = {}
        self._merged: MergedVendors | None = None

    async def serve(self) -> None:
        hello = Hello(protocol=VERSION, version=__version__, time=time.time(), can_observe=True)
        await _write(GREETING + msgspec.json.encode(hello) + b"\n")
        unread = b""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._send_heartbeats)
            while data := await _read():
                *lines, unread = (unread + data).split(b"\n")
                for line in lines:
                    with ignoring(msgspec.DecodeError):  # A later version's call.
                        tasks.start_soon(self._answer, msgspec.json.decode(line, type=Call))
            tasks.cancel_scope.cancel()

    async def _send_heartbeats(self) -> None:
        while True:
            await anyio.sleep(HEARTBEAT_S)
            await self._send(Frame())

    async def _answer(self, call: Call) -> None:
        if call.action == "ping":
            return
        if call.action == "cancel":
            self._calls.get(call.number, anyio.CancelScope()).cancel()
            return
        with self._calls.setdefault(call.number, anyio.CancelScope()):
            try:
                await self._send(Frame(number=call.number), await self._handle_call(call))
            except Exception as error:
                await self._send(Frame(number=call.number, error=report(error)))
        del self._calls[call.number]

    async def _handle_call(self, call: Call) -> bytes:
        sources, run = self._sources, call.run or ""
        # A run that is not being watched can be acted on all the same.
        watching = next((source for source in sources.all if source.owns(run)), None)
        owner = watching or _outside_job(run) or source_of(run)
        match call.action:
            case "watch":
                await self._watch(call)
            case "load":
                await sources.load(call.run)
            case "find":
                await in_daemon_thread(lambda: find_new_jobs([run], wants_newest=True))
                return (run if _outside_job(run) else require_run(run).id).encode()
            case "is_live":
                return b"yes" if await owner.is_live(run) else b""
            case "request" if call.request:
                await owner.request(run, call.request)
            case "signal" if call.process and call.signal:
                await sources.signal(host_name(), call.process, call.signal)
            case "observe" if call.subject:
                return msgspec.json.encode(await observe(call.subject, self._tpu_address))
            case "output":
                async for data in owner.output(run, follow=call.follow, tail_bytes=call.tail_bytes):
                    await self._send(Frame(number=call.number, more=True), data)
            case _:
                raise TuiwatchError(f"This tuiwatch cannot {call.action}.")
        return b""

    async def _watch(self, call: Call) -> None:
        self._merged = None if call.vendors else MergedVendors()
        only: list[str] | None = None
        outside: list[Source] = [Discovery()]
        if call.run and (job := _outside_job(call.run)):
            only, outside = [], [job]
        elif call.run:
            await in_daemon_thread(
                lambda: find_new_jobs([call.run or ""], wants_newest=call.follow)
            )
            only, outside = [run.run for run in StoredRuns().require(call.run).runs], []
        runs = _ServedRuns(
            only,
            call.since,
            outline=call.follow and not only,
            summaries=call.summaries and not call.follow,
        )
        self._sources = Sources(
            *slurm_sources(only), runs, DeviceSource(self._tpu_address), *outside
        )
        if call.everything:
            await runs.load(None)
        if not call.follow:
            await self._sources.read_once(self._send_events)
            return
        bus = Bus()
        with bus.subscribe() as batches:
            async with background_tasks(functools.partial(self._sources.publish, bus, follow=True)):
                await self._forward(batches, runs)

    async def _forward(self, batches: Subscription, runs: RunsSource) -> None:
        sent_caught_up = False
        while True:
            caught_up = runs.caught_up
            batch = batches.take()
            if batch or caught_up != sent_caught_up:
                sent_caught_up = caught_up
                await self._send(Frame(caught_up=caught_up), self._encode(batch))
            await anyio.sleep(BATCH_INTERVAL_S if len(batch) < 1000 else 0)

    async def _send_events(self, events: list[Event]) -> None:
        await self._send(Frame(), self._encode(events))

    def _encode(self, events: list[Event]) -> bytes:
        return codec.encode(list(map(self._merged.convert, events)) if self._merged else events)

    async def _send(self, frame: Frame, payload: bytes = b"") -> None:
        async with self._sending:
            with anyio.CancelScope(shield=True):  # Half a frame would spoil all that follow.
                data = self._stream.compress(msgspec.json.encode(frame) + b"\n" + payload)
                data += self._stream.flush(zlib.Z_SYNC_FLUSH)
                await _write(len(data).to_bytes(4) + data)


def _outside_job(reference: str) -> Source | None:
    return NamedJob(reference) if is_outside_id(reference) and not find_run(reference) else None


async def _read() -> bytes:
    with anyio.move_on_after(GIVE_UP_S), ignoring(OSError):
        await anyio.wait_readable(0)
        return os.read(0, 1 << 16)
    return b""


async def _write(data: bytes) -> None:
    os.set_blocking(1, False)
    rest = memoryview(data)
    while rest:
        try:
            with anyio.fail_after(GIVE_UP_S):
                await anyio.wait_writable(1)
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:
            continue
        except OSError:
            os._exit(0)  # The viewer has gone, and nothing here needs saving.
