"""Reading AMD GPUs. Each test of `read` runs for this machine, and for a host with only a shell."""

import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

from tests.sim.amd.tree import GIB, refuse, write
from tuiwatch.core.events import DevicesSampled
from tuiwatch.devices import device_reader
from tuiwatch.devices.amd import backend, gpu
from tuiwatch.devices.backend import BackendOptions
from tuiwatch.devices.visibility import was_given_gpus
from tuiwatch.remote import shell_gauges
from tuiwatch.remote.merged_vendors import MergedVendors
from tuiwatch.state import State
from tuiwatch.state.occupancy import is_free
from tuiwatch.views.dashboard.parts.devices import DeviceTable, facts
from tuiwatch.views.devices import device_name

MIB = 2**20
SCRIPT = (Path(shell_gauges.__file__).parent / "standalone/gauges.sh").read_text()


@pytest.fixture
def local(amd, monkeypatch):
    # The test's own process must not load NVML.
    no_nvidia = types.SimpleNamespace(count=lambda timeout_s: 0)
    monkeypatch.setattr(backend, "shared_sampler", lambda: no_nvidia)
    return backend.AmdBackend(BackendOptions(root=amd.root))


@pytest.fixture(params=["local", "shell"])
def read(request, amd, local, monkeypatch):
    """A function that gives the devices of the next sample."""
    monkeypatch.setattr(device_reader, "HUNG_AFTER_S", 1.0)
    if request.param == "local":
        return lambda: local.sample(10).devices
    gauges = shell_gauges.ShellGauges("box")
    script = re.sub(r"(?=/sys/|/dev/(kfd|dri)|/usr/share/)", str(amd.root), SCRIPT)
    script = script.replace("KILL 8", "KILL 1").replace("command -v nvidia-smi", "false")

    def through_shell():
        # The tree's /dev/kfd is no device that a process could hold, so pass for the host.
        on_host = 'readlink() { echo "pid:[4026531836]"; }'
        command = ["sh", "-c", f"{script}\n{on_host}\n{gauges.command()}"]
        text = subprocess.run(command, capture_output=True, text=True).stdout
        return gauges.read(text.replace(str(amd.root), ""))[-1].devices

    return through_shell


