"""The work of `tuiwatch run`: a command under the relay, with its output read for metrics."""

import time

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JobStatus, Loading
from tuiwatch.core.locks import liveness
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import PTY_SIZE, final_status, gap_notices, read_record, start_relay
from tuiwatch.jobs.transcript import Transcript
from tuiwatch.jobs.work import Work

POLL_S = 0.25
LAST_WORDS_S = 1.0
"""How long the exit's news waits for the end of an output that a grandchild keeps open."""


class Command(Work, frozen=True, kw_only=True, tag="command"):
    argv: tuple[str, ...]
    cwd: str | None = None
    patterns: tuple[str, ...] = ()
    parse: bool = True
    size: tuple[int, int] = PTY_SIZE

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        await start_relay(folder, self.argv, cwd=self.cwd, size=self.size)
        return await self.follow(bus, folder)

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        if read_record(folder) is None:
            # Its environment was never recorded, so it cannot be started as it was meant to be.
            return JobStatus(run=folder.id, status="lost", detail="it had not started yet")
        return await self.follow(bus, folder)

    async def follow(self, bus: Bus, folder: RunFolder, devices: tuple[str, ...] = ()) -> JobStatus:
        """Publish a started job's events until its output ends. `devices` are its leases."""
        record = read_record(folder)
        if record and record.pid:
            bus.publish(
                JobStatus(
                    run=folder.id,
                    time=record.started,
                    status="running",
                    pid=record.relay_pid,
                    devices=devices,
                )
            )
        return await self._read_output(bus, folder)

    async def _read_output(self, bus: Bus, folder: RunFolder) -> JobStatus:
        transcript = Transcript(folder, patterns=self.patterns, parse=self.parse)
        status = None
        reported_gap = announced = False
        while True:
            # In this order, so that all the output of a relay that has gone is read.
            relaying = liveness(folder.relay_lock) != "gone"
            record = read_record(folder)
            await self._catch_up(bus, transcript)
            if not relaying:
                break
            if record and record.lost_bytes and not reported_gap:
                reported_gap = True
                bus.publish(*gap_notices(folder, record))
            if record and record.ended and time.time() - record.ended > LAST_WORDS_S and not status:
                bus.publish(status := final_status(folder, record))
            if not announced:
                announced = True
                size = transcript.size
                bus.publish(Loading(run=folder.id, read_bytes=size, total_bytes=size))
            await anyio.sleep(POLL_S)
        bus.publish(*transcript.close(), *gap_notices(folder, record))
        return status or final_status(folder, record)

    @staticmethod
    async def _catch_up(bus: Bus, transcript: Transcript) -> None:
        await bus.send(transcript.poll())
        size = transcript.size  # A job that prints flat out must not keep us here for ever.
        while transcript.offset < min(size, transcript.size):
            await bus.send(transcript.poll())
