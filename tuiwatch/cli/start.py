"""Starts work under a detached supervisor, and stays with it as a foreground command would."""

import argparse
import contextlib
import os
import shlex
import signal
import sys

import anyio

from tuiwatch.cli.sources import local_devices, whole_machine
from tuiwatch.cli.viewing import LEAVING_SIGNALS, Viewer, say
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import JobStatus, PodStatus, RunStarted
from tuiwatch.core.journal import JournalReader
from tuiwatch.core.locks import Lock, liveness
from tuiwatch.core.runs import RunFolder, find_run
from tuiwatch.core.sources import Sources
from tuiwatch.core.text import one_line
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.detach import launch
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.work import Work
from tuiwatch.state import Run
from tuiwatch.state.phases import status_text

POLL_S = 0.05
LINGER_S = 10.0
"""How long `--log` waits, after the job's end, for its last output and its `--notify`."""


def start(arguments: argparse.Namespace, started: RunStarted, work: Work) -> tuple[Run | None, int]:
    """Make a run, and see `work` through as `carry_out` does."""
    viewer = Viewer(arguments)  # First, so that bad settings start nothing.
    local_devices(arguments)  # Likewise for a bad --tpu-address.
    return carry_out(arguments, viewer, *RunFolder.create(started), work)


def carry_out(
    arguments: argparse.Namespace, viewer: Viewer, folder: RunFolder, lock: Lock, work: Work
) -> tuple[Run | None, int]:
    """Returns the run, if it was watched to its end, and the code to exit with."""
    journal = JournalReader(folder)
    journal.read_all()
    launch(folder, lock, work, notify=viewer.settings.notify)
    if arguments.detach:
        anyio.run(_until_under_way, folder, journal)
        print(folder.id)
        return None, 0
    foreground = _Foreground(arguments, viewer, folder, journal)
    anyio.run(foreground.watch)
    run = viewer.state.runs.get(folder.id)
    if run is None or not run.finished:
        say(f"The job goes on. To come back: tuiwatch open {_reference(folder)}")
        return None, 0
    if viewer.is_dashboard and run.job:
        for line in *run.job.last_lines, f"{run.name}: {status_text(run.job)}":
            say(one_line(line))
    return run, exit_code(run)


def exit_code(run: Run) -> int:
    if run.exit_code is not None:
        return run.exit_code
    return 128 + signal.SIGTERM if run.status == "cancelled" else 1


async def _until_under_way(folder: RunFolder, journal: JournalReader) -> None:
    """So that jobs queue in the order typed, and one that cannot start says so."""
    while True:
        is_tended = liveness(folder.owner_lock) == "alive"
        for status in (event for event in journal.read_all() if isinstance(event, JobStatus)):
            if status.status == "exited" and status.detail:
                raise TuiwatchError(status.detail, exit_code=status.exit_code or 1)
            return
        if not is_tended:
            raise TuiwatchError(f"The run did not start. See {folder.path / 'supervisor.log'}.")
        await anyio.sleep(POLL_S)


def _reference(folder: RunFolder) -> str:
    started = folder.started()
    newest = started and find_run(started.name, by_id=False)
    by_name = started and newest and newest.id == folder.id and started.name.isprintable()
    return (
        shlex.quote(started.name) if started and by_name and started.name[0] != "-" else folder.id
    )


def _ends_with_us() -> str | None:
    """What would take a detached job along, if this process left."""
    if os.getpid() == 1:
        return "the container"
    return "the Slurm job" if "SLURM_JOB_ID" in os.environ else None


class _Foreground:
    def __init__(
        self,
        arguments: argparse.Namespace,
        viewer: Viewer,
        folder: RunFolder,
        journal: JournalReader,
    ) -> None:
        self._arguments = arguments
        self._viewer = viewer
        self._folder = folder
        self._journal = journal
        self._leaves_at_the_end = not viewer.is_dashboard
        self._output_is_copied = viewer.is_dashboard or arguments.no_output
        self._waits_for_reader = False

    async def watch(self) -> None:
        viewer, run = self._viewer, self._folder.id
        viewer.on_signal = self._on_signal
        if viewer.is_dashboard:
            sources = whole_machine(self._arguments, viewer.settings)
        else:
            sources = Sources(RunsSource([run]), local_devices(self._arguments))
        runs = next(source for source in sources.all if isinstance(source, RunsSource))
        await runs.load(run)
        bound = _ends_with_us()
        await viewer.show(
            sources,
            lambda: self._leave_at_the_end(runs),
            self._copy_output,
            selected=run,
            leaving=bound and f"Leaving may end {bound}, and the run with it. Leave?",
            signals=(*LEAVING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2),
        )

    async def _on_signal(self, number: signal.Signals) -> None:
        is_ending = number == signal.SIGTERM and _ends_with_us() is not None
        forwards = not self._viewer.is_dashboard or is_ending or number not in LEAVING_SIGNALS
        run = self._viewer.state.runs.get(self._folder.id)
        has_nobody_to_tell = run is not None and run.finished and number in LEAVING_SIGNALS
        if number == signal.SIGHUP or not forwards or has_nobody_to_tell:
            self._viewer.leave()
            return
        self._leaves_at_the_end |= is_ending
        with contextlib.suppress(OSError):
            self._folder.control.send(Request(action="signal", signal=number.name))

    async def _copy_output(self) -> None:
        if self._output_is_copied:
            return
        with contextlib.suppress(OSError):  # Whoever read it has gone; the job has not.
            async for data in RunsSource().output(self._folder.id, follow=True, tail_bytes=None):
                self._waits_for_reader = True
                await in_daemon_thread(lambda data=data: _write_out(data))  # type: ignore[misc]
                self._waits_for_reader = False
        self._output_is_copied = True

    async def _leave_at_the_end(self, runs: RunsSource) -> None:
        viewer, folder = self._viewer, self._folder
        # A resumed run's journal holds an earlier ending, which is not this one's.
        with contextlib.suppress(TuiwatchError):
            await _until_under_way(folder, self._journal)
        while not (self._leaves_at_the_end and self._has_ended()):
            await anyio.sleep(POLL_S if self._leaves_at_the_end else 1)
        quiet_until = anyio.current_time() + LINGER_S
        while anyio.current_time() < quiet_until and not (
            self._output_is_copied and not folder.is_live()
        ):
            if self._waits_for_reader:
                quiet_until = anyio.current_time() + LINGER_S
            await anyio.sleep(POLL_S)
        with anyio.move_on_after(LINGER_S):
            await runs.refresh()
        viewer.judge()
        viewer.leave()

    def _has_ended(self) -> bool:
        run = self._viewer.state.runs.get(self._folder.id)
        if run is None or not run.finished or run.loading:
            return False
        # A pod's results are fetched, and the pod deleted, after the job's end.
        return run.latest(PodStatus) is None or not self._folder.is_live()


def _write_out(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
