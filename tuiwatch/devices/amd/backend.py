"""AMD's GPUs as a device back end."""

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Device, DevicesSampled
from tuiwatch.core.locks import host_name
from tuiwatch.devices.amd.cards import find_cards, has_nvidia_card
from tuiwatch.devices.amd.files import LocalFiles
from tuiwatch.devices.backend import ONE_OFF_TIMEOUT_S, BackendOptions, DeviceBackend, Finding
from tuiwatch.devices.nvidia.visible import shared_sampler
from tuiwatch.devices.processes import ProcessTable

if TYPE_CHECKING:
    from tuiwatch.devices.amd.sampler import AmdSampler, Sample

VENDOR = "amd"
_ABSENT = "the amdgpu driver lists no GPU"


class AmdBackend(DeviceBackend):
    """Most of its modules are imported late, so that a machine without AMD GPUs skips them."""

    title = "AMD GPUs"

    def __init__(self, options: BackendOptions) -> None:
        self.processes = ProcessTable(options.root)
        self._files = LocalFiles(options.root)
        self._detailed = options.detailed
        self._has_had_cards = False

    @property
    def may_have_devices(self) -> bool:
        self._has_had_cards = self._has_had_cards or bool(find_cards(self._files))
        return self._has_had_cards

    def sample(self, timeout_s: float) -> DevicesSampled | None:
        if not self.may_have_devices:
            return DevicesSampled(host=host_name(), vendor=VENDOR, absent=_ABSENT)
        # They are numbered after NVIDIA's, so that `gpu 0` means one GPU on every screen.
        if (nvidia_count := shared_sampler().count(timeout_s)) is None:
            return None
        devices = self._sampler.sample(timeout_s, nvidia_count).devices
        return DevicesSampled(host=host_name(), vendor=VENDOR, devices=devices)

    def diagnose(self) -> Iterator[Finding]:
        if not self.may_have_devices:
            advice = "If there is one, look for amdgpu's errors in `dmesg`."
            yield Finding("absent", "AMD driver", f"{_ABSENT}. {advice}")
            return
        from tuiwatch.devices.amd.findings import findings

        yield from findings(self._files, self._fresh_sample(), self.assignable_gpus())

    def assignable_gpus(self) -> list[Device]:
        """None beside NVIDIA's, even if a variable hides those: a job is built for one vendor."""
        if not self.may_have_devices or shared_sampler().count(ONE_OFF_TIMEOUT_S) != 0:
            return []
        from tuiwatch.devices.amd.assignable import assignable

        return assignable(self._fresh_sample(), has_nvidia_card=self._has_nvidia_card)

    def pinning_variables(self, gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str | None]:
        from tuiwatch.devices.amd.visible import variables_for

        sample = self._fresh_sample()
        nodes = {sample.ids.get(node): node for node in sample.counted}
        if gone := [gpu.id for gpu in gpus if gpu.id not in nodes]:
            raise TuiwatchError(
                f"The driver no longer lists the GPU {gone[0]}.", hint="See `tuiwatch doctor`."
            )
        return variables_for([nodes[gpu.id] for gpu in gpus], sample.counted, by_uuid=by_uuid)

    def _fresh_sample(self) -> "Sample":
        nvidia_count = shared_sampler().count(ONE_OFF_TIMEOUT_S)
        return self._sampler.sample(ONE_OFF_TIMEOUT_S, nvidia_count or 0)

    @functools.cached_property
    def _has_nvidia_card(self) -> bool:
        return has_nvidia_card(self._files)

    @functools.cached_property
    def _sampler(self) -> "AmdSampler":
        from tuiwatch.devices.amd.sampler import AmdSampler

        return AmdSampler(self._files, self.processes, detailed=self._detailed)
