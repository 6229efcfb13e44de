import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import anyio
import pytest

from tests.readers.answers import CORPUS
from tests.remote.fixtures import free_port, make_key
from tests.support import detach, is_running, status, tuiwatch, until
from tests.terminal import Terminal
from tuiwatch import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Metric, RunStarted
from tuiwatch.core.journal import JournalReader, JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.readers.files import TextOptions
from tuiwatch.remote import ssh
from tuiwatch.remote.files import RemoteFiles
from tuiwatch.remote.host import HostSource
from tuiwatch.remote.shell_gauges import ShellGauges
from tuiwatch.remote.ssh import Ssh
from tuiwatch.state import State

pytestmark = pytest.mark.anyio

GPU_0 = (
    "0, GPU-aa, 97, 62464, 81559, 71, 612.40, 700.00, [N/A], "
    "1980, 0, 0x0000000000000020, NVIDIA H100"
)
GPU_1 = (
    "1, GPU-bb, [N/A], [N/A], [N/A], 40, [Not Supported], [N/A], 30, 210, [N/A], [N/A], Odd, Name"
)


@pytest.fixture
async def watch():
    """Follows a source, and gives the state that it feeds."""
    async with anyio.create_task_group() as tasks:

        def start(source):
            bus, state = Bus(), State()
            batches = bus.subscribe()

            async def fold():
                async for batch in batches:
                    state.apply(batch)

            tasks.start_soon(fold)
            tasks.start_soon(lambda: source.publish(bus, follow=True))
            return state

        yield start
        tasks.cancel_scope.cancel()


def link_to(box):
    return Ssh(host="box", config=str(box.config))


def host_named(document, name):
    return next(host for host in document["hosts"] if host["name"] == name)


def test_a_hosts_runs_and_devices_show_and_can_be_acted_on(make_box, nvml, script, gate):
    box = make_box(environment=nvml.env)
    box.install()
    (box.home / ".bashrc").write_text("echo 'Welcome!'; printf 'no newline'\n")
    job = script(f"import os; print('step 3/9 loss 0.5 pid', os.getpid())\n{gate.wait}")
    run = detach("run", "--name", "sft", "--", *job, **box.there)
    flags = "--ssh-config", box.config
    pid = int(tuiwatch("output", "box/sft", *flags).stdout.split()[-1])
    nvml.add(f"proc 2 {pid}")
    document = status(*box.flags)
    [seen] = document["runs"]
    assert (seen["id"], seen["host"], seen["status"], seen["step"]) == (run, "box", "running", 3)
    assert seen["devices"] == [nvml.uuid(2)]
    assert len([device for device in document["devices"] if device["host"] == "box"]) == 8
    assert host_named(document, "box")["mode"].startswith("tuiwatch ")
    assert tuiwatch("stop", "box/sft", *flags).returncode == 0
    assert not is_running(pid)
    assert "[box/sft] train: job cancelled" in tuiwatch("open", "box/sft", *flags).stderr
    assert "no run 'other'" in tuiwatch("stop", "box/other", *flags).stderr


def test_the_id_of_a_job_that_a_host_found_is_accepted_back(make_box, nvml, job):
    box = make_box(environment=nvml.env)
    box.install()
    pid = job.start("steps(1, 3); reach('a')")
    nvml.add(f"proc 2 {pid}")
    [found] = {run["id"] for run in status(*box.flags)["runs"]}
    target = f"box/{found}", "--ssh-config", box.config
    assert len(tuiwatch("output", *target).stdout.splitlines()) == 3
    assert tuiwatch("export", *target).stdout.count("box/train") == 3


def test_the_dashboard_shows_a_hosts_run_and_its_output(box, script, gate):
    box.install()
    detach(
        "run",
        "--name",
        "sft",
        "--",
        *script(f"print('step 3/9 loss 0.5')\n{gate.wait}"),
        **box.there,
    )
    with Terminal(*box.flags) as terminal:
        terminal.shows("box/sft", "3/9", "tuiwatch 0.")
        terminal.press("o")
        terminal.shows("step 3/9 loss 0.5")
        box.wire.is_down = True
        box.wire.cut()
        terminal.shows("host unreachable")
        terminal.press("q")
        assert terminal.exit_code() == 0


async def test_no_point_is_lost_or_doubled_however_the_link_is_cut(box, watch, script, gate):
    box.install()
    job = script(f"""
        import itertools, time, tuiwatch
        for step in itertools.count(1):
            tuiwatch.log({{"logged": step}}, step)
            print(f"step {{step}} loss {{step}}.5")
            time.sleep(0.004)
            if {gate.is_open}:
                break
    """)
    run = detach("run", "--", *job, **box.there)
    source = HostSource(link_to(box))
    state, rng = watch(source), random.Random(0)
    await source.load(run)
    for _ in range(4):
        before = state.run(run).step or 0
        await until(lambda before=before: (state.run(run).step or 0) > before + 20)
        await anyio.sleep(rng.random() / 2)
        box.wire.cut()
        await until(lambda: state.hosts["box"].unreachable)
        assert state.run(run).status == "running"
        await until(lambda: not state.hosts["box"].unreachable)
    gate.open()
    theirs = State()
    await until(lambda: state.run(run).finished)
    theirs.apply(JournalReader(RunFolder(box.runs / "runs" / run)).read_all())
    for name in "logged", "loss":
        await until(
            lambda name=name: (
                state.run(run).series[name].count >= theirs.run(run).series[name].count
            )
        )
        assert state.run(run).series[name].values == theirs.run(run).series[name].values


