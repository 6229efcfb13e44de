"""Through the real pynvml, against the simulated driver."""

import os
import subprocess

import pytest

from tests.support import is_running, status, tuiwatch, wait_for
from tests.terminal import Terminal
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Device, DeviceProcess, MigInstance
from tuiwatch.devices.nvidia.visible import select
from tuiwatch.devices.processes import ProcessTable

MIB = 2**20
ME = os.getpid()


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def gpus(nvml, scenario):
    nvml.set(scenario)
    return status()["devices"]


def test_readings_have_their_units_and_an_unsupported_one_is_unknown(nvml):
    first, second = gpus(
        nvml, f"gpus 2; gpu 1 power=na util=na throttle=0x25 ecc_uncorrected=2; proc 0 {ME}"
    )
    wanted = {
        "id": nvml.uuid(0),
        "utilization_percent": 12,
        "temperature_c": 40,
        "power_watts": 80,
        "memory_used_bytes": 9000 * MIB,
        "memory_total_bytes": 81559 * MIB,
        "fan_percent": None,
        "sm_clock_mhz": 1980,
        "power_limit_watts": 700,
        "problem": None,
        "slowed_by": [],
    }
    assert {key: first[key] for key in wanted} == wanted
    assert [(p["pid"], p["memory_bytes"], bool(p["user"])) for p in first["processes"]] == [
        (ME, 1024 * MIB, True)
    ]
    keys = "power_watts", "utilization_percent", "temperature_c", "slowed_by", "ecc_uncorrected"
    assert [second[key] for key in keys] == [None, None, 45, ["power_cap", "heat"], 2]


@pytest.mark.parametrize(
    ("error", "problem"), [("DRIVER_NOT_LOADED", None), ("LIB_RM_VERSION_MISMATCH", "reboot")]
)
def test_no_driver_is_normal_and_a_mismatch_is_a_problem(nvml, error, problem):
    nvml.set(f"fail * Init {error}")
    document = status()
    told = document["hosts"][0]["problem"]
    assert (document["devices"], problem in told if problem else told is None) == ([], True)


def test_a_lost_forbidden_or_hung_gpu_keeps_its_row_and_the_others_stay_live(nvml):
    faults = "fail 0 * GPU_IS_LOST; fail 1 * UNKNOWN; fail 2 * NO_PERMISSION; hang 3 PowerUsage 600"
    found = gpus(nvml, f"gpus 5; {faults}")
    assert [(d["fault"], d["utilization_percent"]) for d in found] == [
        *[("lost", None), ("lost", None), ("forbidden", None), ("hung", None), (None, 60)]
    ]


