"""What tuiwatch needs to know of one vendor's accelerators."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from tuiwatch.core.events import Device, DevicesSampled
from tuiwatch.devices.processes import ProcessTable

SLOWEST_SAMPLE_S = 10.0
"""How long to wait for a reading that is taken only once. A driver can take seconds to start."""


class Finding(NamedTuple):
    """One line of `tuiwatch doctor`."""

    verdict: Literal["ok", "absent", "PROBLEM"]
    subject: str
    text: str


@dataclass(frozen=True, slots=True)
class BackendOptions:
    detailed: bool = True
    """False leaves out the readings that only the devices screen shows, and that cost the most."""
    tpu_address: str | None = None
    root: Path = Path("/")
    """Where `sys` and `proc` are found."""


class DeviceBackend(ABC):
    """Making one must be quick and must not fail. Its methods block, and are safe with threads."""

    title: ClassVar[str]
    """What messages call its devices, as in `Cannot read the NVIDIA GPUs`."""

    processes: ProcessTable
    """Knows the processes that the latest sample lists."""

    @abstractmethod
    def __init__(self, options: BackendOptions) -> None: ...

    @property
    def may_have_devices(self) -> bool:
        """False if it is certain to find none, so that nobody needs to sample it."""
        return True

    @abstractmethod
    def sample(self, timeout_s: float) -> DevicesSampled | None:
        """The readings now, with the sample's `vendor` set. None while the driver is starting.

        A device that does not answer within `timeout_s` keeps its earlier readings. Why there are
        no devices is told in the sample, and not raised.
        """

    @abstractmethod
    def diagnose(self) -> Iterator[Finding]:
        """What `doctor` reports: the driver, each device, and what to do about each fault."""

    def assignable_gpus(self) -> list[Device]:
        """A new reading of the GPUs that the queue may give to a job that is started from here.

        Raises TuiwatchError if the driver is broken.
        """
        return []

    def pinning_variables(self, gpus: Sequence[Device], *, by_uuid: bool) -> dict[str, str]:
        """The environment that gives a job just these of `assignable_gpus`."""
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