@pytest.fixture
def clock(monkeypatch):
    clock = types.SimpleNamespace(now=10.0**9 + 5)
    monkeypatch.setattr(gpu, "time", types.SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def pinned(local, *positions, by_uuid=False):
    gpus = local.assignable_gpus()
    variables = local.pinning_variables([gpus[at] for at in positions], by_uuid=by_uuid)
    return variables["ROCR_VISIBLE_DEVICES"]


def buses(devices):
    return [int(device.pci_address.split(":")[1], 16) for device in devices]


@pytest.mark.parametrize(
    ("family", "name", "temperature", "power", "used", "total", "fan"),
    [
        ("mi210", "MI210", 45, 42, 10 * MIB, 64 * GIB, None),
        ("mi250-second-die", "MI250X", 45, None, 10 * MIB, 64 * GIB, None),
        ("mi300", "MI300X", 55, 140, 10 * MIB, 192 * GIB, None),
        ("radeon", "AMD GPU", 45, 20, 10 * MIB, 24 * GIB, 40),
        ("apu", "AMD APU", 45, 9, 30 * MIB, 15.5 * GIB, None),
    ],
)
def test_each_family_is_read(amd, read, family, name, temperature, power, used, total, fan):
    amd.add(family, bus=3).set(gpu_busy_percent=87)
    [device] = read()
    assert (device_name(device), device.index, device.utilization_percent) == (name, 0, 87)
    assert (device.temperature_c, device.power_watts) == (temperature, power)
    assert (device.memory_used_bytes, device.memory_total_bytes) == (used, total)
    assert (device.memory_shared, device.fan_percent) == (family == "apu", fan)
    assert (device.power_limit_watts, device.sm_clock_mhz) == (power and 300, 1700)
    assert (device.instances, device.problem, device.slowed_by) == ((), None, ())


def test_a_card_without_a_name_gets_libdrms_or_its_pci_id(amd, read):
    models = "# A list\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT"
    write(amd.root, {"usr/share/libdrm/amdgpu.ids": models})
    amd.add("radeon", bus=3).set(revision="0xcc")
    amd.add("radeon", bus=4).set(revision="0x01")
    known, unknown = read()
    assert (known.name, device_name(known)) == ("AMD Radeon RX 7900 XT", "RX 7900")
    assert unknown.name == "AMD GPU 1002:744C"


def test_other_drivers_cards_are_left_out(amd, read):
    amd.add("radeon", bus=3).set(uevent="DRIVER=radeon\nPCI_SLOT_NAME=0000:03:00.0")
    assert read() == ()


def test_missing_files_are_unknown(amd, read):
    card = amd.add("mi210", bus=3)
    shutil.rmtree(amd.kfd)
    for path in card.device.iterdir():
        if path.name not in ("uevent", "drm"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    [device] = read()
    assert device.utilization_percent is device.temperature_c is device.power_watts is None
    assert device.memory_used_bytes is device.memory_total_bytes is device.problem is None
    assert (device.processes_known, is_free(device)) == (False, None)


def test_nul_bytes_are_dropped_and_nonsense_is_unknown(amd, read):
    card = amd.add("mi210", bus=3)
    card.set(gpu_busy_percent="65535", mem_info_vram_used="N/A", product_name="MI210\n\0\0")
    card.set_sensors(temp1_input="61000\n\0\0\0", temp1_label="edge\n\0", power1_average="\0")
    [device] = read()
    assert (device.name, device.temperature_c) == ("MI210", 61)
    assert device.utilization_percent is device.memory_used_bytes is device.power_watts is None


def test_thermometers_go_by_their_labels_and_any_at_its_limit_means_heat(amd, read):
    card = amd.add("mi210", bus=3)
    card.set_sensors(temp1_label="mem", temp3_label="edge", temp2_input=110_000)
    [device] = read()
    assert (device.temperature_c, device.slowed_by) == (50, ("heat",))


def test_an_apu_with_a_large_reserve_is_known_by_its_sensors(amd, read):
    card = amd.add("apu", bus=3)
    card.set(mem_info_vram_total=8 * GIB)
    (card.hwmon / "power1_average").unlink()
    card.set_sensors(in1_label="vddnb")
    assert [(each.memory_shared, each.power_watts) for each in read()] == [(True, 11)]


def test_a_process_is_only_on_the_gpus_that_it_uses(amd, read):
    first, second, third = (amd.add("mi210", bus) for bus in (0x63, 0x43, 0x03))
    first.add_process(os.getpid(), 3 * GIB, has_queue=False)
    third.add_process(os.getpid(), 0)
    second.add_process(os.getppid(), 2**64 - 4096, has_queue=False)
    devices = read()
    assert (buses(devices), [device.index for device in devices]) == ([0x63, 0x43, 3], [0, 1, 2])
    held = [[(p.pid, p.memory_bytes) for p in device.processes] for device in devices]
    assert held == [[(os.getpid(), 3 * GIB)], [], [(os.getpid(), 0)]]
    assert list(map(is_free, devices)) == [False, True, False]


def test_a_process_has_its_owner_unless_it_is_of_another_namespace(amd, read):
    card = amd.add("mi210", bus=3)
    card.add_process(os.getpid())
    card.add_process(4194999)
    ours, foreign = read()[0].processes
    assert (bool(ours.user), bool(ours.command), foreign.user) == (True, True, None)


def test_in_a_container_a_pid_counts_only_if_that_process_has_the_gpu_open(amd, local):
    (amd.root / "proc/self/ns").mkdir(parents=True)
    (amd.root / "proc/self/ns/pid").symlink_to("pid:[4026532000]")
    amd.add("mi210", bus=3).add_process(os.getpid())
    [device] = backend.AmdBackend(BackendOptions(root=amd.root)).sample(10).devices
    assert [(process.pid, process.user) for process in device.processes] == [(os.getpid(), None)]


def test_a_desktop_leaves_a_radeon_free(amd, read):
    card = amd.add("radeon", bus=3)
    card.set(mem_info_vram_used=2 * GIB, gpu_busy_percent=25)
    assert is_free(read()[0]) is False
    card.show_desktop()
    assert is_free(read()[0]) is True


def test_a_sleeping_gpu_is_not_woken_and_is_free(amd, read):
    amd.add("radeon", bus=3).sleep()
    [device] = read()
    assert (device.asleep, device.fault, is_free(device)) == (True, None, True)
    assert (device.utilization_percent, device.memory_total_bytes) == (None, 24 * GIB)


def test_an_idle_gpu_is_left_alone_for_long_enough_to_fall_asleep(amd, read, clock):
    card = amd.add("radeon", bus=3)
    write(card.device, {"power/control": "auto", "power/autosuspend_delay_ms": 5000})
    assert read()[0].temperature_c == 45
    card.set_sensors(temp1_input=40_000)
    clock.now += 10
    assert read()[0].temperature_c == 45
    clock.now += 5
    assert read()[0].temperature_c == 40
    card.add_process(os.getpid())
    card.set(gpu_busy_percent=90)
    assert [read()[0].utilization_percent for _ in range(2)] == [None, 90]


def test_a_reset_is_a_gap_and_only_a_long_one_is_a_loss(amd, read, clock):
    card = amd.add("mi210", bus=3)
    end_reset = card.reset()
    [device] = read()
    assert (device.id, device.fault, device.problem) == (card.uuid, None, gpu.RESETTING)
    assert device.utilization_percent is device.power_watts is is_free(device) is None
    clock.now += gpu.LONGEST_RESET_S
    assert read()[0].fault == "lost"
    end_reset()
    assert [(each.id, each.problem, each.power_watts) for each in read()] == [(card.uuid, None, 42)]


def test_one_refused_sensor_hides_no_other(amd, read):
    refuse(amd.add("mi210", bus=3).hwmon / "power1_average")
    [device] = read()
    assert (device.power_watts, device.temperature_c, device.problem) == (None, 45, None)


def test_a_gpu_that_vanishes_is_lost_and_the_others_keep_their_numbers(amd, read):
    first, second = amd.add("mi210", bus=3), amd.add("mi210", bus=4)
    read()
    first.unplug()
    seen = [(device.index, device.id, device.fault) for device in read()]
    assert seen == [(0, first.uuid, "lost"), (1, second.uuid, None)]


def test_a_gpu_that_hangs_holds_up_no_other(amd, read):
    amd.add("mi210", bus=3).hang()
    amd.add("mi210", bus=4)
    assert [(each.fault, each.power_watts) for each in read()] == [("hung", None), (None, 42)]


def test_a_divided_board_is_one_device_with_partitions(amd, read):
    amd.add("mi300", bus=0x27, partitions=8)
    amd.add("mi300", bus=0x05, partitions=8).add_process(os.getpid(), partition=5)
    first, second = read()
    assert (first.partition_mode, len(first.instances), first.power_watts) == ("CPX", 8, 140)
    assert {instance.memory_total_bytes for instance in first.instances} == {24 * GIB}
    assert [process.instance for process in second.processes] == [second.instances[5].id]


@pytest.mark.parametrize("by", ["cgroup", "render node"])
def test_a_container_counts_only_the_gpus_that_it_was_given(amd, read, local, by):
    withheld, _ = amd.add("mi210", bus=3), amd.add("mi210", bus=4)
    if by == "cgroup":
        withheld.deny()
    else:
        (amd.root / f"dev/dri/renderD{withheld.minors[0]}").unlink()
    devices = read()
    assert (buses(devices), [device.fault for device in devices]) == ([4, 3], [None, "forbidden"])
    assert (buses(local.assignable_gpus()), pinned(local, 0)) == ([4], "0")
    assert [finding.verdict for finding in local.diagnose()] == ["ok", "ok", "absent"]


def test_chips_that_share_a_uuid_are_still_told_apart(amd, read):
    for bus in 3, 4:
        amd.add("mi210", bus).set(unique_id="00000000000000aa")
    assert len({device.id for device in read()}) == 2


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, [0x63, 0x43, 0x03]),
        ({"ROCR": "2,0"}, [0x03, 0x63]),
        ({"ROCR": "GPU-0A5EED0000000043, 0"}, [0x43, 0x63]),
        ({"ROCR": "GPU-0a5eed"}, []),
        ({"ROCR": "1,7,0"}, [0x43]),
        ({"ROCR": "1,1,0"}, [0x43]),
        ({"ROCR": ""}, []),
        ({"HIP": "1"}, [0x43]),
        ({"CUDA": "2"}, [0x03]),
        ({"CUDA": "-1"}, []),
        ({"HIP": "1", "CUDA": "2"}, [0x43]),
        ({"ROCR": "2,1", "HIP": "1"}, [0x43]),
        ({"ROCR": "1", "CUDA": "1"}, []),
    ],
)
def test_inherited_variables_narrow_the_gpus(amd, local, monkeypatch, variables, expected):
    order = [0x63, 0x43, 0x03]
    for bus in order:
        amd.add("mi210", bus)
    for name, value in variables.items():
        monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
    assert buses(local.assignable_gpus()) == expected
    assert [order[int(pinned(local, at))] for at in range(len(expected))] == expected


