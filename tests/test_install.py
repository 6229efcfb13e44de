"""The package as a user gets it: outside the checkout, and without torch."""

import json
import os
import re
import shutil
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest

from tests.environments import ROOT, Installer, oldest_versions, run
from tests.readers.answers import CORPUS
from tests.support import status
from tests.terminal import Terminal
from tuiwatch import __version__

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

WAYS = {
    "uv tool": lambda installer: installer.uv_tool(),
    "pipx on pip": lambda installer: installer.pipx("pip"),
    "pipx on uv": lambda installer: installer.pipx("uv"),
    "uv venv": lambda installer: installer.uv_venv(),
    "uv venv with NGC's protobuf": lambda installer: installer.uv_venv("protobuf==4.24.4"),
    "folder": lambda installer: installer.pip(installer.clone),
    "editable": lambda installer: installer.pip("--editable", installer.clone),
    "git": lambda installer: installer.pip(f"git+file://{ROOT}"),
    "wheel": lambda installer: installer.pip(installer.wheel()),
    "wheel with the oldest dependencies": (
        lambda installer: installer.pip(installer.wheel(), *oldest_versions())
    ),
}
SEARCH = 'metric = "loss"\nsampler = "grid"\n[parameters]\nx = { choices = [3, 2] }\n'


@pytest.fixture
def installer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Installer(tmp_path / "my things", monkeypatch)


def install_hint(refused):
    assert (refused.returncode, "Traceback" in refused.stderr) == (1, False), refused.stderr
    return re.search(r"Install it with: (.*)", refused.stderr)[1]


def python_versions():
    """This Python, and one interpreter for each other version that runs from the PATH."""
    found = [sys.executable]
    for minor in set(range(8, 16)) - {sys.version_info.minor}:
        python = shutil.which(f"python3.{minor}")
        # pyenv has a shim even for a version that it will not run.
        if python and subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            found.append(python)
    return found


@pytest.mark.parametrize("way", WAYS)
def test_an_installed_tuiwatch_works_and_its_hint_adds_an_extra(way, installer, tpu_server):
    tuiwatch = WAYS[way](installer)
    if way != "editable":
        shutil.rmtree(installer.clone)
    job = "printf", "step 1/2 loss 0.5\nstep 2/2 loss 0.25\n"
    with Terminal("run", "--", *job, program=[str(tuiwatch.program)]) as terminal:
        terminal.shows("2/2", "loss 0.2500", "done")
        terminal.press("q")
        assert terminal.exit_code() == 0
    flags = "--json", "--tpu-address", tpu_server.start()
    document = json.loads(run(tuiwatch.program, "status", *flags, CORPUS / "tensorboard-scalars"))
    assert (document["runs"][0]["step"], document["devices"][0]["utilization_percent"]) == (
        100,
        12.5,
    )

    Path("model.py").write_text("def objective(trial):\n    return trial.params['x']\n")
    Path("sweep.toml").write_text(f'function = "model:objective"\n{SEARCH}')
    hint = install_hint(tuiwatch("sweep", "sweep.toml"))
    assert f"for sweeps: {hint}\n" in tuiwatch("doctor").stdout
    run("sh", "-c", hint)
    assert "loss 2\n  x = 2\n" in run(tuiwatch.program, "sweep", "sweep.toml")
    # torch is too large to install, so its command is held against the one that just worked.
    assert install_hint(tuiwatch("bench")) == hint.replace("optuna>=4", "torch>=2.2")


def test_the_hint_works_with_neither_pip_nor_uv(installer, monkeypatch):
    tuiwatch = installer.pip(installer.clone)
    run(tuiwatch.prefix / "bin/python", "-m", "pip", "uninstall", "-y", "pip")
    Path("sweep.toml").write_text(f'command = ["/bin/echo", "step 1 loss {{x}}"]\n{SEARCH}')
    with monkeypatch.context() as without_tools:
        without_tools.setenv("PATH", str(tuiwatch.prefix / "bin"))
        hint = install_hint(tuiwatch("sweep", "sweep.toml"))
    assert "ensurepip" in hint
    run("sh", "-c", hint)
    assert "loss 2\n  x = 2\n" in run(tuiwatch.program, "sweep", "sweep.toml")


def test_the_extra_all_has_the_light_packages_only(installer):
    tuiwatch = installer.uv_tool("[all]")
    listed = json.loads(run("uv", "pip", "list", "--format=json", "--python", tuiwatch.prefix))
    names = {package["name"] for package in listed}
    light = {"optuna", "matplotlib", "py-spy"}
    assert names & {*light, "torch", "ray"} == light


def test_a_tool_install_runs_and_sweeps_jobs_on_pythons_that_lack_it(installer, monkeypatch):
    tuiwatch = installer.uv_tool("[all]")
    Path("train.py").write_text(
        "import importlib.util, sys\n"
        "assert importlib.util.find_spec('tuiwatch') is None\n"
        "print('prefix', sys.prefix)\n"
        "print('step 1/1 loss', sys.argv[1])\n"
    )
    Path("sweep.toml").write_text(f'command = ["python", "train.py", "{{x}}"]\n{SEARCH}')
    for number, python in enumerate(python_versions()):
        training = installer.folder / f"training-{number}"
        run(python, "-m", "venv", "--without-pip", training)
        monkeypatch.setenv("PATH", str(training / "bin"), prepend=os.pathsep)
        name = f"job-{number}"
        output = run(tuiwatch.program, "run", "--name", name, "--", "python", "train.py", "0.25")
        assert f"prefix {training}\n" in output
        (job,) = json.loads(run(tuiwatch.program, "status", "--json", name))["runs"]
        assert (job["exit_code"], job["metrics"]["loss"]["last"]) == (0, 0.25)
        assert "loss 2\n  x = 2\n" in run(tuiwatch.program, "sweep", "sweep.toml")


