"""People upgrade while their jobs run, and their hosts have other versions than their laptop."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.environments import Installed, Installer, run, source_at
from tests.readers.answers import CORPUS
from tests.support import finished, journal, kill, supervisor_of, wait_for
from tuiwatch.jobs.stored import find_run, require_run

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

RELEASES = {"0.1.0": "2a0593e"}
[EVENT_FILE] = (CORPUS / "tensorboard-scalars").rglob("*tfevents*")

# It writes its event file only after the gate, so that the reader for it is loaded only then.
JOB = f"""
import os, shutil, socket, sys, time
print("step 1 reward 0.5", flush=True)
while not os.path.exists("gate"): time.sleep(0.02)
os.makedirs(sys.argv[1], exist_ok=True)
name = "events.out.tfevents.%d.%s.%d.0" % (time.time(), socket.gethostname(), os.getpid())
shutil.copy({str(EVENT_FILE)!r}, os.path.join(sys.argv[1], name))
print("step 2 reward 0.25")
"""
LOGS = """
import tuiwatch
for step in range(1, 4): tuiwatch.log({"loss": 1 / step, "odd": float("nan")}, step)
"""
MODEL = """
import os, time
def train(trial):
    trial.log({"loss": 9.0})
    while not os.path.exists("gate"): time.sleep(0.02)
    if trial.params["x"] == 2 and not os.path.exists("crashed"):
        open("crashed", "w").close()
        os._exit(1)  # So that a new worker is started, from the new files.
    return trial.params["x"]
"""
SWEEP = 'metric = "loss"\nsampler = "grid"\ngpus_per_trial = 0\n[parameters]\nx = [1, 2, 3]\n'


@pytest.fixture
def installer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Installer(tmp_path / "my things", monkeypatch)


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    """A release's source."""
    return source_at(RELEASES[request.param], tmp_path / "released")


def install(source, prefix):
    """Into a new environment, or over what is there."""
    if not prefix.exists():
        run("uv", "venv", "--python", sys.executable, prefix)
    installed = Installed(prefix / "bin/tuiwatch", prefix)
    installed.add("--reinstall-package", "tuiwatch", f"{source}[sweep]")
    return installed


def succeeds(tuiwatch, *arguments):
    done = tuiwatch(*map(str, arguments))
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout


def start_job(tuiwatch, name, *flags):
    Path("job.py").write_text(JOB)
    job = sys.executable, "job.py", name
    return succeeds(tuiwatch, "run", "--detach", "--name", name, *flags, "--", *job).strip()


def assert_whole(tuiwatch, name):
    def ended():
        [seen] = json.loads(succeeds(tuiwatch, "status", "--json", name))["runs"]
        return seen["status"] not in ("queued", "running") and seen

    seen = wait_for(ended)
    counts = {metric: summary["count"] for metric, summary in seen["metrics"].items()}
    assert (seen["exit_code"], seen["notices"]) == (0, []), name
    assert counts == {"reward": 2, "train/loss": 100, "train/lr": 100, "val/accuracy": 5}, name


