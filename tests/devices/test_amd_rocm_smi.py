"""AMD's own tool reads a made-up tree as tuiwatch does, which checks the tree and the units."""

import json
import os
import shutil
import subprocess

import pytest

from tests.sim.amd.tree import GIB
from tests.support import TUIWATCH

ROCM_SMI = shutil.which("rocm-smi")
pytestmark = pytest.mark.skipif(ROCM_SMI is None, reason="needs rocm-smi")


def reading(card, *words):
    """The value whose heading has all the words. The headings differ between versions."""
    [value] = [value for key, value in card.items() if all(word in key for word in words)]
    return value


def test_rocm_smi_agrees(amd_machine):
    for family, bus, busy in ("mi210", 0x63, 87), ("radeon", 0x03, 12):
        card = amd_machine.add(family, bus)
        card.set(gpu_busy_percent=busy, mem_info_vram_used=busy * GIB // 8)
        card.set_sensors(temp1_input=busy * 1000, power1_average=busy * 3 * 10**6)
    amd_machine.cards[0].add_process(os.getpid(), 5 * GIB)

    def ask(*command):
        done = subprocess.run(amd_machine.inside(*command), stdout=subprocess.PIPE, timeout=60)
        assert done.returncode in (0, 2)  # Version 5 gives 2 if a card lacks any reading.
        return json.loads(done.stdout)

    flags = "--showbus --showuse --showmeminfo vram --showtemp --showpower --showmaxpower"
    theirs = ask(ROCM_SMI, *flags.split(), "--showuniqueid", "--showpids", "--json")
    processes = theirs.pop("system")
    by_address = {card["PCI Bus"].lower(): card for card in theirs.values()}
    ours = ask(*TUIWATCH, "status", "--json")["devices"]
    assert sorted(by_address) == sorted(device["pci_address"] for device in ours)
    for device in ours:
        card = by_address[device["pci_address"]]
        [power] = [v for key, v in card.items() if "Power (W)" in key and "Max" not in key]
        assert float(power) == device["power_watts"]
        assert float(reading(card, "Max", "Power")) == device["power_limit_watts"]
        assert float(reading(card, "GPU use")) == device["utilization_percent"]
        assert float(reading(card, "Temperature", "edge")) == device["temperature_c"]
        assert int(reading(card, "VRAM Total Used")) == device["memory_used_bytes"]
        assert int(reading(card, "VRAM Total Memory")) == device["memory_total_bytes"]
    unique_id = reading(by_address[ours[0]["pci_address"]], "Unique ID")
    assert f"GPU-{int(unique_id, 16):016x}" == ours[0]["id"]
    [process] = [process for device in ours for process in device["processes"]]
    _name, gpu_count, memory, *_ = processes[f"PID{process['pid']}"].split(", ")
    assert (int(gpu_count), int(memory)) == (1, process["memory_bytes"])