def test_uuids_are_used_only_where_they_name_one_gpu(amd, local):
    card = amd.add("mi210", bus=3)
    amd.add("radeon", bus=4)
    amd.add("mi300", bus=5, partitions=8)
    assert [pinned(local, at, by_uuid=True) for at in (0, 1, 9)] == [card.uuid, "1", "9"]


def test_a_job_on_one_partition_leaves_the_others_free(amd, local):
    card = amd.add("mi300", bus=5, partitions=8)
    card.set(gpu_busy_percent=100, mem_info_vram_used=20 * GIB)
    card.add_process(os.getpid(), 20 * GIB)
    assert list(map(is_free, local.assignable_gpus())) == [False] + [True] * 7


@pytest.mark.parametrize("has_sizes", [True, False])
def test_unexplained_memory_makes_all_of_a_boards_partitions_busy(amd, local, has_sizes):
    busy, _ = (amd.add("mi300", bus, partitions=8) for bus in (5, 6))
    for node in () if has_sizes else busy.nodes:
        shutil.rmtree(node / "mem_banks")
    busy.set(gpu_busy_percent=95, mem_info_vram_used=150 * GIB)
    busy.add_process(os.getpid(), 20 * GIB)
    assert list(map(is_free, local.assignable_gpus())) == [False] * 8 + [True] * 8
    busy.set(mem_info_vram_used=21 * GIB)
    assert list(map(is_free, local.assignable_gpus())) == [False] + [True] * 15