def test_a_tool_install_is_found_over_ssh(installer, box):
    installer.link_programs_in(box.home / ".local/bin")
    installer.uv_tool()
    modes = {host["name"]: host["mode"] for host in status(*box.flags)["hosts"]}
    assert modes["box"] == f"tuiwatch {__version__}"


def gpu_processes(tuiwatch):
    done = tuiwatch("status", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    devices = json.loads(done.stdout)["devices"]
    return [[process["pid"] for process in device["processes"]] for device in devices]


def assert_gpus_work(tuiwatch):
    assert gpu_processes(tuiwatch) == [[os.getpid()], []]
    assert re.search(r"^ok +NVIDIA driver", run(tuiwatch.program, "doctor"), re.MULTILINE)
    run(tuiwatch.program, "run", "--gpus", "1", "--", "true")


def mending_command(tuiwatch, culprit):
    """The command that `doctor`, `status` and `run --gpus` all give, as they name `culprit`."""
    answers = tuiwatch("doctor"), tuiwatch("status"), tuiwatch("run", "--gpus", "1", "--", "true")
    assert [done.returncode for done in answers] == [1, 0, 1]
    texts = [done.stdout + done.stderr for done in answers]
    assert [(culprit in text, "Traceback" in text) for text in texts] == [(True, False)] * 3, texts
    assert gpu_processes(tuiwatch) == []
    (command,) = {re.search(r"pynvml.*: run `(.*?)`", text)[1] for text in texts}
    return command


@pytest.mark.parametrize(
    ("way", "packages"),
    [
        ("uv venv", ["pynvml==11.4.1"]),
        ("uv tool", ["pynvml==11.5.0"]),
        ("pipx on uv", ["pynvml==11.5.3"]),
        ("pipx on pip", ["nvidia-ml-py3==7.352.0"]),
        ("uv venv", ["nvidia-ml-py3==7.352.0"]),
        ("folder", ["pynvml==11.5.3", "nvidia-ml-py3==7.352.0"]),
    ],
    ids=str,
)
def test_an_old_pynvml_is_named_with_the_command_that_mends_it(way, packages, installer, nvml):
    nvml.idle(2, f"proc 0 {os.getpid()}")
    tuiwatch = WAYS[way](installer)
    tuiwatch.add(*packages)
    (command,) = {mending_command(tuiwatch, name.replace("==", " ")) for name in packages}
    assert "loss 0.5" in run(tuiwatch.program, "run", "--", "echo", "step 1 loss 0.5")
    run("sh", "-c", command)
    assert_gpus_work(tuiwatch)


def test_a_module_lost_with_the_package_that_overwrote_it_is_put_back(installer, nvml):
    nvml.idle(2, f"proc 0 {os.getpid()}")
    tuiwatch = installer.uv_venv()
    tuiwatch.add("nvidia-ml-py3==7.352.0")
    run("uv", "pip", "uninstall", "--python", tuiwatch.prefix, "nvidia-ml-py3")
    run("sh", "-c", mending_command(tuiwatch, "nvidia-ml-py is missing"))
    assert_gpus_work(tuiwatch)


def test_too_old_an_nvidia_ml_py_is_upgraded(installer, nvml):
    nvml.idle(2, f"proc 0 {os.getpid()}")
    tuiwatch = installer.uv_venv()
    tuiwatch.add("nvidia-ml-py==11.450.51")
    run("sh", "-c", mending_command(tuiwatch, "pynvml.py is too old"))
    assert_gpus_work(tuiwatch)


def test_an_old_pynvml_on_pythonpath_is_named_with_its_folder(installer, nvml, monkeypatch):
    tuiwatch, folder = installer.uv_tool(), installer.folder / "other"
    tuiwatch.add("--target", folder, "pynvml==11.5.3")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    report = tuiwatch("doctor").stdout
    assert "pynvml 11.5.3" in report
    assert f"remove it from {folder}, or take that folder off PYTHONPATH" in report


@pytest.mark.parametrize("package", ["pynvml==12.0.0", "pynvml==13.0.1"])
def test_a_pynvml_that_only_depends_on_nvidia_ml_py_is_left_alone(package, installer, nvml):
    nvml.idle(2, f"proc 0 {os.getpid()}")
    assert_gpus_work(installer.uv_venv(package))


@pytest.mark.skipif(bool(find_library("nvidia-ml")), reason="needs a machine with no NVIDIA driver")
def test_an_old_pynvml_is_no_problem_without_a_driver(installer):
    tuiwatch = installer.uv_venv("pynvml==11.4.1")
    report = run(tuiwatch.program, "doctor")
    assert ("no NVIDIA driver is installed" in report, "PROBLEM" in report) == (True, False)
