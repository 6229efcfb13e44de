"""The job of `tuiwatch adopt`: a process that was already running, watched from outside."""

import functools

import anyio
import msgspec
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.events import JobStatus, Loading, Notice, OutputSeen
from tuiwatch.core.json_files import read_json, write_json
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import background_tasks
from tuiwatch.devices.event_files import EventFiles
from tuiwatch.devices.job_logs import JobLogs
from tuiwatch.devices.outside.ending import TAIL_BYTES, ending_of
from tuiwatch.devices.outside.output import Chunk, OutsideOutput
from tuiwatch.devices.outside.places import Places
from tuiwatch.devices.outside.process import OutsideJob
from tuiwatch.devices.usage import record_usage
from tuiwatch.jobs.attempt_files import ADOPTED_FILE, EVENT_FILES_LIST
from tuiwatch.jobs.copied_output import append_output, drop_unrecorded_output
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.relay import last_sign_of_life, output_tail
from tuiwatch.jobs.signalling import Termination, until_ended
from tuiwatch.jobs.transcript import Transcript

_RETRY_S = 1.0


class _Copied(msgspec.Struct, kw_only=True):
    """`adopted.json`: the job, and how much of its output `output.log` has."""

    job: OutsideJob
    places: Places
    size: int = 0


def begin_copy(folder: RunFolder, job: OutsideJob, places: Places) -> None:
    """Record the job, and where its output goes, for its supervisor. Raises OSError."""
    _save(folder, _Copied(job=job, places=places))


class Adopted(JobSpec, frozen=True, kw_only=True, tag="adopted"):
    job: OutsideJob
    patterns: tuple[str, ...] = ()
    parse: bool = True
    tpu_address: str | None = None

    def is_running_by_itself(self) -> bool:
        return self.job.is_alive()

    def tpu_server(self) -> str | None:
        return self.tpu_address

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        return await self.run(bus, folder)

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        job, run = self.job, folder.id
        last_active_at, was_alive = last_sign_of_life(folder), job.is_alive()
        bus.publish(JobStatus(run=run, time=job.started_at, status="running", pid=job.pid))
        termination = Termination(job.members)

        async def stop_when_asked() -> None:
            """Only the job's own processes are signalled: its group may hold the user's shell."""
            await termination.run((await folder.control.until_stopped()).grace_s)

        logs = JobLogs([job.pid], since=job.started_at, cwd=job.cwd, argv=job.argv)
        files = EventFiles(
            run, logs, since=job.started_at, list_file=folder.path / EVENT_FILES_LIST
        )
        usage = functools.partial(
            record_usage, bus, run, job.pid, cwd=job.cwd, tpu_address=self.tpu_address
        )
        watchers = [usage, functools.partial(files.follow, bus, job.pid), stop_when_asked]
        async with background_tasks(*(watchers if was_alive else ())):
            await self._read_output(bus, folder)
            status = ending_of(run, output_tail(folder, TAIL_BYTES))
            await until_ended(termination.processes)
        await files.finish(bus)
        if termination.processes:
            return JobStatus(run=run, status="cancelled")
        return status if was_alive else replace(status, time=last_active_at or status.time)

    async def _read_output(self, bus: Bus, folder: RunFolder) -> None:
        copied = read_json(folder.path / ADOPTED_FILE, _Copied)
        drop_unrecorded_output(folder, copied.size)
        transcript = Transcript(folder, patterns=self.patterns, parse=self.parse)
        has_caught_up = False
        with OutsideOutput(folder.id, self.job, copied.places) as output:
            # First, since a journal's files are merged by their first events' times.
            await bus.send([*transcript.take_initial_events(), *output.opening_notices()])
            async for chunk in output.chunks(follow=True):
                await self._store(bus, folder, copied, chunk)
                await bus.send([*chunk.notices, *transcript.poll()])
                while not transcript.caught_up:
                    await bus.send(transcript.poll())
                if not (has_caught_up or chunk.has_more) and output.was_watched:
                    has_caught_up = True
                    if copied.size:  # If the job prints no more, its stall is timed from here.
                        bus.publish(OutputSeen(run=folder.id))
                    bus.publish(Loading(run=folder.id, read_bytes=0, total_bytes=0))
        bus.publish(*transcript.close())

    async def _store(self, bus: Bus, folder: RunFolder, copied: _Copied, chunk: Chunk) -> None:
        """Wait for room if the disk is full. The output stays in its file or pane meanwhile."""
        has_reported = False
        while not folder.is_deleted():
            try:
                return _append(folder, copied, chunk)
            except OSError as error:
                if not has_reported:
                    has_reported = True
                    message = f"Some of the job's output could not be saved: {describe(error)}."
                    bus.publish(Notice(run=folder.id, key="output-unsaved", message=message))
                if not self.job.is_alive():
                    return None
                await anyio.sleep(_RETRY_S)
        raise TuiwatchError("The run was deleted, so its job is no longer watched.")


def _append(folder: RunFolder, copied: _Copied, chunk: Chunk) -> None:
    if not chunk.data:
        if chunk.time is None or chunk.notices:  # The place where reading begins may have moved.
            _save(folder, copied)
        return
    size = append_output(folder, copied.size, chunk.data, chunk.time)
    _save(folder, replace(copied, size=size))
    copied.size = size


def _save(folder: RunFolder, copied: _Copied) -> None:
    write_json(folder.path / ADOPTED_FILE, copied)
