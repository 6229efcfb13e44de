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
from tuiwatch.devices.event_files import family
from tuiwatch.executor.worker.training import BRIEF_WAIT_S, Ending, Training
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.relay import JobRecord, close_owner_pipe, read_record, start_relay

POLL_S = 0.02


class CommandTraining(Training):
    def pause(self, paused: bool) -> None:
        """It has no log call to wait at, so its processes are stopped where they are."""
        record = read_record(self.folder)
        for pid in family(record.relay_pid)[1:] if record and self.folder.has_relay() else ():
            with ignoring(OSError):
                os.kill(pid, signal.SIGSTOP if paused else signal.SIGCONT)
        self.paused = paused
        self.tell_state()

    def profile(self, enabled: bool) -> str | None:
        problem = "only a trial of a `function` can be profiled"
        self.record(Notice(key="profile", message=f"{problem.capitalize()}."))
        self.tell_state()
        return problem

    def run(self) -> Ending:
        read_end, owner_pipe = os.pipe()
        start = functools.partial(
            start_relay,
            cwd=os.getcwd(),
            env={} if self.request.use_gpu else {"CUDA_VISIBLE_DEVICES": ""},
            owner_pipe=read_end,
            grace_s=self.grace_s,
            linger_s=self.linger_s,
        )
        try:
            with open(read_end, "rb"):
                anyio.run(start, self.folder, self.request.command)
        except TuiwatchError as refusal:
            os.close(owner_pipe)
            return Ending(str(refusal), unrecorded=True)
        with RunHandle(self.folder) as handle:
            self._wait(handle)
            close_owner_pipe(owner_pipe, self.grace_s)
            while handle.may_have_relay():
                time.sleep(POLL_S)
            return self._ending_of(handle.record())

    def _wait(self, handle: RunHandle) -> None:
        """Until the command and its children have ended, or the trial is to stop."""
        told = False
        while handle.may_have_relay() and not self.abandoned.wait(POLL_S):
            record = None if told else handle.record()
            if record and record.ended and time.time() - record.ended > BRIEF_WAIT_S:
                told = True
                self.tell_of_waiting(_names_below(record.relay_pid))

    def _ending_of(self, record: JobRecord | None) -> Ending:
        if record is None or record.exit_code is None:
            return Ending("its relay was killed", needs_restart=True)
        if record.children_stopped:
            self.tell_of_children("Its children did not end within `linger`, and were stopped.")
        how = (
            f"was killed by {record.signal}"
            if record.signal
            else f"exited with code {record.exit_code}"
        )
        return Ending(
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
