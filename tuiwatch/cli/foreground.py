"""Stays with a run that was just started, as a shell does with a foreground command."""

import argparse
import os
import signal
import sys

import anyio

from tuiwatch.cli.cleanup import Cleanup, MissedWarnings
from tuiwatch.cli.printing import say
from tuiwatch.cli.sources import local_devices, whole_machine
from tuiwatch.cli.viewer import LEAVING_SIGNALS, Viewer
from tuiwatch.core.appended import AppendedFile
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus, Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.core.growing import read_open_file
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.runs import Liveness
from tuiwatch.core.sources import Sources
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.detach import JOURNAL_LAG_S
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.source import RunsSource

POLL_S = 0.05
LINGER_S = 10.0
"""How long `--log` waits, after the job's end, for its last output and its `--notify`."""


async def wait_for_first_status(handle: RunHandle, journal: JournalReader) -> JobStatus:
    """Wait for the run's first status, so that jobs queue in the order typed.

    Raises TuiwatchError if the job cannot start.
    """
    while True:
        is_supervised = handle.is_supervised()
        handle.hold_new_files()
        for status in (event for event in journal.read_all() if isinstance(event, JobStatus)):
            if status.status in ("exited", "lost") and status.detail:
                raise TuiwatchError(status.detail, exit_code=status.exit_code or 1)
            return status
        if handle.folder.is_deleted():
            raise TuiwatchError(f"The run's folder, {handle.folder.path}, was deleted.")
        if not is_supervised:
            raise TuiwatchError(f"The run did not start. See {handle.folder.supervisor_log}.")
        await anyio.sleep(POLL_S)


class Foreground:
    """Shows the run and passes signals on. With `--log` it copies the output, and ends with it."""

    def __init__(
        self,
        arguments: argparse.Namespace,
        viewer: Viewer,
        handle: RunHandle,
        journal: JournalReader,
        output: AppendedFile,
        cleanup: Cleanup | None = None,
    ) -> None:
        self._arguments = arguments
        self._viewer = viewer
        self._handle = handle
        self._folder = handle.folder
        self._journal = journal
        self._output = output
        self._has_cleanup = cleanup is not None
        self._missed = MissedWarnings(cleanup) if cleanup else None
        self._leaves_at_the_end = not viewer.is_dashboard
        self._output_is_done = viewer.is_dashboard or arguments.no_output
        self._waits_for_reader = False

    async def watch(self) -> None:
        viewer, run = self._viewer, self._folder.id
        viewer.on_signal = self._on_signal
        if viewer.is_dashboard:
            sources = whole_machine(self._arguments, viewer.settings, for_dashboard=True)
        else:
            sources = Sources(RunsSource([run]), local_devices(self._arguments))
        runs = next(source for source in sources.all if isinstance(source, RunsSource))
        await runs.load(run)
        enclosing_job = _enclosing_job()
        question = f"Leaving may end {enclosing_job}, and the run with it. Leave?"
        await viewer.show(
            sources,
            lambda: self._leave_at_the_end(runs),
            self._copy_output,
            selected=run,
            leaving=enclosing_job and question,
            signals=(*LEAVING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2),
        )
        for message in self._missed_warnings(lag_s=0):
            say(message)

    async def _on_signal(self, number: signal.Signals) -> None:
        viewer = self._viewer
        is_ending = number == signal.SIGTERM and _enclosing_job() is not None
        forwards = not viewer.is_dashboard or is_ending or number not in LEAVING_SIGNALS
        run = viewer.state.runs.get(self._folder.id)
        record = self._handle.record() if self._has_cleanup else None
        has_ended = bool((run and run.finished) or (record and record.ended))
        is_too_late_to_forward = has_ended and number in LEAVING_SIGNALS
        if number == signal.SIGHUP or not forwards or is_too_late_to_forward:
            viewer.leave()
        elif number not in LEAVING_SIGNALS and self._handle.record() is None:
            # A queued signal would kill the job before it installs its handler.
            self._warn(f"{number.name} was not passed on, since no job has started yet.")
        else:
            self._leaves_at_the_end |= is_ending
            with ignoring(OSError):
                self._handle.send(Request(action="signal", signal=number.name))

    async def _copy_output(self) -> None:
        if self._output_is_done:
            self._output.close()  # While it is open, deleting it would free no space.
            return
        with ignoring(OSError):  # Stdout was closed, and the job continues.
            async for data in read_open_file(self._output, self._output_may_grow):
                # Whoever sees a retry's output may delete its folder before the next poll.
                self._handle.hold_new_files()
                self._waits_for_reader = True
                await in_daemon_thread(lambda data=data: _write_out(data))  # type: ignore[misc]
                self._waits_for_reader = False
        self._output_is_done = True

    def _output_may_grow(self) -> bool:
        return self._handle.is_live() or self._folder.liveness() is not Liveness.ENDED

    async def _leave_at_the_end(self, runs: RunsSource) -> None:
        # A resumed run's journal holds an earlier ending, which is not this one's.
        with ignoring(TuiwatchError):
            await wait_for_first_status(self._handle, self._journal)
        await self._until_ended()
        quiet_until = anyio.current_time() + LINGER_S
        while anyio.current_time() < quiet_until and not (
            self._output_is_done and not self._handle.is_live()
        ):
            if self._waits_for_reader:
                quiet_until = anyio.current_time() + LINGER_S
            await anyio.sleep(POLL_S)
        with anyio.move_on_after(LINGER_S):
            await runs.refresh()
        self._viewer.evaluate_alerts()
        self._viewer.leave()

    async def _until_ended(self) -> None:
        has_warned = False
        while not (self._leaves_at_the_end and self._has_ended()):
            self._handle.hold_new_files()
            if not has_warned and self._folder.is_deleted() and self._handle.may_have_relay():
                has_warned = True
                self._warn("The run's folder was deleted. The job goes on, but is not recorded.")
            for message in self._missed_warnings(lag_s=JOURNAL_LAG_S):
                self._warn(message)
            await anyio.sleep(POLL_S if self._leaves_at_the_end else 1)

    def _has_ended(self) -> bool:
        if self._folder.is_deleted():
            record = self._handle.record()
            is_done = bool(record and record.ended) and not self._has_cleanup
            return is_done or not self._handle.is_live()
        run = self._viewer.state.runs.get(self._folder.id)
        if run is None or not run.finished or not run.is_wholly_read:
            return False
        # If the supervisor dies during the cleanup, the viewer starts another.
        can_go_on = self._folder.remote_marker.exists() and "resume" not in run.notices
        return not (self._has_cleanup and (self._folder.is_live() or can_go_on))

    def _missed_warnings(self, *, lag_s: float) -> list[str]:
        run = self._viewer.state.runs.get(self._folder.id)
        return self._missed.take(run, lag_s) if self._missed else []

    def _warn(self, message: str) -> None:
        self._viewer.bus.publish(Notice(message=message))


def _enclosing_job() -> str | None:
    """The container or Slurm job that ends with this process, and would take the job along."""
    if os.getpid() == 1:
        return "the container"
    return "the Slurm job" if "SLURM_JOB_ID" in os.environ else None


def _write_out(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
