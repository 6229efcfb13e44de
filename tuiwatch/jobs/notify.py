"""The user's `--notify` command. Details go in its environment, never into its text."""

import os
import subprocess
import tempfile
from typing import IO

import anyio

from tuiwatch.core.events import AlertRaised
from tuiwatch.core.text import one_line
from tuiwatch.state import Run
from tuiwatch.state.phases import ending_text

TIMEOUT_S = 60.0
_STDERR_TAIL_BYTES = 200


async def notify_alert(command: str, alert: AlertRaised, run: Run | None) -> str | None:
    """Run `command` for an alert. Returns what went wrong, if anything did."""
    details = {"EVENT": "alert", "ALERT": alert.kind, "MESSAGE": alert.message, "HOST": alert.host}
    return await _notify(command, details | (_run_details(run) if run else {}))


async def notify_end(command: str, run: Run) -> str | None:
    """Run `command` for a job's end. Returns what went wrong, if anything did."""
    message = ending_text(run.job) if run.job else None
    return await _notify(command, {"EVENT": "end", "MESSAGE": message} | _run_details(run))


def _run_details(run: Run) -> dict[str, str | None]:
    return {
        "RUN": run.name,
        "RUN_ID": run.id,
        "HOST": run.host,
        "STATUS": run.status,
        "EXIT_CODE": None if run.exit_code is None else str(run.exit_code),
    }


async def _notify(command: str, details: dict[str, str | None]) -> str | None:
    added = {f"TUIWATCH_{name}": one_line(value or "") for name, value in details.items()}
    try:
        # Not a pipe, which a child that the command leaves in the background would hold open.
        with anyio.fail_after(TIMEOUT_S), _scratch_file() as stderr:
            done = await anyio.run_process(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                env=os.environ | added,
                start_new_session=True,
                check=False,
            )
            stderr.seek(max(stderr.seek(0, os.SEEK_END) - _STDERR_TAIL_BYTES, 0))
            stderr_tail = stderr.read(_STDERR_TAIL_BYTES).decode(errors="replace").strip()
    except TimeoutError:
        return f"The --notify command was killed after {TIMEOUT_S:.0f} s."
    except OSError as error:
        return f"The --notify command could not start: {error.strerror}."
    if done.returncode == 0:
        return None
    return f"The --notify command exited with code {done.returncode}. {stderr_tail}".strip()


def _scratch_file() -> IO[bytes]:
    try:
        return tempfile.TemporaryFile()
    except OSError:  # The command must still run on a full disk, which may be what it reports.
        return open(os.devnull, "r+b")
