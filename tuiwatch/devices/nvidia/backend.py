"""NVIDIA's GPUs as a device back end."""

from collections.abc import Iterator, Sequence

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Device, DevicesSampled
from tuiwatch.devices.backend import (
    ONE_OFF_TIMEOUT_S,
    BackendOptions,
    DeviceBackend,
    Finding,
    device_findings,
)
from tuiwatch.devices.nvidia.bindings import NO_ANSWER, bindings_are_usable
from tuiwatch.devices.nvidia.visible import allowed_by_environment, shared_sampler

_RESET_ADVICE = "Look for Xid errors in `dmesg`; it may need a reset or a reboot."
_ADVICE = {
    "lost": _RESET_ADVICE,
    "hung": _RESET_ADVICE,
    "forbidden": "Check the permissions of /dev/nvidia*, and the container's or job's devices.",
}


class NvidiaBackend(DeviceBackend):
    title = "GPUs"

    def __init__(self, options: BackendOptions) -> None:
        from tuiwatch.devices.nvidia.sampler import GpuSampler  # pynvml is slow to import.

        self._sampler = GpuSampler() if options.detailed else shared_sampler()
        self.processes = self._sampler.table

    def sample(self, timeout_s: float) -> DevicesSampled | None:
        return self._sampler.sample(timeout_s)

    def diagnose(self) -> Iterator[Finding]:
        sample = self.sample(ONE_OFF_TIMEOUT_S)
        if sample and sample.problem and not bindings_are_usable():
            yield Finding("PROBLEM", "pynvml", f"{sample.problem}.")
        elif sample is None or sample.problem:
            text = f"{sample.problem if sample else NO_ANSWER}. See whether `nvidia-smi` works."
            yield Finding("PROBLEM", "NVIDIA driver", text)
        elif sample.absent:
            advice = "If there is a GPU, install its driver; start a container with --gpus all."
            yield Finding("absent", "NVIDIA driver", f"{sample.absent}. {advice}")
        else:
            version = self._sampler.driver_version or "of unknown version"
            yield Finding("ok", "NVIDIA driver", version)
            yield from device_findings(sample, _ADVICE)

    def assignable_gpus(self) -> list[Device]:
        """The GPUs and MIG instances that `CUDA_VISIBLE_DEVICES` allows, in its order."""
        sample = self.sample(ONE_OFF_TIMEOUT_S)
        if sample is None or sample.problem:
            problem = sample.problem if sample else NO_ANSWER
            raise TuiwatchError(f"Cannot read the GPUs: {problem}.", hint="See `tuiwatch doctor`.")
        return allowed_by_environment(sample.devices)

    def pinning_variables(self, gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str | None]:
        """Names GPUs by index where possible, since DeepSpeed and vLLM cannot read UUIDs.

        UUIDs are needed if any GPU is partitioned or faulty, because CUDA's indexes then differ
        from the driver's.
        """
        sample = self.sample(ONE_OFF_TIMEOUT_S)
        if by_uuid or sample is None or any(gpu.fault or gpu.instances for gpu in sample.devices):
            return {"CUDA_VISIBLE_DEVICES": ",".join(gpu.id for gpu in gpus)}
        indexes = ",".join(str(gpu.index) for gpu in gpus)
        return {"CUDA_VISIBLE_DEVICES": indexes, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
