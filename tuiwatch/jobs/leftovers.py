"""Ends what a failed attempt has left running, which would keep the GPUs' memory from a retry."""

import signal

import anyio
import psutil

from tuiwatch.core.control import DEFAULT_GRACE_S
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RUN_VARIABLE, RunFolder
from tuiwatch.jobs.relay_start import is_relay_command
from tuiwatch.jobs.signalling import send_signals, until_ended


async def end_leftovers(folder: RunFolder) -> None:
    """The relay has gone by now, so they are known by the variable that they inherited."""
    leftovers = [process for process in psutil.process_iter() if _is_the_jobs(process, folder)]
    send_signals(leftovers, signal.SIGTERM, signal.SIGCONT)
    with anyio.move_on_after(DEFAULT_GRACE_S):
        await until_ended(leftovers)
    send_signals(leftovers, signal.SIGKILL)


def _is_the_jobs(process: psutil.Process, folder: RunFolder) -> bool:
    """A run that the job started has a life of its own."""
    with ignoring(psutil.Error):
        if process.environ().get(RUN_VARIABLE) == str(folder.path):
            command = process.cmdline()
            return not (is_relay_command(command) or "tuiwatch.cli.supervisor" in command)
    return False