@pytest.mark.parametrize("driver", ["r470", "r535"])
def test_old_drivers_give_every_process(nvml, sleeper, driver):
    nvml.driver(driver)
    [gpu] = gpus(nvml, f"gpus 1; proc 0 {ME} mem=10; proc 0 {sleeper.pid} mem=20")
    assert [(p["pid"], p["memory_bytes"] // MIB) for p in gpu["processes"]] == [
        (ME, 10),
        (sleeper.pid, 20),
    ]
    assert (gpu["temperature_c"], gpu["memory_used_bytes"] >= 9000 * MIB) == (40, True)


def test_wsl_and_unified_memory(nvml):
    scenario = (
        f"gpus 3; gpu 0 name=\udcf8; proc 0 {ME} mem=na; gpu 1 name=NVIDIA_GB10 "
        "mem_total=na; gpu 2 mem_total=na"
    )
    wsl, unified, other = gpus(nvml, scenario)
    assert (wsl["name"], wsl["processes"][0]["memory_bytes"]) == ("NVIDIA GPU", None)
    assert (unified["memory_shared"], unified["memory_total_bytes"] > 0) == (True, True)
    assert (other["memory_shared"], other["memory_total_bytes"]) == (False, None)


def test_mig_instances_give_the_memory_and_the_processes(nvml):
    [gpu] = gpus(nvml, f"gpus 1; mig 0 slices=3 mem_total=40192; mig 0; proc 0 {ME} mig=1 mem=100")
    assert [i["memory_total_bytes"] // MIB for i in gpu["instances"]] == [40192, 9984]
    assert (gpu["utilization_percent"], gpu["memory_used_bytes"]) == (None, 100 * MIB)
    assert gpu["processes"][0]["instance"] == gpu["instances"][1]["id"]


def test_a_foreign_or_exited_pid_keeps_its_row_blank(nvml):
    nvml.set("gpus 1; proc 0 4194999 foreign=1; proc 0 1 foreign=1")
    document = status()
    assert [(p["pid"], p["user"]) for p in document["devices"][0]["processes"]] == [
        (4194999, None),
        (1, None),
    ]
    assert "--pid=host" in document["notices"][0]


def test_a_pid_that_may_be_another_namespaces_is_never_signalled(sleeper):
    table, pids = ProcessTable(), [sleeper.pid, 4194999]
    for pid in pids:
        table.learn(pid)
    table.keep(pids)
    with pytest.raises(TuiwatchError, match="may be of another namespace"):
        table.send_signal(table.describe(DeviceProcess(pid=sleeper.pid)), "SIGKILL")
    assert is_running(sleeper.pid)


def test_the_dashboard_stays_live_beside_a_hung_gpu_and_starts_the_driver_once(nvml, tmp_path):
    nvml.set(f"gpus 2; log {tmp_path}/calls")
    with Terminal() as terminal:
        terminal.shows("24%")
        nvml.add("hang 0 PowerUsage 600")
        terminal.shows("hung", "s old", "Alerts (1)")
        nvml.add("gpu 1 util=77")
        terminal.shows("77%")
        assert b"\x07" in terminal.raw
        assert b"\x1b]9;tuiwatch: " in terminal.raw
        terminal.press("q")
        assert terminal.exit_code() == 0
    assert (tmp_path / "calls").read_text().count("nvmlInit") == 1


def test_a_process_is_signalled_only_after_a_confirmation(nvml, sleeper):
    nvml.set(f"gpus 2; proc 0 {ME} mem=5; proc 1 {sleeper.pid} mem=50")
    with Terminal(size=(120, 40)) as terminal:
        terminal.shows("sleep 600")
        terminal.press("ds")
        terminal.shows("memory↓", "PCIe ↑1.0MB/s")
        terminal.press("x")
        terminal.shows(f"Signal {sleeper.pid} (")
        terminal.press("n")
        terminal.shows("x signal")
        assert sleeper.poll() is None
        terminal.press("xy")
        assert wait_for(sleeper.poll) == -15


@pytest.mark.parametrize(
    ("chosen", "visible"),
    [
        (None, ["GPU-aa", "GPU-ab", "GPU-c", "MIG-x"]),
        ("", []),
        ("2,1", ["GPU-c", "GPU-ab"]),
        ("0,2,-1,1", ["GPU-aa", "GPU-c"]),
        ("GPU-ab", ["GPU-ab"]),
        ("GPU-a", []),
        ("MIG-x", ["MIG-x"]),
        ("MIG-GPU-d/1/0", ["MIG-x"]),
        ("0,0", []),
        ("1gpu2,2a", ["GPU-ab", "GPU-c"]),
    ],
)
def test_cuda_visible_devices_reads_as_cuda_reads_it(chosen, visible):
    devices = [
        Device(kind="gpu", index=i, id=id) for i, id in enumerate(["GPU-aa", "GPU-ab", "GPU-c"])
    ]
    instance = MigInstance(index=0, id="MIG-x", gpu_instance=1, compute_instance=0)
    devices.append(Device(kind="gpu", index=3, id="GPU-d", instances=(instance,)))
    assert [gpu.id for gpu in select(devices, chosen)] == visible


def test_a_process_that_has_just_got_busy_is_not_averaged_with_its_idle_past(nvml):
    [gpu] = gpus(nvml, f"gpus 1; proc 0 {ME} sm=99 busy_for=4")
    assert [process["utilization_percent"] for process in gpu["processes"]] == [99]


def test_the_hint_about_containers_is_given_only_beside_the_processes(nvml):
    nvml.set("gpus 1; proc 0 4194999 foreign=1")
    for done in tuiwatch("status"), tuiwatch("run", "--", "sleep", "2.5"):
        assert "container" not in done.stdout + done.stderr
    assert tuiwatch("status", "--json").stderr == ""
    with Terminal() as terminal:
        terminal.shows("pid 4194999")
        terminal.press("d")
        terminal.shows("--pid=host")
