"""A trial that is an unmodified command, under a relay of its own."""

import contextlib
import functools
import os
import signal
import time

import anyio

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Notice
from tuiwatch.devices.event_files import family
from tuiwatch.executor.worker.training import Ending, Training
from tuiwatch.jobs.relay import read_record, start_relay

POLL_S = 0.02


class CommandTraining(Training):
    def pause(self, paused: bool) -> None:
        """It has no log call to wait at, so its processes are stopped where they are."""
        record = read_record(self.folder)
        for pid in family(record.relay_pid)[1:] if record and self.folder.is_relaying() else ():
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGSTOP if paused else signal.SIGCONT)
        self.paused = paused
        self.tell_state()

    def profile(self, enabled: bool) -> str | None:
        problem = "only a trial of a `function` can be profiled"
        self.record(Notice(key="profile", message=f"{problem.capitalize()}."))
        self.tell_state()
        return problem

    def _train(self) -> Ending:
        theirs, lifeline = os.pipe()
        env = {} if self.request.use_gpu else {"CUDA_VISIBLE_DEVICES": ""}
        start = functools.partial(start_relay, cwd=os.getcwd(), env=env, lifeline=theirs)
        with open(lifeline, "wb") as held:
            try:
                with open(theirs, "rb"):
                    anyio.run(start, self.folder, self.request.command)
            except TuiwatchError as refusal:
                return Ending(str(refusal))
            while self.folder.is_relaying():
                if held.closed:
                    time.sleep(POLL_S)
                elif self.abandoned.wait(POLL_S):
                    held.close()
        record = read_record(self.folder)
        if record is None or record.exit_code is None:
            return Ending("its relay was killed", needs_restart=True)
        if record.stopped:
            return Ending(interrupted=True)
        how = (
            f"was killed by {record.signal}"
            if record.signal
            else f"exited with code {record.exit_code}"
        )
        error = record.error or (f"it {how}" if record.exit_code else None)
        return Ending(error, exit_code=record.exit_code)
