"""Readings of accelerators and hosts. Whatever could not be read is None."""

from typing import ClassVar, Literal

from tuiwatch.core.events.base import HostEvent, Record, RunEvent

DeviceKind = Literal["gpu", "tpu"]
Fault = Literal["lost", "forbidden", "hung", "no_metrics"]
Slowdown = Literal["power_cap", "heat", "hardware", "power_brake"]

FOREIGN_PIDS = "foreign-pids"
"""The key suffix of the notice that a driver lists PIDs from another PID namespace."""


class DeviceProcess(Record, frozen=True, kw_only=True):
    """A process that holds a device."""

    pid: int
    user: str | None = None
    command: str | None = None
    memory_bytes: int | None = None
    utilization_percent: float | None = None
    run: str | None = None
    started: float | None = None
    """With `pid`, identifies the process. None if the PID may be another namespace's."""
    computes: bool = True
    """False for a process that uses the device only for graphics."""
    draws: bool = False
    """Whether the process uses the device for graphics, as a browser or a compositor does."""
    instance: str | None = None
    """The id of the MIG instance that it runs on."""


class MigInstance(Record, frozen=True, kw_only=True):
    """One partition of a GPU."""

    index: int
    id: str
    name: str | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    gpu_instance: int | None = None
    compute_instance: int | None = None


class HloTiming(Record, frozen=True, kw_only=True):
    """How long a TPU's programs take, in microseconds."""

    mean: float | None = None
    p50: float | None = None
    p90: float | None = None
    p95: float | None = None
    p999: float | None = None
    at_least: tuple[str, ...] = ()
    """The percentiles that fell in the overflow bucket, and so are lower bounds."""


class Device(Record, frozen=True, kw_only=True):
    """One GPU or TPU device at one moment."""

    kind: DeviceKind
    index: int
    id: str
    """A GPU's UUID, if it has one. Unique on its host, and the same from sample to sample."""
    name: str | None = None
    pci_address: str | None = None
    utilization_percent: float | None = None
    """For a TPU, its duty cycle."""
    tensorcore_percent: float | None = None
    """A TPU's TensorCore utilisation, which is far below its duty cycle as a rule."""
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    memory_shared: bool = False
    """The board has no memory of its own, so the figures are the host's, or the part it lends."""
    temperature_c: float | None = None
    power_watts: float | None = None
    power_limit_watts: float | None = None
    fan_percent: float | None = None
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    pcie_tx_bytes_per_s: int | None = None
    pcie_rx_bytes_per_s: int | None = None
    ecc_corrected: int | None = None
    ecc_uncorrected: int | None = None
    slowed_by: tuple[Slowdown, ...] = ()
    asleep: bool = False
    """Whether it is powered down. Its sensors are then not read, since that would wake it."""
    drives_display: bool = False
    """Set only where the driver does not list the desktop's processes."""
    instances: tuple[MigInstance, ...] = ()
    partition_mode: str | None = None
    """How an AMD board is divided into its `instances`, such as `CPX`. None for MIG."""
    processes: tuple[DeviceProcess, ...] = ()
    processes_known: bool = True
    """False if some processes may be hidden, so that an empty list does not mean a free device."""
    leased: bool = False
    """Whether a tuiwatch job holds it, or one of its instances, through the queue."""
    shared_bytes: int | None = None
    """How much of its memory the jobs that share it have booked with `--gpu-memory`."""
    held_for: str | None = None
    """The name of the queued job for which it is kept idle, until that job has all its GPUs."""
    hlo_queue_size: int | None = None
    hlo_timing_us: HloTiming | None = None
    fault: Fault | None = None
    problem: str | None = None
    """The fault in words, such as `lost: fell off the bus`. Without a fault, a passing trouble."""
    read_at: float | None = None
    """Set only when the readings are stale: when they were taken."""


class DevicesSampled(HostEvent, frozen=True, kw_only=True, tag="devices"):
    """All of a host's devices of one kind and one vendor."""

    droppable: ClassVar[bool] = True

    kind: DeviceKind = "gpu"
    vendor: str | None = None
    """None comes from version 0.1.0, which knew one vendor of each kind."""
    devices: tuple[Device, ...] = ()
    absent: str | None = None
    """Why there are no devices, when that is normal: there is no driver, say."""
    problem: str | None = None
    """Why there are no devices, when something is broken."""

    @property
    def known_vendor(self) -> str:
        return self.vendor or ("google" if self.kind == "tpu" else "nvidia")

    @property
    def topic(self) -> object:
        return type(self), self.host, self.kind, self.known_vendor


class HostSampled(HostEvent, frozen=True, kw_only=True, tag="host"):
    """A machine's gauges; inside a container, relative to the container's limits."""

    droppable: ClassVar[bool] = True

    cpu_percent: float | None = None
    memory_used_bytes: int | None = None
    memory_total_bytes: int | None = None
    disk_used_bytes: int | None = None
    """The disk is the file system that holds the run folders."""
    disk_total_bytes: int | None = None
    network_rx_bytes_per_s: float | None = None
    network_tx_bytes_per_s: float | None = None


class LinkStatus(HostEvent, frozen=True, kw_only=True, tag="link"):
    """The connection to another machine changed."""

    state: Literal["connecting", "connected", "unreachable"]
    mode: str | None = None
    """How the host is read, in words: `tuiwatch 0.1.0`, or `nvidia-smi and /proc`."""
    problem: str | None = None


class DeviceUse(Record, frozen=True, kw_only=True):
    """The readings of one device that a run is on."""

    id: str
    index: int
    kind: DeviceKind = "gpu"
    utilization_percent: float | None = None
    memory_used_bytes: int | None = None
    power_watts: float | None = None
    memory_total_bytes: int | None = None
    temperature_c: float | None = None
    slowed_by: tuple[Slowdown, ...] = ()
    ecc_uncorrected: int | None = None
    fault: Fault | None = None
    problem: str | None = None
    node: str | None = None
    """Only for a job that may span several."""


class DevicesUsed(RunEvent, frozen=True, kw_only=True, tag="usage"):
    """A run's devices, as its journal keeps them."""

    devices: tuple[DeviceUse, ...]
    interval_s: float
    """The time that these readings stand for; energy and device-hours add up from it.

    It is 0 for readings that are taken only while someone watches.
    """


class DiskUsed(RunEvent, frozen=True, kw_only=True, tag="disk"):
    """The fullest file system that a run writes to. Sent when that has changed enough to matter."""

    path: str
    used_bytes: int
    total_bytes: int
