"""What the lifecycle needs of whoever rents out the machines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

import msgspec

from tuiwatch.core.errors import TuiwatchError

Vendor = Literal["nvidia", "amd", "unknown"]


@dataclass(frozen=True, slots=True, kw_only=True)
class GpuType:
    id: str
    name: str
    vendor: Vendor
    memory_gb: int
    price_usd_per_hour: float
    """For one GPU."""
    max_count: int
    in_stock: bool
    """A hint, never a reservation."""
    data_centers: frozenset[str]
    """Where it is in stock."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PodRequest:
    name: str
    gpu: str
    gpu_count: int
    image: str
    disk_gb: int
    command: str
    """A shell command, which takes the place of the image's own entry point."""
    env: Mapping[str, str] = field(repr=False)
    min_cuda: str | None = None
    volume: str | None = None
    volume_path: str | None = None
    data_center: str | None = None


class Endpoint(msgspec.Struct, frozen=True, kw_only=True):
    """Where a pod's own sshd listens."""

    host: str
    port: int
    user: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod:
    id: str
    name: str
    state: Literal["starting", "running", "stopped", "terminated"]
    """`running` does not mean that anything answers yet."""
    env: Mapping[str, str] = field(repr=False)
    gpu: str | None
    data_center: str | None
    price_usd_per_hour: float | None
    created: float | None
    endpoint: Endpoint | None


class ProviderError(TuiwatchError):
    """A call failed. It is not known what became of it, and a later one may work."""


class RefusedError(ProviderError):
    """The provider did nothing, and would answer the same again."""


class UnavailableError(RefusedError):
    """This GPU type cannot be had now, but another might."""


class Provider(Protocol):
    """One account. Every call but `create` is retried before it raises ProviderError."""

    url: str
    """Where a pod's watchdog finds the API."""
    account: str
    """Tells keys apart without giving one away."""

    @property
    def clock_ahead_s(self) -> float:
        """How far the provider's clock was ahead of ours in its last answer."""

    async def gpu_types(self, count: int, min_cuda: str | None) -> list[GpuType]:
        """Every type, with its stock on hosts that have `count` of it and that CUDA or later."""

    async def volume_data_center(self, volume: str) -> str | None:
        """None if there is no such volume."""

    async def create(self, request: PodRequest) -> Pod:
        """After any error but a RefusedError, the pod may exist."""

    async def get(self, pod: str) -> Pod | None:
        """None if the provider itself says that this key sees no such pod."""

    async def pods(self) -> list[Pod]:
        """All of the account's, ours or not."""

    async def delete(self, pod: str) -> bool:
        """Whether there was such a pod. It may take a while to go."""