async def test_a_long_history_comes_only_when_the_run_is_opened(box, watch, monkeypatch):
    box.install()
    with monkeypatch.context() as patch:
        patch.setenv("TUIWATCH_HOME", str(box.runs))
        folder, lock = RunFolder.create(RunStarted(name="long"))
    JournalWriter(folder).write(
        [Metric(run=folder.id, values={"loss": i}, step=i) for i in range(20_000)]
    )
    source = HostSource(link_to(box))
    state = watch(source)
    with lock:
        await until(lambda: state.run(folder.id).step == 19_999)
        assert state.run(folder.id).series["loss"].count < 5000
        await source.load(folder.id)
        await until(lambda: len(state.run(folder.id).series.get("loss", ())) == 20_000)
    assert list(state.run(folder.id).series["loss"].values) == list(range(20_000))


async def test_a_link_that_goes_silent_is_noticed_and_comes_back(box, watch, monkeypatch):
    monkeypatch.setattr(ssh, "SILENCE_S", 1.0)
    monkeypatch.setattr("tuiwatch.remote.shell_gauges.SILENCE_S", 1.0)
    state = watch(HostSource(link_to(box)))
    await until(lambda: "box" in state.hosts and state.hosts["box"].sample)
    box.wire.is_silent = True
    await until(lambda: "silent" in (state.hosts["box"].problem or ""))
    box.wire.is_silent = False
    box.wire.cut()
    await until(lambda: not state.hosts["box"].unreachable)


async def test_a_wrong_clock_is_allowed_for(box, watch):
    box.install_with_wrong_clock(7200)
    state = watch(HostSource(link_to(box)))
    await until(lambda: "box" in state.hosts and state.hosts["box"].sample)
    assert abs(state.hosts["box"].read_at - time.time()) < 600


def test_a_finished_runs_summary_is_corrected_for_a_wrong_clock(box, script):
    box.install_with_wrong_clock(7200)
    assert tuiwatch("run", "--", *script("print('step 1 loss 2')"), **box.there).returncode == 0
    [theirs] = json.loads(tuiwatch("status", "--json", **box.there).stdout)["runs"]
    [ours] = status(*box.flags)["runs"]
    corrections = [ours[key] - theirs[key] for key in ("queued_at", "started_at", "ended_at")]
    assert corrections == pytest.approx([-7200] * 3, abs=60)


async def test_a_found_job_that_ended_while_the_link_was_down_is_no_error(box):
    box.install()
    async with HostSource(link_to(box)).connected() as host:
        await host.load("pid-4000000-abcd")  # As a viewer does again on each connection.
        with pytest.raises(TuiwatchError, match="is not running here"):
            await host.is_live("pid-4000000-abcd")


def test_with_nothing_installed_gauges_come_from_nvidia_smi(box):
    shutil.copy(Path(__file__).parent.parent / "sim/nvidia-smi", box.bin)
    (box.bin / "python3").unlink()
    (box.home / "gpus.csv").write_text(f"{GPU_0}\n{GPU_1}\n")
    (box.home / "apps.csv").write_text(f"GPU-aa, {os.getpid()}, 1024\nGPU-aa, 4194999, [N/A]\n")
    document = status(*box.flags)
    first, second = (device for device in document["devices"] if device["host"] == "box")
    readings = ["utilization_percent", "memory_used_bytes", "power_watts", "slowed_by", "name"]
    assert [first[key] for key in readings] == [97, 61 * 2**30, 612.4, ["heat"], "NVIDIA H100"]
    assert [second[key] for key in readings] == [None, None, None, [], "Odd, Name"]
    ours, foreign = first["processes"]
    assert (ours["memory_bytes"], bool(ours["user"]), bool(ours["command"])) == (2**30, True, True)
    assert (foreign["memory_bytes"], foreign["user"]) == (None, None)
    host = host_named(document, "box")
    assert (host["mode"], host["memory_total_bytes"] > 0) == ("nvidia-smi and /proc", True)


