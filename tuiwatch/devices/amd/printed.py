"""The AMD GPUs of a host without tuiwatch, from the files that its shell prints."""

from collections.abc import Iterable

from msgspec.structs import replace

from tuiwatch.core.events import Device
from tuiwatch.devices.amd.files import Files, PrintedFiles
from tuiwatch.devices.amd.gpu import Gpu
from tuiwatch.devices.amd.machine import Machine
from tuiwatch.devices.device_reader import HUNG


class PrintedGpus:
    def __init__(self) -> None:
        self._machine = Machine(None, detailed=True)
        self._resting: list[str] = []

    def choose_resting_cards(self) -> list[str]:
        """The cards whose sensors the next printout must leave out, so that they can sleep."""
        self._resting = [gpu.card.name for gpu in self._machine.gpus if gpu.card and gpu.is_resting]
        return self._resting

    def read(self, lines: Iterable[str], first_index: int) -> tuple[Device, ...]:
        files = PrintedFiles(lines)
        self._machine.survey(files)
        readings = [self._read(gpu, files) for gpu in self._machine.gpus]
        return self._machine.devices(readings, first_index)

    def _read(self, gpu: Gpu, files: Files) -> Device:
        device = gpu.read(files, is_resting=bool(gpu.card and gpu.card.name in self._resting))
        if gpu.card and files.text(f"{gpu.card.folder}/timed_out"):
            return replace(device, fault="hung", problem=HUNG)
        return device
