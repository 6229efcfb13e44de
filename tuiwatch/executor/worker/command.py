"""A trial that is an unmodified command, under a relay of its own."""

import functools
import os
import signal
import time

import anyio
import psutil

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Notice
from tuiwatch.core.faults import ignoring
from tuiwatch.devices.processes import family
from tuiwatch.devices.visibility import no_gpu_variables
from tuiwatch.executor.worker.runner import BRIEF_WAIT_S, TrialExit, TrialRunner
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.relay import JobRecord, read_record
from tuiwatch.jobs.relay_start import close_owner_pipe, start_relay

POLL_S = 0.02


class CommandRunner(TrialRunner):
    def pause(self, paused: bool) -> None:
        """A command has no log call to wait at, so pause its processes with SIGSTOP."""
        record = read_record(self.folder)
        for pid in family(record.relay_pid)[1:] if record and self.folder.has_relay() else ():
            with ignoring(OSError):
                os.kill(pid, signal.SIGSTOP if paused else signal.SIGCONT)
        self.paused = paused
        self.record_state()

    def profile(self, enabled: bool) -> str | None:
        problem = "only a trial of a `function` can be profiled"
        self.record(Notice(key="profile", message=f"{problem.capitalize()}."))
        self.record_state()
        return problem

    def run(self) -> TrialExit:
        with RunHandle(self.folder) as handle:
            handle.make_relay_files()
            return self._start_and_wait(handle)

    def _start_and_wait(self, handle: RunHandle) -> TrialExit:
        read_end, owner_pipe = os.pipe()
        start = functools.partial(
            start_relay,
            cwd=os.getcwd(),
            env={} if self.request.use_gpu else no_gpu_variables(),
            owner_pipe=read_end,
            grace_s=self.grace_s,
            linger_s=self.linger_s,
        )
        try:
            with open(read_end, "rb"):
                anyio.run(start, self.folder, self.request.command)
        except TuiwatchError as error:
            os.close(owner_pipe)
            return TrialExit(str(error), unrecorded=True)
        self._wait(handle)
        close_owner_pipe(owner_pipe, self.grace_s)
        while handle.may_have_relay():
            time.sleep(POLL_S)
        return self._exit_of(handle.record())

    def _wait(self, handle: RunHandle) -> None:
        """Wait until the command and its children have ended, or the trial is to stop."""
        notified = False
        while handle.may_have_relay() and not self.stop_requested.wait(POLL_S):
            record = None if notified else handle.record()
            if record and record.ended and time.time() - record.ended > BRIEF_WAIT_S:
                notified = True
                self.notify_waiting(_names_below(record.relay_pid))

    def _exit_of(self, record: JobRecord | None) -> TrialExit:
        if record is None or record.exit_code is None:
            return TrialExit("its relay was killed", needs_restart=True)
        if record.children_stopped:
            self.notify_about_children(
                "Its children did not end within `linger`, and were stopped."
            )
        how = (
            f"was killed by {record.signal}"
            if record.signal
            else f"exited with code {record.exit_code}"
        )
        return TrialExit(
            record.error or (f"it {how}" if record.exit_code else None),
            exit_code=record.exit_code,
            interrupted=record.stopped,
            lost_bytes=record.lost_bytes,
        )


def _names_below(root: int) -> list[str]:
    names = []
    for pid in family(root)[1:]:
        with ignoring(psutil.Error):
            names.append(psutil.Process(pid).name())
    return names
