"""Starting the relay from whatever event loop hosts tuiwatch."""

import asyncio
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import uvloop

from tests.support import PATIENCE_S, wait_for
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.relay_start import start_relay


@pytest.mark.parametrize("run_loop", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_the_relay_starts_while_its_job_runs_and_keeps_no_stray_file(run_loop, tmp_path, gate):
    """Ray runs its actors on uvloop wherever that is installed."""
    folder, stray = RunFolder(tmp_path), tmp_path / "stray"
    with stray.open("w") as file, open(os.devnull) as held, ThreadPoolExecutor() as pool:
        os.set_inheritable(file.fileno(), True)
        try:
            starting = start_relay(folder, [sys.executable, "-c", gate.wait], hold=[held.fileno()])
            pool.submit(run_loop, starting).result(PATIENCE_S)
            relay = psutil.Process(wait_for(lambda: read_record(folder)).relay_pid)
            assert str(stray) not in [each.path for each in relay.open_files()]
        finally:
            gate.open()
    wait_for(lambda: not folder.has_relay())
    assert read_record(folder).exit_code == 0