@pytest.mark.parametrize(
    ("lines", "problem", "faults"),
    [
        ("Failed to initialize NVML: Driver/library version mismatch", "version mismatch", []),
        ("No devices were found", None, []),
        ("", "no answer", []),
        (
            f"{GPU_0}\nUnable to determine the device handle for GPU1: 0000:3B:00.0: Unknown Error",
            None,
            [None, "lost"],
        ),
        (
            f"Unable to determine the device handle for GPU 0000:3B:00.0: GPU is lost.\n{GPU_1}",
            None,
            ["lost", None],
        ),
        ("0, GPU-aa" + ", [GPU requires reset]" * 11, None, ["lost"]),
    ],
)
def test_nvidia_smis_error_lines_are_told(lines, problem, faults):
    _, sample = ShellGauges("box").read(f"#gpus\n{lines}\n#apps\n#processes\n")
    assert problem in sample.problem if problem else sample.problem is None
    assert [device.fault for device in sample.devices] == faults


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("""echo 'tuiwatch-serve {"protocol":99,"version":"9.0","time":0}'; cat""", "9.0 and this"),
        ("echo 'No module named tuiwatch' >&2; exit 1", "No module named tuiwatch"),
    ],
)
def test_a_tuiwatch_that_cannot_be_used_is_told_and_done_without(box, script, told):
    document = status(*box.flags, "--remote-command", box.program(box.home / "other", script))
    assert host_named(document, "box")["mode"] == "nvidia-smi and /proc"
    assert told in document["notices"][0]


def test_each_failure_to_connect_has_its_own_message(make_box, tmp_path):
    box, asking = make_box(), make_box(settings="PasswordAuthentication yes")
    (tmp_path / "changed").write_text(f"box {make_key(tmp_path / 'stranger')}")
    # Through a proxy command, so that no name server is asked.
    nameless = "sh -c 'echo ssh: Could not resolve hostname nameless >&2'"
    (tmp_path / "config").write_text(
        f"Host nameless\n ProxyCommand {nameless}\n"
        f"Host closed\n Port {free_port()}\n"
        "Host unknown\n UserKnownHostsFile /dev/null\n"
        f"Host changed\n UserKnownHostsFile {tmp_path}/changed\n"
        f"Host password\n Port {asking.wire.port}\n UserKnownHostsFile "
        f"{asking.config.parent}/known\n"
        f"Host refused\n User nobody\n{box.config.read_text()}"
    )
    wanted = {
        "nameless": "no host of that name",
        "closed": "connection was refused",
        "unknown": "host key is unknown",
        "changed": "host key has changed",
        "password": "wants a password",
        "refused": "refused the key",
    }
    document = status(
        "--ssh-config", tmp_path / "config", *(f"--ssh={name}" for name in [*wanted, "box"])
    )
    for name, cause in wanted.items():
        assert cause in host_named(document, name)["problem"]
    assert host_named(document, "box")["problem"] is None


def test_a_hosts_name_is_never_an_option(tmp_path):
    done = tuiwatch("status", f"--ssh=-oProxyCommand=touch {tmp_path}/ran")
    assert (done.returncode, "is not a host's name" in done.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()


def test_a_remote_event_folder_opens_with_nothing_installed(box):
    (box.bin / "python3").unlink()
    shutil.copytree(CORPUS / "tensorboard-restart", box.home / "it's $here")
    [run] = status("box:it's $here", "--ssh-config", box.config)["runs"]
    assert (run["host"], run["name"], run["metrics"]["train/loss"]["count"]) == ("box", "tb", 60)
    assert "no readable file" in tuiwatch("status", "box:none", "--ssh-config", box.config).stderr


async def test_a_remote_log_is_followed_across_a_cut_and_a_rewrite(box, watch):
    log = box.home / "nohup.out"
    log.write_text("step 1 loss 0.5\n")
    state = watch(RemoteFiles(link_to(box), "~/nohup.out", TextOptions()))

    def values():
        return [list(s.values) for run in state.runs.values() for s in run.series.values()]

    await until(lambda: values() == [[0.5]])
    box.wire.cut()
    subprocess.run(
        [sys.executable, "-c", "print('step 2 loss 0.4')"], stdout=log.open("a"), check=True
    )
    await until(lambda: values() == [[0.5, 0.4]])
    log.write_text("step 1 loss 0.9\n")
    await until(lambda: values() == [[0.9]])


def test_a_hosts_runs_are_ranked_and_waited_for_by_glob_and_label(box, script):
    box.install()
    job = script("import sys; print('step 1 loss', sys.argv[2]); sys.exit(int(sys.argv[4]))")
    flags = "--ssh-config", box.config
    for lr, code in ("0.5", 0), ("0.25", 3):
        detach("run", "--", *job, "--lr", lr, "--code", code, **box.there)
    assert tuiwatch("wait", "box/j*", *flags).returncode == 3
    ranking = json.loads(tuiwatch("compare", "box/j*", "--format", "json", *flags).stdout)
    labels = [run["label"] for run in ranking["runs"]]
    assert labels == ["box/job lr=0.25 code=3", "box/job lr=0.5 code=0"]
    assert [run["exit_code"] for run in status(labels[1], *flags)["runs"]] == [0]
