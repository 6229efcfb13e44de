"""Fixtures that stand in for hardware. The READMEs beside this file describe the simulators."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sim.amd.tree import AmdTree

HERE = Path(__file__).parent


class Nvml:
    """The simulated driver, for every process that the test starts from now on.

    The test's own process never loads it, since a library cannot be unloaded.
    """

    def __init__(self, libraries, folder, monkeypatch):
        self._libraries = libraries
        self._file = folder / "scenario"
        self._monkeypatch = monkeypatch
        self.set("gpus 8")
        self.driver("")
        monkeypatch.setenv("NVML_SIM_FILE", str(self._file))
        for name in "NVML_SIM", "CUDA_VISIBLE_DEVICES":
            monkeypatch.delenv(name, raising=False)

    def set(self, scenario):
        """Replace the scenario. Processes that are already running see it at their next call."""
        draft = self._file.with_suffix(".draft")
        draft.write_bytes(os.fsencode(scenario))
        draft.replace(self._file)

    def idle(self, count, directives=""):
        """GPUs that do no work, and hold only the memory of their listed processes."""
        self.set(f"gpus {count}; gpu * mem_used=procs util=0; {directives}")

    def add(self, directives):
        self.set(f"{os.fsdecode(self._file.read_bytes())}\n{directives}")

    def driver(self, version):
        """`r470`, `r535`, or nothing for a current one."""
        self._monkeypatch.setenv("LD_LIBRARY_PATH", str(self._libraries / version))

    @property
    def env(self):
        """The variables that load it, for a process that does not inherit the test's."""
        return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "NVML_SIM_FILE")}

    @staticmethod
    def uuid(index):
        return f"GPU-{index:02x}5eed00-1111-2222-3333-444444444444"


@pytest.fixture(scope="session")
def nvml_libraries(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the simulated NVML needs Linux")
    folder = tmp_path_factory.mktemp("nvml")
    subprocess.run(["sh", HERE / "nvml/build", folder], check=True)
    return folder


@pytest.fixture
def nvml(nvml_libraries, tmp_path_factory, monkeypatch):
    return Nvml(nvml_libraries, tmp_path_factory.mktemp("gpus"), monkeypatch)


@pytest.fixture
def amd(tmp_path, nvml, monkeypatch):
    """An empty sysfs tree below `tmp_path`, on a machine with no NVIDIA driver."""
    nvml.set("fail * Init DRIVER_NOT_LOADED")
    for name in "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES":
        monkeypatch.delenv(name, raising=False)
    return AmdTree(tmp_path)


@pytest.fixture
def amd_machine(amd):
    """The same, for a test that runs commands with the tree as their /sys."""
    if (
        not shutil.which("unshare")
        or subprocess.run(amd.inside("true"), capture_output=True).returncode
    ):
        pytest.skip("needs permission to mount over /sys in a namespace (unshare --mount)")
    return amd


class TpuServer:
    """The simulated metric server, in a process of its own."""

    def __init__(self):
        self.address = None
        self._process = None

    def start(self, *options):
        """Returns the address, which stays the same if it is started again."""
        port = self.address.rpartition(":")[2] if self.address else "0"
        command = [sys.executable, HERE / "tpu/tpu_sim.py", port, *map(str, options)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self._process.stdout.readline().strip()
        assert self.address, "the simulator did not start"
        return self.address

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


@pytest.fixture
def tpu_server():
    server = TpuServer()
    yield server
    server.stop()
