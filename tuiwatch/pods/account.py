"""Lists tuiwatch's pods by matching the local records against the account's list of pods."""

import time
from dataclasses import dataclass

from tuiwatch.pods.provider import Pod, Provider
from tuiwatch.pods.records import RUN_MARKER, PodRecord, all_records, run_of
from tuiwatch.pods.rental import Rental
from tuiwatch.pods.timings import Timings


@dataclass(frozen=True, slots=True)
class TrackedPod:
    """A pod that tuiwatch created, as the local record and the provider each describe it."""

    record: PodRecord
    pod: Pod | None
    """The provider's description; None if the account does not list the pod."""

    @property
    def state(self) -> str:
        """The STATE column of `pod list`."""
        if self.pod is None:
            return "not listed"
        if self.record.is_kept:
            return f"{self.pod.state}, kept"
        supervision = "tended" if self.record.has_supervisor() else "ORPHAN"
        return f"{self.pod.state}, {supervision}"

    @property
    def price(self) -> float | None:
        return (self.pod and self.pod.price_usd_per_hour) or self.record.price

    @property
    def age_s(self) -> float | None:
        attempt = self.record.attempt
        since = attempt.sent_at if attempt else self.pod and self.pod.created
        return time.time() - since if since else None


async def list_tracked_pods(provider: Provider, timings: Timings) -> list[TrackedPod]:
    """List the pods that may be billing, and remove the records of those certainly gone."""
    records = {record.run: record for record in all_records()}
    found = []
    for pod in await provider.pods():
        recorded = next((run for run, record in records.items() if record.owns(pod)), None)
        if (run := recorded or run_of(pod)) and pod.state != "terminated":
            unrecorded = PodRecord(run=run, name=pod.name, account=provider.account, pod_id=pod.id)
            found.append(TrackedPod(records.get(run, unrecorded), pod))
    for run in records.keys() - {tracked.record.run for tracked in found}:
        record = records[run]
        if await _is_gone(record, provider, timings):
            record.forget()
        else:
            found.append(TrackedPod(record, None))
    return found


async def count_marked_pods(provider: Provider) -> int:
    """Count the account's pods that tuiwatch created, from this home or any other."""
    return sum(RUN_MARKER in pod.env and pod.state != "terminated" for pod in await provider.pods())


async def _is_gone(record: PodRecord, provider: Provider, timings: Timings) -> bool:
    if record.account not in ("", provider.account) or record.has_supervisor():
        return False
    rental = Rental(record, provider, timings, lambda event: None)
    if record.pod_id is None:
        return not rental.pod_may_still_appear()
    # A new pod may not show in the API yet, so one miss proves nothing.
    if rental.pod_may_still_appear() and not record.is_ready:
        return await rental.get_pod() is None
    pod = await provider.get(record.pod_id)
    return pod is None or pod.state == "terminated"
