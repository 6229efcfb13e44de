"""What tests of real processes share."""

import json
import subprocess
import sys
import time

import anyio
import psutil

TUIWATCH = [sys.executable, "-m", "tuiwatch"]
PATIENCE_S = 60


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


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
