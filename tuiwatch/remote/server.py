"""`tuiwatch serve`: this machine's events on stdout, for a viewer at the other end of ssh."""

import functools
import os
import time
import zlib

import anyio
import msgspec

from tuiwatch import __version__
from tuiwatch.core import codec
from tuiwatch.core.bus import Bus, Subscription
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.locks import host_name
from tuiwatch.core.source import Source
from tuiwatch.core.sources import Sources
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.devices.discovery import Discovery, NamedJob
from tuiwatch.devices.source import DeviceSource
from tuiwatch.jobs.observing import observe
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import StoredRuns, find_run, is_outside_id, require_run
from tuiwatch.remote import block_payload
from tuiwatch.remote.merged_vendors import MergedVendors
from tuiwatch.remote.protocol import GREETING, HEARTBEAT_S, VERSION, Call, Frame, Hello
from tuiwatch.remote.served_runs import ServedRuns
from tuiwatch.slurm.sources import find_new_jobs, slurm_sources, source_of

GIVE_UP_S = 60.0
"""A viewer that has been silent for this long has gone, whatever sshd thinks."""
BATCH_INTERVAL_S, BATCH_EVENTS = 0.2, 10_000
"""Events are sent after this long, or as soon as there are this many."""


class Server:
    def __init__(self, tpu_address: str | None) -> None:
        self._tpu_address = tpu_address
        self._sources = Sources(RunsSource())
        self._stream = zlib.compressobj(3)
        self._sending = anyio.Lock()
        self._calls: dict[int, anyio.CancelScope] = {}
        self._merged: MergedVendors | None = None
        self._sends_blocks = False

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
            if scope := self._calls.get(call.number):
                scope.cancel()
            return
        with self._calls.setdefault(call.number, anyio.CancelScope()):
            try:
                await self._send(Frame(number=call.number), await self._handle_call(call))
            except Exception as error:
                await self._send(Frame(number=call.number, error=report(error)))
        del self._calls[call.number]

    async def _handle_call(self, call: Call) -> bytes:
        sources, run = self._sources, call.run or ""
        match call.action:
            case "watch":
                await self._watch(call)
            case "load":
                await sources.load(call.run)
            case "find":
                await in_daemon_thread(lambda: find_new_jobs([run], wants_newest=True))
                return (run if _outside_job(run) else require_run(run).id).encode()
            case "is_live":
                return b"yes" if await self._owner(run).is_live(run) else b""
            case "request" if call.request:
                await self._owner(run).request(run, call.request)
            case "signal" if call.process and call.signal:
                await sources.signal(host_name(), call.process, call.signal)
            case "observe" if call.subject:
                return msgspec.json.encode(await observe(call.subject, self._tpu_address))
            case "output":
                owner = self._owner(run)
                async for data in owner.output(run, follow=call.follow, tail_bytes=call.tail_bytes):
                    await self._send(Frame(number=call.number, more=True), data)
            case _:
                raise TuiwatchError(f"This tuiwatch cannot {call.action}.")
        return b""

    def _owner(self, run: str) -> Source:
        """The source that can act on the run, whether or not it is being watched."""
        watching = next((source for source in self._sources.all if source.owns(run)), None)
        return watching or _outside_job(run) or source_of(run)

    async def _watch(self, call: Call) -> None:
        self._merged = None if call.vendors else MergedVendors()
        self._sends_blocks = call.blocks
        only: list[str] | None = None
        outside: list[Source] = [Discovery()]
        if call.run and (job := _outside_job(call.run)):
            only, outside = [], [job]
        elif call.run:
            await in_daemon_thread(
                lambda: find_new_jobs([call.run or ""], wants_newest=call.follow)
            )
            only, outside = [run.run for run in StoredRuns().require(call.run).runs], []
        runs = ServedRuns(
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
            await self._send_once()
            return
        bus = Bus()
        with bus.subscribe() as batches:
            async with background_tasks(functools.partial(self._sources.publish, bus, follow=True)):
                await self._forward(batches, runs)

    async def _send_once(self) -> None:
        unsent: list[Event] = []

        async def collect(batch: list[Event]) -> None:
            unsent.extend(batch)
            if len(unsent) >= BATCH_EVENTS:
                await self._send_events(unsent)
                unsent.clear()

        await self._sources.read_once(collect)
        await self._send_events(unsent)

    async def _forward(self, batches: Subscription, runs: RunsSource) -> None:
        sent_caught_up = False
        while True:
            batch: list[Event] = []
            # Taking the events as they come lets a long journal be read without a pause.
            with anyio.move_on_after(BATCH_INTERVAL_S):
                while len(batch) < BATCH_EVENTS:
                    batch += await anext(batches)
            caught_up = runs.caught_up
            batch += batches.take()
            if batch or caught_up != sent_caught_up:
                sent_caught_up = caught_up
                await self._send_events(batch, caught_up=caught_up)

    async def _send_events(self, events: list[Event], *, caught_up: bool = False) -> None:
        if self._merged:
            events = list(map(self._merged.convert, events))
        has_blocks = self._sends_blocks and len(events) >= block_payload.FEWEST_EVENTS
        payload = block_payload.encode(events) if has_blocks else codec.encode(events)
        await self._send(Frame(caught_up=caught_up, has_blocks=has_blocks), payload)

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
