"""Our pods, by the records and by the account's own list."""

import time
from dataclasses import dataclass

from tuiwatch.pods.pace import Pace
from tuiwatch.pods.provider import Pod, Provider
from tuiwatch.pods.records import Record, all_records, run_of
from tuiwatch.pods.rental import Rental


@dataclass(frozen=True, slots=True)
class Holding:
    record: Record
    pod: Pod | None
    """None if the account does not list it."""

    @property
    def state(self) -> str:
        if self.pod is None:
            return "not listed"
        tended = self.record.is_tended()
        care = "kept" if self.record.is_kept else "tended" if tended else "ORPHAN"
        return f"{self.pod.state}, {care}"

    @property
    def price(self) -> float | None:
        return (self.pod and self.pod.price_usd_per_hour) or self.record.price

    @property
    def age_s(self) -> float | None:
        attempt = self.record.attempt
        since = attempt.sent_at if attempt else self.pod and self.pod.created
        return time.time() - since if since else None


async def holdings(provider: Provider, pace: Pace) -> list[Holding]:
    """Forgets the records of pods that are certainly gone."""
    records = {record.run: record for record in all_records()}
    found = []
    for pod in await provider.pods():
        recorded = next((run for run, record in records.items() if record.owns(pod)), None)
        if (run := recorded or run_of(pod)) and pod.state != "terminated":
            unrecorded = Record(run=run, name=pod.name, account=provider.account, pod=pod.id)
            found.append(Holding(records.get(run, unrecorded), pod))
    for run in records.keys() - {holding.record.run for holding in found}:
        record = records[run]
        if await _is_gone(record, provider, pace):
            record.forget()
        else:
            found.append(Holding(record, None))
    return found


async def _is_gone(record: Record, provider: Provider, pace: Pace) -> bool:
    if record.account not in ("", provider.account) or record.is_tended():
        return False
    rental = Rental(record, provider, pace, lambda event: None)
    if record.pod is None:
        return not rental.may_yet_appear()
    # One that has only just been made may not show yet.
    if rental.may_yet_appear() and not record.is_ready:
        return await rental.look() is None
    pod = await provider.get(record.pod)
    return pod is None or pod.state == "terminated"
