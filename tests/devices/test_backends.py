"""What every device back end promises. A new one adds its simulated hardware to `HARDWARE`."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import status
from tuiwatch.devices.registry import BACKENDS


def two_amd_gpus(fixture):
    tree = fixture("amd")
    tree.add("mi210", bus=0x63).add_process(os.getpid())
    tree.add("radeon", bus=0x03)
    return {}


# Each sets up two devices or more, and gives the back end's options.
HARDWARE = {
    "NvidiaBackend": lambda fixture: fixture("nvml").idle(2, f"proc 0 {os.getpid()}") or {},
    "AmdBackend": two_amd_gpus,
    "TpuBackend": lambda fixture: {"tpu_address": fixture("tpu_server").start()},
}

# In a process of its own, since a driver's library cannot be unloaded.
PROBE = """
import json, sys, msgspec
from pathlib import Path
from tuiwatch.devices.backend import BackendOptions
from tuiwatch.devices.registry import BACKENDS
name, options, root = json.loads(sys.argv[1])
[kind] = [each for each in BACKENDS if each.__name__ == name]
backend = kind(BackendOptions(root=Path(root), **options))
samples = [backend.sample(10) for _ in range(2)]
gpus = backend.assignable_gpus()
processes = [process for device in samples[1].devices for process in device.processes]
print(msgspec.json.encode({
    "samples": samples,
    "may_have_devices": backend.may_have_devices,
    "findings": list(backend.diagnose()),
    "assignable": [gpu.id for gpu in gpus],
    "pinnings": [backend.pinning_variables([gpu], by_uuid=False) for gpu in gpus],
    "known": [bool(backend.processes.identity(p.pid)) for p in processes],
}).decode())
backend.close()
"""

SECOND_VENDOR = """
from tuiwatch.core.events import Device, DevicesSampled
from tuiwatch.core.locks import host_name
from tuiwatch.devices.backend import DeviceBackend
from tuiwatch.devices.processes import ProcessTable
from tuiwatch.devices.registry import BACKENDS

class Other(DeviceBackend):
    title = "other GPUs"
    def __init__(self, options): self.processes = ProcessTable()
    def diagnose(self): yield from ()
    def sample(self, timeout_s):
        device = Device(kind="gpu", index=0, id="other-0")
        return DevicesSampled(host=host_name(), vendor="other", devices=(device,))

BACKENDS.append(Other)
"""

every_backend = pytest.mark.parametrize("name", [backend.__name__ for backend in BACKENDS])


def probe(name, options, root):
    command = [sys.executable, "-c", PROBE, json.dumps([name, options, str(root)])]
    return json.loads(subprocess.check_output(command))


@every_backend
def test_its_devices_are_read_diagnosed_and_pinned(name, request, tmp_path):
    found = probe(name, HARDWARE[name](request.getfixturevalue), tmp_path)
    first, second = ([device["id"] for device in each["devices"]] for each in found["samples"])
    assert first == second == list(dict.fromkeys(first))
    assert (len(first) >= 2, found["may_have_devices"], all(found["known"])) == (True, True, True)
    assert all(sample["vendor"] for sample in found["samples"])
    assert {verdict for verdict, _, _ in found["findings"]} == {"ok"}
    assert all(id in str(found["findings"]) for id in first)
    assert set(found["assignable"]) <= set(first)
    assert len(set(map(str, found["pinnings"]))) == len(found["assignable"])


@every_backend
def test_without_its_hardware_it_says_so_and_raises_nothing(name, tmp_path, nvml):
    nvml.set("fail * Init DRIVER_NOT_LOADED")
    found = probe(name, {}, tmp_path)
    assert all(each["absent"] and "devices" not in each for each in found["samples"])
    assert ([verdict for verdict, _, _ in found["findings"]], found["assignable"]) == (
        ["absent"],
        [],
    )


def test_two_vendors_of_gpus_are_shown_together(nvml, tmp_path, monkeypatch):
    nvml.idle(1)
    (tmp_path / "sitecustomize.py").write_text(SECOND_VENDOR)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    shown = [(device["vendor"], device["id"]) for device in status()["devices"]]
    assert shown == [("nvidia", nvml.uuid(0)), ("other", "other-0")]
