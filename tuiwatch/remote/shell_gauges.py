"""The gauges of a host with nothing installed, from `nvidia-smi`, sysfs and `/proc`."""

import math
import re
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core.events import Device, DeviceProcess, DevicesSampled, HostSampled
from tuiwatch.core.faults import ignoring
from tuiwatch.core.masking import mask_text
from tuiwatch.core.package_files import read_package_file
from tuiwatch.devices.amd.backend import VENDOR
from tuiwatch.devices.amd.printed import PrintedGpus
from tuiwatch.devices.host import Rate
from tuiwatch.devices.nvidia.slowdowns import slowdowns
from tuiwatch.remote.ssh import SILENCE_S, Shell

MODE = "nvidia-smi and /proc"
INTERVAL_S = 2.0

_SCRIPT = Path(__file__).parent / "standalone" / "gauges.sh"
_LOST = re.compile(r"\[(GPU is lost|GPU requires reset|Unknown Error)\]")
_NO_HANDLE = re.compile(r"Unable to determine the device handle for GPU ?(?:(\d+): )?(\S+?): (.*)")
_MIB = 2**20

Samples = tuple[HostSampled, *tuple[DevicesSampled, ...]]


class ShellGauges:
    def __init__(self, host: str) -> None:
        self._host = host
        self._cpu = Rate()
        self._known: dict[int, Device] = {}
        self._amd = PrintedGpus()
        self._shell: Shell | None = None
        self.mode = MODE
        """How the host was last read, in words."""

    async def sample(self, shell: Shell) -> Samples:
        if shell is not self._shell:
            await shell.ask(read_package_file(_SCRIPT).decode())
            self._shell = shell
        return self.read((await shell.ask(self.command(), 2 * SILENCE_S)).decode(errors="replace"))

    def command(self) -> str:
        """The call of the script's function that prints the next text for `read`."""
        return " ".join(["gauges", *self._amd.choose_resting_cards()])

    def read(self, text: str) -> Samples:
        parts = re.split(r"^#(\w+)\n", text, flags=re.MULTILINE)
        sections = {
            name: body.splitlines() for name, body in zip(parts[1::2], parts[2::2], strict=True)
        }
        host, nvidia = self._host_sample(sections), self._gpus(sections)
        if not (devices := self._amd.read(sections.get("amd", ()), len(self._known))):
            return host, nvidia
        self.mode = "nvidia-smi, sysfs and /proc" if "gpus" in sections else "sysfs and /proc"
        details = _details(sections)
        described = tuple(
            replace(device, processes=tuple(_describe(p, details) for p in device.processes))
            for device in devices
        )
        return host, nvidia, DevicesSampled(host=self._host, vendor=VENDOR, devices=described)

    def _host_sample(self, sections: dict[str, list[str]]) -> HostSampled:
        sample = HostSampled(host=self._host)
        with ignoring(LookupError, ValueError):
            ticks = list(map(int, sections["cpu"][0].split()[1:9]))
            share = self._cpu.next(sum(ticks) - ticks[3] - ticks[4], sum(ticks))
            sample = replace(sample, cpu_percent=None if share is None else round(100 * share, 1))
        with ignoring(LookupError, ValueError):
            total, available = (int(line.split()[1]) * 1024 for line in sections["memory"])
            sample = replace(sample, memory_used_bytes=total - available, memory_total_bytes=total)
        with ignoring(LookupError, ValueError):
            used, free = (int(word) * 1024 for word in sections["disk"][0].split()[2:4])
            sample = replace(sample, disk_used_bytes=used, disk_total_bytes=used + free)
        return sample  # noqa: RET504 (the block before may be cut short)

    def _gpus(self, sections: dict[str, list[str]]) -> DevicesSampled:
        empty = DevicesSampled(host=self._host)
        if "gpus" not in sections:
            return replace(empty, absent="nvidia-smi is not installed")
        lines = sections["gpus"]
        found = {gpu.index: gpu for gpu in filter(None, map(_gpu, lines))}
        error_lines = [line.strip() for line in lines if line.strip() and not _gpu(line)]
        failures = list(filter(None, map(_NO_HANDLE.match, error_lines)))
        if not found and not failures:
            if any("No devices were found" in line for line in error_lines):
                return replace(empty, absent="the NVIDIA driver lists no GPU")
            return replace(
                empty, problem=f"nvidia-smi: {error_lines[0] if error_lines else 'no answer'}"
            )
        for failure in failures:
            unused = next(index for index in range(len(found) + 1) if index not in found)
            index = int(failure[1]) if failure[1] else unused
            found[index] = self._lost(index, failure[3].partition(".")[0])
        found |= {
            index: self._lost(index, "no longer listed")
            for index in self._known.keys() - found.keys()
        }
        self._known = found
        apps, known = _processes(sections)
        devices = (
            replace(
                gpu, processes=tuple(apps.get(gpu.id, ())), processes_known=known and not gpu.fault
            )
            for _, gpu in sorted(found.items())
        )
        return replace(empty, devices=tuple(devices))

    def _lost(self, index: int, why: str) -> Device:
        before = self._known.get(index) or Device(kind="gpu", index=index, id=f"gpu-{index}")
        return Device(
            kind="gpu",
            index=index,
            id=before.id,
            name=before.name,
            fault="lost",
            problem=f"lost: {why}",
        )


