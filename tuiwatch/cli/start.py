"""Starts a job under a detached supervisor, and says how it ended."""

import argparse
import contextlib
import shlex
import signal
from collections.abc import Callable, Iterator

import anyio

from tuiwatch.cli.cleanup import Cleanup
from tuiwatch.cli.foreground import Foreground, wait_for_first_status
from tuiwatch.cli.inheritance import UNREAD_STDIN, stdin_has_data
from tuiwatch.cli.printing import say
from tuiwatch.cli.sources import local_devices
from tuiwatch.cli.viewer import Viewer
from tuiwatch.core.annotations import annotate
from tuiwatch.core.appended import AppendedFile
from tuiwatch.core.events import RunDescribed, RunStarted
from tuiwatch.core.journal import JournalReader, JournalWriter
from tuiwatch.core.locks import Lock
from tuiwatch.core.priority import Standing, write_standing
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.detach import launch
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.job_spec import JobSpec
from tuiwatch.jobs.queue_labels import update_labels
from tuiwatch.jobs.relay import final_status
from tuiwatch.jobs.stored import StoredRuns
from tuiwatch.state import Run
from tuiwatch.state.phases import ending_text, status_text


def start(
    arguments: argparse.Namespace,
    started: RunStarted,
    spec: JobSpec,
    open_cleanup: Callable[[RunFolder], Cleanup] | None = None,
) -> tuple[Run | None, int]:
    """Create a run, and start its job. Returns what `launch_and_watch` does."""
    viewer = Viewer(arguments)  # First, so that bad settings start nothing.
    local_devices(arguments)  # Likewise for a bad --tpu-address.
    folder, lock = RunFolder.create(started)
    return start_in(arguments, viewer, folder, lock, spec, open_cleanup)


def start_in(
    arguments: argparse.Namespace,
    viewer: Viewer,
    folder: RunFolder,
    lock: Lock,
    spec: JobSpec,
    open_cleanup: Callable[[RunFolder], Cleanup] | None = None,
) -> tuple[Run | None, int]:
    """Record what the flags say about the run, and hand it to `launch_and_watch`."""
    record_flags(arguments, folder)
    # Any new run may change the labels of the others that have its name.
    update_labels([folder.id] if isinstance(spec, Command) and spec.gpus else [])
    if open_cleanup is None:
        return launch_and_watch(arguments, viewer, folder, lock, spec)
    with contextlib.closing(open_cleanup(folder)) as cleanup:
        return launch_and_watch(arguments, viewer, folder, lock, spec, cleanup)


def record_flags(arguments: argparse.Namespace, folder: RunFolder) -> None:
    """Store the run's `--metric`, `--tag`, `--note` and `--priority`."""
    if arguments.priority is not None:
        write_standing(folder, Standing(priority=arguments.priority))
    if arguments.metric:
        with contextlib.closing(JournalWriter(folder)) as journal:
            journal.write([RunDescribed(run=folder.id, headline_metric=arguments.metric)])
    if arguments.tag or arguments.note:
        annotate(folder, tag=arguments.tag, note=arguments.note)


def launch_and_watch(
    arguments: argparse.Namespace,
    viewer: Viewer,
    folder: RunFolder,
    lock: Lock,
    spec: JobSpec,
    cleanup: Cleanup | None = None,
) -> tuple[Run | None, int]:
    """Returns the run, if it was watched to its end, and the command's exit code."""
    journal = JournalReader(folder)
    journal.read_all()
    with (
        RunHandle(folder) as handle,
        AppendedFile(folder.output, keep_open=True, stays=True) as output,
        _warning_of_unread_stdin(arguments),
    ):
        if spec.runs_under_a_relay:
            handle.make_relay_files()
            output.refresh()  # This opens it.
        launch(folder, lock, spec, notify=viewer.settings.notify, stop_on=arguments.stop_on or ())
        if arguments.detach:
            first = anyio.run(wait_for_first_status, handle, journal)
            if first.status == "cancelled" and first.detail:
                say(f"tuiwatch: cancelled: {first.detail}")
            print(folder.id)
            return None, 0
        try:
            anyio.run(Foreground(arguments, viewer, handle, journal, output, cleanup).watch)
        except Exception:
            if handle.is_live():
                _say_how_to_come_back(folder)
            raise
        if folder.is_deleted():
            return None, _after_cleanup(_report_deleted(handle), cleanup)
        record = handle.record()
    run = viewer.state.runs.get(folder.id)
    if run is None or not run.finished:
        if cleanup and record and record.exit_code is not None:  # The journal is behind.
            return None, _after_cleanup(record.exit_code, cleanup)
        _say_how_to_come_back(folder)
        return None, 0
    if viewer.is_dashboard and run.job:
        for line in *run.job.last_lines, f"{run.name}: {ending_text(run.job)}":
            say(line)
    return run, _after_cleanup(exit_code(run), cleanup)


def exit_code(run: Run) -> int:
    is_stopped_by_alert = run.job is not None and run.job.stopped_by is not None
    if run.exit_code or (run.exit_code == 0 and not is_stopped_by_alert):
        return run.exit_code
    return 128 + signal.SIGTERM if run.status == "cancelled" else 1


def _say_how_to_come_back(folder: RunFolder) -> None:
    say(f"The job goes on. To come back: tuiwatch open {_reference(folder)}")


def _after_cleanup(code: int, cleanup: Cleanup | None) -> int:
    """The command's exit code: the job's, but never 0 while its cleanup is unfinished."""
    if unfinished := cleanup and cleanup.unfinished_work():
        for line in unfinished.splitlines():
            say(line)
        return code or 1
    return code


@contextlib.contextmanager
def _warning_of_unread_stdin(arguments: argparse.Namespace) -> Iterator[None]:
    """Warn of data on stdin, before the block or else after it: a pipe's writer may be slow."""
    is_settled = arguments.stdin
    if not is_settled and stdin_has_data():
        is_settled = True
        say(UNREAD_STDIN)
    yield
    if not is_settled and stdin_has_data():
        say(UNREAD_STDIN)


def _report_deleted(handle: RunHandle) -> int:
    record = handle.record()
    if record and record.exit_code is not None:
        say(f"The run's folder was deleted; {status_text(final_status(handle.folder, record))}.")
        return record.exit_code
    if record and handle.may_have_relay():
        say(f"The run's folder was deleted. The job goes on as process {record.pid}.")
        return 0
    say("The run's folder was deleted before the run could end.")
    return 1


def _reference(folder: RunFolder) -> str:
    started = folder.started()
    if started is None or not started.name.isprintable() or started.name.startswith("-"):
        return folder.id
    is_newest = StoredRuns().select(started.name).runs == [started]
    return shlex.quote(started.name) if is_newest else folder.id