def test_unexplained_work_makes_all_of_a_boards_partitions_busy(amd, local):
    amd.add("mi300", bus=5, partitions=8).set(gpu_busy_percent=95)
    assert list(map(is_free, local.assignable_gpus())) == [False] * 8


@pytest.mark.parametrize("others", [0, 1])
def test_a_card_without_a_kfd_node_is_not_free(amd, read, local, others):
    shutil.rmtree(amd.add("radeon", bus=3).nodes[0])
    if others:
        amd.add("mi210", bus=4)
    devices = read()
    assert list(map(is_free, devices)) == [True] * others + [False]
    assert "ROCm does not list it" in devices[-1].problem
    assert buses(local.assignable_gpus()) == [4] * others
    assert re.search("absent.*no KFD node", str(list(local.diagnose())[-1]))


def test_a_missing_dev_kfd_withholds_no_gpu(amd, local):
    amd.add("mi210", bus=3)
    (amd.root / "dev/kfd").unlink()
    assert list(map(is_free, local.assignable_gpus())) == [True]


def test_an_inherited_ordinal_narrows_nothing(amd, local, monkeypatch):
    for bus in 3, 4:
        amd.add("mi210", bus)
    monkeypatch.setenv("GPU_DEVICE_ORDINAL", "1")
    assert buses(local.assignable_gpus()) == [3, 4]


