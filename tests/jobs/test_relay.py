"""Starting the relay: from whatever event loop hosts tuiwatch, and when it cannot start."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import uvloop

from tests.support import PATIENCE_S, wait_for
from tuiwatch.core.bus import Bus
from tuiwatch.core.events import RunStarted
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs import relay_start
from tuiwatch.jobs.command import Command
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.relay_start import start_relay
from tuiwatch.jobs.supervisor import supervise


@pytest.mark.parametrize("run_loop", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_the_relay_starts_while_its_job_runs_and_keeps_no_stray_file(run_loop, tmp_path, gate):
    """Ray runs its actors on uvloop wherever that is installed."""
    folder, stray = RunFolder(tmp_path), tmp_path / "stray"
    with stray.open("w") as file, open(os.devnull) as held, ThreadPoolExecutor() as pool:
        os.set_inheritable(file.fileno(), True)
        try:
            starting = start_relay(folder, [sys.executable, "-c", gate.wait], hold=[held.fileno()])
            pool.submit(run_loop, starting).result(PATIENCE_S)
            process = psutil.Process(wait_for(lambda: read_record(folder)).relay_pid)
            assert str(stray) not in [each.path for each in process.open_files()]
        finally:
            gate.open()
    wait_for(lambda: not folder.has_relay())
    assert read_record(folder).exit_code == 0


NO_PTY = """
import atexit
def openpty():
    atexit.register(time.sleep, 0.5)  # As on a busy machine, the relay is slow to go.
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
os.openpty = openpty
main()
"""


@pytest.mark.anyio
async def test_a_job_that_gets_no_pty_has_failed_and_says_why(monkeypatch):
    source = relay_start.relay_source().partition('if __name__ == "__main__":')[0] + NO_PTY
    monkeypatch.setattr(relay_start, "relay_source", lambda: source)
    folder, lock = RunFolder.create(RunStarted(name="job", supervised=True))
    with lock:
        status = await supervise(Bus(), folder, Command(argv=("true",)))
    assert (status.status, status.exit_code) == ("exited", 1)
    assert "no pseudo-terminal could be opened" in status.detail
