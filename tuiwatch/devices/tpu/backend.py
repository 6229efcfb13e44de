"""Google's TPUs as a device back end."""

import threading
from collections.abc import Iterator

from tuiwatch.core.events import DevicesSampled
from tuiwatch.devices.backend import (
    ONE_OFF_TIMEOUT_S,
    BackendOptions,
    DeviceBackend,
    Finding,
    device_findings,
)
from tuiwatch.devices.tpu.sampler import TpuSampler

_ADVICE = "The metric server lives in the workload; see --tpu-address if one is running."


class TpuBackend(DeviceBackend):
    title = "TPUs"

    def __init__(self, options: BackendOptions) -> None:
        self._sampler = TpuSampler(
            options.tpu_address, root=options.root, fallback=options.detailed
        )
        self._lock = threading.Lock()
        self.processes = self._sampler.table

    @property
    def may_have_devices(self) -> bool:
        return self._sampler.wanted

    def sample(self, timeout_s: float) -> DevicesSampled:
        with self._lock:
            return self._sampler.sample(timeout_s)

    def diagnose(self) -> Iterator[Finding]:
        if not self.may_have_devices:
            text = "no chips were found. For a server elsewhere, give --tpu-address."
            yield Finding("absent", "TPU", text)
        elif (sample := self.sample(ONE_OFF_TIMEOUT_S)).problem:
            yield Finding("PROBLEM", "TPU", f"{sample.problem}. {_ADVICE}")
        else:
            yield from device_findings(sample, {"no_metrics": _ADVICE})

    def close(self) -> None:
        self._sampler.close()
