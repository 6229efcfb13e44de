"""The hook for Yama. That setting is simulated here, and `prctl` is replaced by a recorder."""

import os
import subprocess
import sys

import anyio
import pytest

from tests.support import wait_for, write_settings
from tuiwatch.core.events import RunStarted
from tuiwatch.core.observation import Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs import tracing
from tuiwatch.jobs.observing import observe
from tuiwatch.jobs.relay import read_record
from tuiwatch.jobs.relay_start import start_relay

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Yama is part of Linux")

RECORDER = r"""
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>
int prctl(int option, unsigned long value) {
    if (option == 0x59616d61) dprintf(1, "%d names %ld\n", getpid(), value);
    return syscall(SYS_prctl, option, value, 0, 0, 0);
}
"""


@pytest.fixture
def yama(tmp_path, monkeypatch):
    def set_to(scope, capabilities="0"):
        (tmp_path / "scope").write_text(f"{scope}\n")
        (tmp_path / "status").write_text(f"CapEff:\t{capabilities}\n")

    monkeypatch.setattr(tracing, "YAMA_SCOPE", tmp_path / "scope")
    monkeypatch.setattr(tracing, "OWN_STATUS", tmp_path / "status")
    set_to(1)
    return set_to


@pytest.fixture
def recorder(tmp_path):
    library = tmp_path / "recorder.so"
    build = ["gcc", "-shared", "-fPIC", "-x", "c", "-o", library, "-"]
    subprocess.run(build, input=RECORDER.encode(), check=True)
    return {"LD_PRELOAD": str(library)}


def start(command, env=None):
    folder, lock = RunFolder.create(RunStarted(name="job"))
    with lock:
        anyio.run(lambda: start_relay(folder, command, env=env))
    return folder


def printed(command, env=None):
    folder = start(command, env)
    wait_for(lambda: not folder.has_relay())
    return folder.output.read_text().splitlines(), read_record(folder)


def test_every_python_process_names_the_relay_and_nobody_else(yama, recorder, script):
    job = script("""
        import os, subprocess, sys
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-c", ""])
    """)
    lines, record = printed(job, recorder)
    callers, named = zip(*(line.split(" names ") for line in lines), strict=True)
    assert (len(set(callers)), set(named)) == (3, {str(record.relay_pid)})


def test_a_process_outside_the_job_that_has_its_environment_names_nobody(yama, recorder):
    folder = start(["sleep", "60"])
    copied = {
        "PYTHONPATH": str(folder.path / "hook"),
        "TUIWATCH_TRACER": str(read_record(folder).relay_pid),
    }
    done = subprocess.run(
        [sys.executable, "-c", ""], env=os.environ | recorder | copied, capture_output=True
    )
    assert (done.stdout, done.stderr) == (b"", b"")


def test_the_users_own_sitecustomize_and_path_still_hold(yama, script, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/sitecustomize.py").write_text("print('mine ran')")
    job = script("import sitecustomize, sys; print(sitecustomize.__file__); print(sys.path[1])")
    lines, _ = printed(job, {"PYTHONPATH": str(tmp_path / "mine")})
    assert lines == ["mine ran", f"{tmp_path}/mine/sitecustomize.py", f"{tmp_path}/mine"]


@pytest.mark.parametrize(
    ("scope", "capabilities", "settings"),
    [(0, "0", ""), (2, "0", ""), (1, "80000", ""), (1, "0", "tracer_hook = false")],
)
def test_there_is_no_hook_unless_it_helps_and_is_wanted(yama, scope, capabilities, settings):
    yama(scope, capabilities)
    write_settings(settings)
    lines, _ = printed(["env"])
    assert not [line for line in lines if "TUIWATCH_TRACER" in line or "/hook" in line]


def test_the_relay_takes_the_stacks_and_a_job_without_the_hook_has_none(yama, stuck_job):
    def observed():
        folder = start(stuck_job)
        wait_for(lambda: "step 5" in folder.output.read_text())
        subject = Subject(run=folder.id, pid=read_record(folder).relay_pid, seconds=1)
        return anyio.run(observe, subject), folder

    observation, folder = observed()
    [process] = observation.processes
    assert process.threads[0].stacks[0].frames[0].source.endswith("# stuck")
    assert not list(folder.path.glob("stacks-*"))
    write_settings("tracer_hook = false")
    assert observed()[0].stack_problem == "not_permitted"
