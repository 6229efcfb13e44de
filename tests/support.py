"""What tests of real processes share."""

import contextlib
import json
import os
import subprocess
import sys
import time

import anyio
import psutil

from tuiwatch.core.journal import JournalReader
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.settings import settings_path
from tuiwatch.state import State

TUIWATCH = [sys.executable, "-m", "tuiwatch"]
PATIENCE_S = 40


def wait_for(condition, timeout_s=PATIENCE_S):
    """Poll until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting; the last answer was {result!r}"
        time.sleep(0.03)
    return result


async def until(condition, timeout_s=PATIENCE_S):
    """`wait_for`, inside an event loop."""
    with anyio.fail_after(timeout_s):
        while not (result := condition()):
            await anyio.sleep(0.03)
    return result


def tuiwatch(*arguments, **options):
    """Run the real command line to its end."""
    options = {"stdin": subprocess.DEVNULL, "timeout": 2 * PATIENCE_S, "text": True} | options
    return subprocess.run([*TUIWATCH, *map(str, arguments)], capture_output=True, **options)


def status(*arguments):
    """The parsed output of `tuiwatch status --json`."""
    done = tuiwatch("status", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def write_settings(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(text)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def detach(*arguments, **options):
    """Start a run, and give its id."""
    done = tuiwatch("--detach", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def journal(run):
    """The run's state by its journal alone, which is cheap enough to poll."""
    folder, state = RunFolder.of(run), State()
    state.apply([folder.started(), *JournalReader(folder).read_all()])
    return state.run(run)


def finished(run):
    """Wait until nothing of the run is left, and give its state."""
    wait_for(lambda: journal(run).finished and not RunFolder.of(run).is_live())
    return journal(run)


def supervisor_of(run):
    def found():
        for process in psutil.process_iter(["cmdline"]):
            words = " ".join(process.info["cmdline"] or ())
            if "tuiwatch.cli.supervisor" in words and run in words:
                return process
        return None

    return wait_for(found)


def kill(process):
    process.kill()
    wait_for(lambda: not is_running(process.pid))


def end_processes_of(home):
    """Jobs outlive whatever started them, and must not outlive a test that failed."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("TUIWATCH_HOME") == str(home):
                process.kill()
