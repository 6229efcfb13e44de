"""One run's pod at the provider: getting it, knowing whether it is there, and giving it back."""

import re
import time
from collections.abc import Callable

import anyio
from msgspec.structs import replace

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Notice, PodStatus, RunEvent
from tuiwatch.core.events.pods import PodState
from tuiwatch.core.faults import ignoring
from tuiwatch.pods.pace import Pace
from tuiwatch.pods.plan import Offer
from tuiwatch.pods.provider import (
    Pod,
    PodRequest,
    Provider,
    ProviderError,
    RefusedError,
    UnavailableError,
)
from tuiwatch.pods.records import Attempt, Record

MISSES = 3
DUPLICATE = "duplicate of this run's pod"


class StillBillingError(TuiwatchError):
    """A deletion could not be confirmed."""


class Rental:
    def __init__(
        self, record: Record, provider: Provider, pace: Pace, tell: Callable[[RunEvent], None]
    ) -> None:
        self.record, self._provider, self._pace, self._tell = record, provider, pace, tell
        self.deadline: float | None = None
        self.keep = False
        self.last_refusal: str | None = None

    def announce(
        self, state: PodState, reason: str | None = None, *, pod: str | None = None
    ) -> None:
        record, attempt = self.record, self.record.attempt
        age_s = time.time() - attempt.sent_at if attempt and record.pod and not pod else None
        spent = (
            record.price * age_s / 3600 if record.price and age_s and state == "deleted" else None
        )
        self._tell(
            PodStatus(
                run=record.run,
                state=state,
                name=attempt.name if attempt else None,
                pod=pod or record.pod,
                gpu=attempt.gpu if attempt else None,
                data_center=record.data_center,
                price_usd_per_hour=record.price,
                reason=reason,
                age_s=age_s,
                deadline=self.deadline,
                keep=self.keep,
                cost_usd=spent,
            )
        )

    def warn(self, key: str, message: str) -> None:
        self._tell(Notice(run=self.record.run, key=key, level="error", message=message))

    async def create(self, offer: Offer, request_for: Callable[[Attempt], PodRequest]) -> bool:
        """False if this type is unavailable."""
        record = self.record
        record.attempts += 1
        stem = re.sub(r"[^A-Za-z0-9]+", "-", record.name).strip("-")[:30]
        record.attempt = Attempt(
            name=f"tuiwatch-{stem}-{record.run}-{record.attempts}",
            gpu=offer.gpu,
            price_usd_per_hour=offer.price_usd_per_hour,
            sent_at=time.time(),
        )
        request = request_for(record.attempt)
        try:
            record.save()
        except OSError:
            record.attempt = None  # Nothing was sent.
            raise
        self.announce("creating")
        try:
            self.adopt(await self._provider.create(request))
        except RefusedError as refusal:
            if isinstance(refusal, UnavailableError):
                self.last_refusal = refusal.message
                self.announce("unavailable", refusal.message)
            record.attempt = None
            record.save_if_possible()
            if not isinstance(refusal, UnavailableError):
                raise
        except ProviderError as error:
            await self.recover(error.message)
        return record.pod is not None

    async def recover(self, cause: str) -> None:
        """Look for the pod of an attempt whose answer never came. It is never sent again."""
        for wait_s in self._pace.search_s:
            await anyio.sleep(wait_s)
            with ignoring(ProviderError):
                if found := await self.own_pods():
                    self.adopt(found[0])
                    return
        raise TuiwatchError(f"{cause} No pod has shown up for that request.", hint="Try again.")

    def adopt(self, pod: Pod) -> None:
        self.learn(pod)
        self.announce("created")

    def learn(self, pod: Pod) -> None:
        record, before = self.record, replace(self.record)
        record.pod = pod.id
        record.data_center = pod.data_center or record.data_center
        record.price_usd_per_hour = record.price_usd_per_hour or pod.price_usd_per_hour
        record.endpoint = pod.endpoint or record.endpoint
        if record != before:
            record.save_if_possible()

    async def own_pods(self) -> list[Pod]:
        pods = await self._provider.pods()
        return [pod for pod in pods if pod.state != "terminated" and self.record.owns(pod)]

    async def look(self) -> Pod | None:
        """None only if it is certainly gone. Raises ProviderError if that cannot be told."""
        assert self.record.pod
        for miss in range(MISSES):
            await anyio.sleep(self._pace.miss_s if miss else 0)
            if pod := await self._provider.get(self.record.pod):
                return None if pod.state == "terminated" else pod
        return next((pod for pod in await self.own_pods() if pod.id == self.record.pod), None)

    async def remove_duplicates(self) -> None:
        with ignoring(ProviderError):  # The final deletion looks again.
            for pod in await self.own_pods():
                if pod.id != self.record.pod:
                    self.announce("deleting", DUPLICATE, pod=pod.id)
                    await self._provider.delete(pod.id)

    async def delete(self, reason: str, *, forever: bool) -> None:
        """Return only once the provider confirms that the run has no pod. Forgets the record."""
        record, pace = self.record, self._pace
        record.deleting = reason
        record.save_if_possible()
        if record.pod:
            self.announce("deleting", reason)
        begun, warned_at = time.monotonic(), None
        while True:
            cause = "RunPod still lists it"
            try:
                if await self._delete_once():
                    break
            except ProviderError as error:
                cause = error.message.rstrip(".")
            waited_s = time.monotonic() - begun
            if waited_s > pace.confirm_s and (
                warned_at is None or waited_s - warned_at > 10 * pace.confirm_s
            ):
                warned_at, message = waited_s, self._still_billing(cause)
                if not forever:
                    raise StillBillingError(message)
                self.warn("billing", f"{message} Still trying.")
            await anyio.sleep(pace.check_s if warned_at else min(pace.poll_s, 0.5 + waited_s))
        if warned_at:
            self._tell(
                Notice(run=record.run, key="billing", level="info", message="The pod is gone now.")
            )
        if record.pod:
            self.announce("deleted")
        if record.pod or not self.may_yet_appear():
            record.forget()

    def may_yet_appear(self) -> bool:
        attempt = self.record.attempt
        return attempt is not None and time.time() < attempt.sent_at + self._pace.late_s

    async def _delete_once(self) -> bool:
        record, provider = self.record, self._provider
        known = await provider.get(record.pod) if record.pod else None
        if known and known.state != "terminated":
            if not record.owns(known):
                raise RefusedError(
                    f"pod {known.id} does not bear this run's marker, so it is left alone"
                )
            await provider.delete(known.id)
            if (known := await provider.get(known.id)) and known.state != "terminated":
                return False
        others = await self.own_pods()
        for pod in others:
            if record.pod is None:
                self.adopt(pod)
                self.announce("deleting", record.deleting)
            await provider.delete(pod.id)
        return not others

    def _still_billing(self, cause: str) -> str:
        record = self.record
        price = f" at ${record.price:.2f}/h" if record.price else ""
        return (
            f"Pod {record.pod or record.name} MAY STILL BE BILLING{price}: "
            f"its deletion is not confirmed ({cause}). Check RunPod's console."
        )
