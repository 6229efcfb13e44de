"""Decides whether the jobs that hold a GPU leave room for another."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from tuiwatch.core.events import Device


class Holder(NamedTuple):
    """A job that holds a GPU, or that wants to."""

    token: str
    """Identifies the lease to the jobs that are started within it. Empty if it gave none."""
    name: str
    memory_bytes: int | None = None
    """The size of its share. None for the whole GPU."""
    within: tuple[str, ...] = ()
    """The tokens of the leases that it was started within, from the outermost."""

    @property
    def innermost(self) -> str:
        """The token of the lease that it was started directly within. Empty if there is none."""
        return self.within[-1] if self.within else ""


@dataclass(frozen=True, slots=True)
class Room:
    """One GPU, as a job that wants it finds it."""

    rivals: tuple[Holder, ...]
    """The holders with which the job would have to share."""
    is_inside: bool
    """Whether a job that it was started within holds the GPU."""
    capacity_bytes: int
    """The GPU's memory, or the share that the job was started within. 0 if unknown."""
    size_bytes: int | None
    """The share that the job would get. None for the whole GPU."""

    @classmethod
    def of(cls, gpu: Device, holders: Sequence[Holder], claim: Holder) -> Self:
        by_token = {holder.token: holder for holder in holders}
        outer = [by_token[token] for token in claim.within if token in by_token]
        rivals = [each for each in holders if each.token not in (claim.token, *claim.within)]
        share = next((each for each in reversed(outer) if each.memory_bytes), None)
        if share is None or share.memory_bytes is None:
            return cls(tuple(rivals), bool(outer), gpu.memory_total_bytes or 0, claim.memory_bytes)
        # Within a share, that share is all there is, and the GPU's other shares do not matter.
        rivals = [each for each in rivals if not each.memory_bytes or share.token in each.within]
        size_bytes = claim.memory_bytes or share.memory_bytes
        return cls(tuple(rivals), True, share.memory_bytes, size_bytes)

    @property
    def left_bytes(self) -> int | None:
        """The memory that no rival has booked. None if one of them holds the whole GPU."""
        if not all(rival.memory_bytes for rival in self.rivals):
            return None
        return max(self.capacity_bytes - booked_bytes(self.rivals), 0)

    @property
    def is_large_enough(self) -> bool:
        """Whether the job would fit if it had no rivals."""
        return (self.size_bytes or 0) <= self.capacity_bytes

    @property
    def fits(self) -> bool:
        if self.size_bytes is None:
            return not self.rivals
        return self.size_bytes <= (self.left_bytes or 0)


def booked_bytes(holders: Sequence[Holder]) -> int:
    """The sum of the shares, without those that lie within another of them."""
    shares = {holder.token for holder in holders if holder.memory_bytes}
    return sum(holder.memory_bytes or 0 for holder in holders if shares.isdisjoint(holder.within))
