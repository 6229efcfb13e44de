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
    """Stop the processes that inherited the run's variable, since no relay knows them now."""
    leftovers = [process for process in psutil.process_iter() if _belongs_to_job(process, folder)]
    send_signals(leftovers, signal.SIGTERM, signal.SIGCONT)
    with anyio.move_on_after(DEFAULT_GRACE_S):
        await until_ended(leftovers)
    send_signals(leftovers, signal.SIGKILL)


def _belongs_to_job(process: psutil.Process, folder: RunFolder) -> bool:
    """False for the relay and the supervisor of another run that the job started."""
    with ignoring(psutil.Error):
        if process.environ().get(RUN_VARIABLE) == str(folder.path):
            command = process.cmdline()
            return not (is_relay_command(command) or "tuiwatch.cli.supervisor" in command)
    return False