def _gpu(line: str) -> Device | None:
    cells = [cell.strip() for cell in line.split(",", 12)]
    if len(cells) < 13 or not cells[0].isdecimal():
        return None
    index, uuid, name = int(cells[0]), cells[1], cells[12]
    blank = Device(
        kind="gpu",
        index=index,
        id=f"gpu-{index}" if uuid.startswith("[") else uuid,
        name=None if name.startswith("[") else name,
    )
    busy, used, total, heat, power, limit, fan, clock, ecc = map(_number, cells[2:11])
    if (lost := _LOST.search(line)) and busy is None and heat is None:
        return replace(blank, fault="lost", problem=f"lost: {lost[1]}")
    return replace(
        blank,
        utilization_percent=busy,
        memory_used_bytes=_whole(used, _MIB),
        memory_total_bytes=_whole(total, _MIB),
        temperature_c=heat,
        power_watts=power,
        power_limit_watts=limit,
        fan_percent=fan,
        sm_clock_mhz=_whole(clock),
        ecc_uncorrected=_whole(ecc),
        slowed_by=slowdowns(int(cells[11], 16) if re.fullmatch("0x[0-9A-Fa-f]+", cells[11]) else 0),
    )


def _processes(sections: dict[str, list[str]]) -> tuple[dict[str, list[DeviceProcess]], bool]:
    """The processes by their GPU's UUID, and whether the list is complete."""
    details = _details(sections)
    found: dict[str, list[DeviceProcess]] = {}
    known = True
    for line in filter(None, sections.get("apps", ())):
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) != 3 or not cells[1].isdecimal():
            known &= bool(_NO_HANDLE.match(line))
            continue
        process = DeviceProcess(pid=int(cells[1]), memory_bytes=_whole(_number(cells[2]), _MIB))
        found.setdefault(cells[0], []).append(_describe(process, details))
    return found, known


def _details(sections: dict[str, list[str]]) -> dict[str, list[str]]:
    """The user, the run and the command of each process, by its PID."""
    rows = (line.split("\t") for line in sections.get("processes", ()))
    return {row[0]: row[1:] for row in rows if len(row) == 4}


def _describe(process: DeviceProcess, details: dict[str, list[str]]) -> DeviceProcess:
    user, run, command = (text.strip() or None for text in details.get(str(process.pid), [""] * 3))
    return replace(
        process,
        user=user,
        command=command and mask_text(command),
        run=run and run.partition(".")[0],  # A later attempt's folder is `ID.N`.
    )


def _number(cell: str) -> float | None:
    """None for `[N/A]`, `[Not Supported]` and the like."""
    with ignoring(ValueError):
        return number if math.isfinite(number := float(cell)) else None
    return None


def _whole(number: float | None, scale: int = 1) -> int | None:
    return None if number is None else int(number * scale)
