"""The life of a rented machine."""

from typing import Literal

from tuiwatch.core.events.base import RentalStatus

PodState = Literal["creating", "unavailable", "created", "ready", "deleting", "deleted", "kept"]


class PodStatus(RentalStatus, frozen=True, kw_only=True, tag="pod"):
    """A step in a pod's life. Each one repeats all that is known of the pod so far."""

    state: PodState
    name: str | None = None
    pod: str | None = None
    """The provider's id."""
    gpu: str | None = None
    data_center: str | None = None
    price_usd_per_hour: float | None = None
    reason: str | None = None
    """Why the GPU type is unavailable, or why the pod is being deleted."""
    age_s: float | None = None
    """How long the pod has existed, and so been billed."""
    deadline: float | None = None
    """When the watchdog deletes it, in seconds since the epoch."""
    keep: bool = False
    cost_usd: float | None = None

    @property
    def holds_results(self) -> bool:
        return self.state == "ready"

    @property
    def is_settled(self) -> bool:
        return self.state in ("deleted", "kept", "unavailable")