def test_an_apu_is_handed_out_only_if_it_is_alone_or_asked_for(amd, local, monkeypatch):
    amd.add("apu", bus=0xC4)
    assert buses(local.assignable_gpus()) == [0xC4]
    amd.add("radeon", bus=3)
    assert (buses(local.assignable_gpus()), pinned(local, 0)) == ([3], "1")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert buses(local.assignable_gpus()) == [0xC4]


def test_an_apu_does_not_stand_in_for_an_nvidia_card_without_a_driver(amd, local):
    amd.add("apu", bus=0xC4)
    amd.add_nvidia_card()
    assert local.assignable_gpus() == []
    assert "not handed out by --gpus" in list(local.diagnose())[-1].text


def test_doctor_says_what_to_do(amd, local):
    card = amd.add("mi210", bus=3)
    end_reset = card.reset()
    assert re.search("PROBLEM.*resetting.*dmesg", str(list(local.diagnose())))
    end_reset()
    card.deny()
    assert re.search("PROBLEM.*no permission.*render", str(list(local.diagnose())))
    (amd.root / "dev/kfd").unlink()
    assert "/dev/kfd is missing" in str(list(local.diagnose()))
    assert "PROBLEM" not in str(list(local.diagnose()))


def test_the_rows_say_what_is_special_about_each_gpu(amd, local):
    amd.add("mi300", bus=3, partitions=8)
    amd.add("radeon", bus=4).sleep()
    amd.add("apu", bus=5)
    amd.add("mi210", bus=6).reset()
    amd.add("mi210", bus=7).deny()
    state = State()
    state.apply([local.sample(10)])
    [host] = state.hosts.values()
    table = DeviceTable(state, host.devices, 160, now=0)
    rows = ["".join(text for text, _ in table.row(host, device)) for device in host.devices]
    expected = "CPX x8", "asleep", "AMD APU.*shared", "resetting", "42W.*forbidden"
    assert all(re.search(*pair) for pair in zip(expected, rows, strict=True)), rows
    assert "the whole board's" in str(facts(host.devices[0], 160))


def test_an_old_viewer_gets_both_vendors_in_every_sample(amd, local):
    amd.add("mi210", bus=3)
    merged, sample = MergedVendors(), local.sample(10)
    merged.convert(sample)
    after = merged.convert(DevicesSampled(host="box", vendor="nvidia", absent="no driver"))
    assert (after.devices, after.absent) == (sample.devices, None)


def test_a_machine_without_them_loads_almost_nothing(tmp_path):
    code = f"""
import sys, pathlib, threading
from tuiwatch.devices.amd.backend import AmdBackend, BackendOptions
backend = AmdBackend(BackendOptions(root=pathlib.Path({str(tmp_path)!r})))
assert (backend.may_have_devices, backend.assignable_gpus()) == (False, [])
assert threading.active_count() == 1 and "tuiwatch.devices.amd.machine" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("cuda", "rocr", "expected"),
    [(None, "1", True), ("0", None, True), ("", "1", False), (None, None, False)],
)
def test_a_worker_knows_whether_it_was_given_gpus(amd, monkeypatch, cuda, rocr, expected):
    for name, value in ("CUDA", cuda), ("ROCR", rocr):
        if value is not None:
            monkeypatch.setenv(f"{name}_VISIBLE_DEVICES", value)
    assert was_given_gpus() is expected
