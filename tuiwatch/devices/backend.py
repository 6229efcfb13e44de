"""`DeviceBackend`, the interface that each accelerator vendor implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from tuiwatch.core.events import Device, DevicesSampled
from tuiwatch.devices.processes import ProcessTable

ONE_OFF_TIMEOUT_S = 10.0
"""The timeout of a sample that is not repeated. A driver can take seconds to start."""


class Finding(NamedTuple):
    """One line of `tuiwatch doctor`."""

    verdict: Literal["ok", "absent", "PROBLEM"]
    subject: str
    text: str


@dataclass(frozen=True, slots=True)
class BackendOptions:
    detailed: bool = True
    """Whether to take the expensive readings that only the devices screen shows."""
    tpu_address: str | None = None
    root: Path = Path("/")
    """Where `sys` and `proc` are found."""


class DeviceBackend(ABC):
    """Reads one vendor's devices.

    The constructor must be quick and must not fail. The methods may block, and must be thread-safe.
    """

    title: ClassVar[str]
    """What messages call its devices, as in `Cannot read the GPUs`."""

    processes: ProcessTable
    """Identifies the processes that the latest sample lists."""

    @abstractmethod
    def __init__(self, options: BackendOptions) -> None: ...

    @property
    def may_have_devices(self) -> bool:
        """False if the machine certainly has no such devices, so that sampling can be skipped."""
        return True

    @abstractmethod
    def sample(self, timeout_s: float) -> DevicesSampled | None:
        """The current readings, with `vendor` set. None while the driver is starting.

        A device that does not answer within `timeout_s` keeps its earlier readings. If there are no
        devices, the sample's `absent` or `problem` says why; nothing is raised.
        """

    @abstractmethod
    def diagnose(self) -> Iterator[Finding]:
        """What `doctor` reports: the driver, each device, and what to do about each fault."""

    def assignable_gpus(self) -> list[Device]:
        """Fresh readings of the GPUs that the queue may give to a job started by this process.

        Raises TuiwatchError if the driver is broken.
        """
        return []

    def pinning_variables(self, gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str | None]:
        """Environment variables that restrict a job to `gpus`, a part of `assignable_gpus`.

        A variable whose value is None must be unset.
        """
        return {}

    def close(self) -> None:  # noqa: B027 (most hold nothing that needs closing)
        """Release connections."""


def device_findings(sample: DevicesSampled, advice: dict[str, str]) -> Iterator[Finding]:
    """A finding for each device. `advice` says what to do about each kind of fault."""
    for device in sample.devices:
        subject = f"{device.kind} {device.index}"
        if device.fault is None:
            yield Finding("ok", subject, f"{device.name} ({device.id})")
        else:
            text = f"{device.problem}. {advice[device.fault]}"
            yield Finding("absent" if device.fault == "no_metrics" else "PROBLEM", subject, text)