def test_runs_jobs_and_sweeps_come_through_an_upgrade(installer, released, nvml, tmp_path):
    nvml.idle(1)
    tuiwatch = install(released, tmp_path / "venv")
    python = tuiwatch.prefix / "bin/python"
    succeeds(tuiwatch, "run", "--name", "printed", "--", "cat", CORPUS / "nanogpt/nohup.out")
    succeeds(tuiwatch, "run", "--name", "logged", "--", python, "-c", LOGS)
    stored = {name: succeeds(tuiwatch, "export", name) for name in ("printed", "logged")}
    start_job(tuiwatch, "running", "--gpus", "1")
    queued = start_job(tuiwatch, "queued", "--gpus", "1")
    revived = start_job(tuiwatch, "revived")
    Path("model.py").write_text(MODEL)
    Path("search.toml").write_text(f'function = "model:train"\n{SWEEP}')
    sweep = succeeds(tuiwatch, "sweep", "--detach", "search.toml").strip()
    wait_for(lambda: (trial := find_run("search/0")) and journal(trial.id).series)
    wait_for(lambda: journal(revived).series)

    install(installer.clone, tuiwatch.prefix)
    kill(supervisor_of(revived))
    later = start_job(tuiwatch, "later", "--gpus", "1")
    assert [journal(each).status for each in (queued, later)] == ["queued", "queued"]
    Path("gate").touch()

    for name in "running", "queued", "revived", "later":
        assert_whole(tuiwatch, name)
    assert journal(queued).ended_at <= journal(later).running_since
    assert finished(sweep).exit_code == 0
    trials = json.loads(succeeds(tuiwatch, "status", "--json", "search"))["runs"]
    assert sorted(each["trial"]["objective"] for each in trials if each["trial"]) == [1, 2, 3]
    assert {name: succeeds(tuiwatch, "export", name) for name in stored} == stored


def test_a_supervisor_does_not_depend_on_the_files_it_was_started_from(installer, nvml, tmp_path):
    nvml.idle(1)
    tuiwatch = install(installer.clone, tmp_path / "venv")
    names = "running", "queued", "next", "dozing"
    runs = [start_job(tuiwatch, name, "--gpus", "1") for name in names]
    shutil.rmtree(next(tuiwatch.prefix.glob("lib/*/site-packages/tuiwatch")))
    Path("gate").touch()
    for each in runs:
        finished(each)
    install(installer.clone, tuiwatch.prefix)
    for name in names:
        assert_whole(tuiwatch, name)


@pytest.mark.parametrize("older", ["host", "viewer"])
def test_a_viewer_and_a_host_may_differ_in_version(installer, released, make_box, nvml, older):
    nvml.idle(1)
    old, new = (
        install(released, Path("old").absolute()),
        install(installer.clone, Path("new").absolute()),
    )
    host, viewer = (old, new) if older == "host" else (new, old)
    box = make_box(environment=nvml.env)
    flags = [*box.flags, "--remote-command", host.program]
    job = "sh", "-c", "echo step 1 loss 0.5; sleep 600"
    for name in "first", "second":
        run(host.program, "run", "--detach", "--gpus", "1", "--name", name, "--", *job, **box.there)

    def seen():
        document = json.loads(succeeds(viewer, "status", "--json", *flags))
        return document["runs"][0]["metrics"] and document

    document = wait_for(seen)
    runs = [(each["name"], each["status"], each["notices"]) for each in document["runs"]]
    assert runs == [("first", "running", []), ("second", "queued", [])]
    assert [each["id"] for each in document["devices"] if each["host"] == "box"] == [nvml.uuid(0)]
    assert ",loss,1," in succeeds(viewer, "export", "box/first", *flags)
    for name in "second", "first":
        succeeds(viewer, "stop", f"box/{name}", *flags)
    assert succeeds(viewer, "output", "box/first", *flags) == "step 1 loss 0.5\n"


def test_a_job_over_ssh_comes_through_an_upgrade(installer, released, box, gate, tmp_path):
    tuiwatch = install(released, tmp_path / "venv")
    job = f"print('step 1 loss 0.5')\n{gate.wait}\nprint('step 2 loss 0.25')"
    for name in "kept", "revived":
        succeeds(
            tuiwatch, "run", "--detach", "--name", name, *box.flags, "--", "python3", "-c", job
        )
    kept, revived = (require_run(name).id for name in ("kept", "revived"))
    wait_for(lambda: journal(kept).series and journal(revived).series)
    install(installer.clone, tuiwatch.prefix)
    kill(supervisor_of(revived))
    box.wire.cut()  # The old supervisor then sends the host the new version's script.
    succeeds(tuiwatch, "status")
    gate.open()
    for each in kept, revived:
        assert list(finished(each).series["loss"].values) == [0.5, 0.25]
