"""The interface between the pod lifecycle and a cloud provider that rents out machines."""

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
    """The price of one GPU."""
    max_count: int
    in_stock: bool
    """Whether the catalogue shows stock. Creating a pod may still fail."""
    data_centers: frozenset[str]
    """The data centers that have this type in stock."""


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
    """The address and user name of a pod's SSH server."""

    host: str
    port: int
    user: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod:
    """A pod as the provider describes it."""

    id: str
    name: str
    state: Literal["starting", "running", "stopped", "terminated"]
    """The provider's view: a `running` pod may not accept SSH connections yet."""
    env: Mapping[str, str] = field(repr=False)
    gpu: str | None
    data_center: str | None
    price_usd_per_hour: float | None
    created: float | None
    endpoint: Endpoint | None


class ProviderError(TuiwatchError):
    """A call failed, and may or may not have taken effect. A later call may work."""


class RefusedError(ProviderError):
    """The provider refused a call, so it had no effect. Repeating it would not help."""


class UnavailableError(RefusedError):
    """The requested GPU type is not available now, but another type might be."""


class Provider(Protocol):
    """One account at a provider. Every call but `create` is retried before it raises an error."""

    url: str
    """The API's address, which is also given to each pod's watchdog."""
    account: str
    """Identifies the API key without revealing it."""

    @property
    def clock_ahead_s(self) -> float:
        """How far the provider's clock was ahead of ours in its last answer."""

    async def gpu_types(self, count: int, min_cuda: str | None) -> list[GpuType]:
        """List every GPU type, with its stock on hosts that offer `count` GPUs and `min_cuda`."""

    async def volume_data_center(self, volume: str) -> str | None:
        """The data center of a network volume; None if there is no such volume."""

    async def create(self, request: PodRequest) -> Pod:
        """Create a pod. After any error but a RefusedError, the pod may exist all the same."""

    async def get(self, pod: str) -> Pod | None:
        """Look up a pod by its id. None only if the provider itself answers "no such pod"."""

    async def pods(self) -> list[Pod]:
        """List all of the account's pods, including those that tuiwatch did not create."""

    async def delete(self, pod: str) -> bool:
        """Request a pod's deletion, which may take a while. False if there was no such pod."""
