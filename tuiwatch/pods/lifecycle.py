"""A pod's life, from wherever its record says that it stands. Every way out ends in `run`."""

import contextlib
import functools
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, describe, leaves
from tuiwatch.core.events import JobStatus, Notice, UploadProgress
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.tasks import beside
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.relay import final_status, read_record
from tuiwatch.pods import boot, calls, upload
from tuiwatch.pods.fetch import Fetcher
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.provider import Provider, ProviderError
from tuiwatch.pods.records import Record
from tuiwatch.pods.rental import Rental
from tuiwatch.pods.standalone.wire import Wire
from tuiwatch.remote.mirror import Mirror
from tuiwatch.remote.ssh import LinkError, backoff
from tuiwatch.remote.usage import record_remote_usage

T = TypeVar("T")

RETRIEVED = "results retrieved"
INTERRUPTED = "interrupted before the job started"
BOOTSTRAP_FAILED = "its bootstrap failed"
REQUESTED = "requested"
GONE = "it is gone"


class EndError(Exception):
    """The pod must go now, for this reason."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        self.reason, self.detail = reason, detail or reason


class Lifecycle:
    def __init__(
        self,
        plan: Plan,
        record: Record,
        provider: Provider,
        bus: Bus,
        folder: RunFolder,
        secret: str,
    ) -> None:
        self._plan, self._pace, self._record = plan, plan.pace, record
        self._provider, self._bus, self._folder, self._secret = provider, bus, folder, secret
        self._rental = Rental(record, provider, plan.pace, bus.publish)
        self._rental.keep = plan.keep
        self._keys = boot.Keys(folder)
        self._fetcher = Fetcher(Path(plan.command.cwd or "."), plan.fetch)
        self._launched = self._began = False
        self._limit: str | None = None
        self._status: JobStatus | None = None

    async def run(self) -> JobStatus:
        record, run = self._record, self._folder.id
        try:
            reason = record.deleting or await self._see_through()
        except Exception as raised:
            error = leaves(raised)[0]
            reason = error.reason if isinstance(error, EndError) else BOOTSTRAP_FAILED
            self._status = self._status or self._failure(error)
            if self._launched and self._plan.fetch and not record.is_fetched:
                place = (
                    "They are on the volume."
                    if self._plan.volume
                    else "Only earlier copies are here."
                )
                self._rental.warn(
                    "fetch", f"The final results were not fetched ({reason}). {place}"
                )
        status = self._status or final_status(self._folder, read_record(self._folder))
        self._bus.publish(status)
        if reason is None:
            record.is_kept = True
            self._rental.save()
            self._rental.announce("kept")
            config = shlex.quote(self._keys.ssh.config or "")
            hint = f"Enter it: ssh -F {config} pod. End it: tuiwatch pod rm {run}"
            self._bus.publish(
                Notice(run=run, key="kept", message=f"The pod goes on billing. {hint}")
            )
        elif record.attempt is None and record.pod is None:
            record.forget()
        else:
            async with beside(*[self._release] * (record.is_ready and reason != GONE)):
                await self._rental.delete(reason, forever=True)
        self._folder.elsewhere.unlink(missing_ok=True)
        return status

    def _failure(self, error: BaseException) -> JobStatus:
        run = self._folder.id
        if not isinstance(error, EndError):
            return JobStatus(run=run, status="exited", exit_code=1, detail=describe(error))
        if error.reason in (INTERRUPTED, REQUESTED, self._limit):
            return JobStatus(run=run, status="cancelled", detail=error.detail)
        if self._launched:
            return JobStatus(run=run, status="lost", detail=error.detail)
        return JobStatus(run=run, status="exited", exit_code=1, detail=error.detail)

    async def _see_through(self) -> str | None:
        """Returns the reason to delete the pod, or None to keep it."""
        record = self._record
        self._launched = read_record(self._folder) is not None
        if not self._launched:
            self._bus.publish(
                JobStatus(run=self._folder.id, status="queued", detail="waiting for a pod")
            )
        await self._obtain()
        async with beside(self._keep_limits, self._obey, self._keep_looking):
            facts = await self._until_ready()
            async with beside(self._attend):
                if not facts["launched"]:
                    if self._launched:
                        raise EndError(
                            BOOTSTRAP_FAILED, "the pod was restarted, and the job with it"
                        )
                    await self._upload()
                await self._run_job(facts)
                await self._fetch_results()
                self._began |= (await self._call("describe", Wire.receive))["began"]
        if self._plan.keep and self._began:
            return None
        record.is_fetched = True
        return self._limit or (RETRIEVED if self._began else BOOTSTRAP_FAILED)

    async def _obtain(self) -> None:
        record, rental = self._record, self._rental
        if record.attempt and not record.pod:
            await rental.recover("tuiwatch was cut off while asking for a pod.")
        await in_daemon_thread(self._keys.make)
        request = functools.partial(
            boot.request_for, self._plan, run=record.run, keys=self._keys, provider=self._provider
        )
        for offer in self._plan.offers[record.attempts :] if record.pod is None else ():
            if self._folder.control.has_ending():
                raise EndError(INTERRUPTED)
            if await rental.create(offer, request):
                break
        if record.pod is None:
            answer = (
                f" (RunPod's last answer: {rental.last_refusal})" if rental.last_refusal else ""
            )
            raise TuiwatchError(
                f"None of the GPU types is available{answer}.", hint="Add another, or --gpu auto."
            )
        if record.endpoint:
            self._keys.point_at(record.endpoint)

    async def _keep_limits(self) -> None:
        record, plan = self._record, self._plan
        assert record.attempt
        while not (plan.keep and self._began):
            life_s, limit = plan.life(max(record.price or 0, record.attempt.price_usd_per_hour))
            self._rental.deadline = record.attempt.sent_at + life_s
            left_s = self._rental.deadline - time.time()
            # A little early, so that the job can save and its results can be fetched.
            wrap_up_s = min(self._pace.wrap_up_s, life_s / 10)
            if left_s <= 0:
                self._limit = limit
                raise EndError(limit)
            if left_s <= wrap_up_s and self._launched and not (self._limit or self._status):
                self._limit = limit
                self._rental.warn("limit", f"Stopping the job: {limit}.")
                self._folder.control.send(Request(action="stop", grace_s=wrap_up_s / 3))
            await anyio.sleep(self._pace.tick_s)

    async def _obey(self) -> None:
        """Once there is a job, a stop is the job's to obey."""
        async for request in self._folder.control.requests():
            if request.action == "release":
                raise EndError(REQUESTED)
            if request.ends and not self._launched:
                raise EndError(INTERRUPTED)

    async def _keep_looking(self) -> None:
        record, pace, begun = self._record, self._pace, time.monotonic()
        while True:
            with contextlib.suppress(ProviderError):  # Unreachable is not dead.
                if (pod := await self._rental.look()) is None:
                    raise EndError(GONE, "the pod is gone: its watchdog or someone else deleted it")
                if pod.state == "stopped":
                    raise EndError(
                        BOOTSTRAP_FAILED if not self._launched else "it has stopped",
                        "the pod has stopped",
                    )
                if pod.endpoint and pod.endpoint != record.endpoint:
                    self._keys.point_at(pod.endpoint)
                self._rental.learn(pod)
            eager_s = min(pace.poll_s, pace.tick_s + (time.monotonic() - begun) / 4)
            await anyio.sleep(pace.check_s if self._launched else eager_s)

    async def _until_ready(self) -> dict[str, Any]:
        record, plan = self._record, self._plan
        assert record.attempt
        if record.is_ready:
            facts: dict[str, Any] = await self._call("describe", Wire.receive)
            self._began = facts["began"]
            return facts
        with anyio.move_on_after(
            max(record.attempt.sent_at + plan.ready_timeout_s - time.time(), 0)
        ) as wait:
            while record.endpoint is None:
                await anyio.sleep(self._pace.tick_s)
            facts = await self._call("describe", Wire.receive)
        if wait.cancelled_caught:
            raise EndError("not ready in time", "the pod did not answer within --ready-timeout")
        with anyio.move_on_after(self._pace.key_check_s):
            while not facts["key_works"]:
                await anyio.sleep(self._pace.tick_s)
                facts = await self._call("describe", Wire.receive)
        if not facts["key_works"]:
            raise EndError("its watchdog cannot delete it", "RunPod refuses the pod's own key")
        # The real price may be above the catalogue's, and then the money lasts less long.
        left_s = (self._rental.deadline or 0) - time.time()
        await self._call("shorten", lambda wire: (wire.send(left_s), wire.receive()))  # type: ignore[func-returns-value]
        await self._rental.remove_duplicates()
        record.is_ready = True
        self._rental.save()
        self._rental.announce("ready")
        return facts

    async def _upload(self) -> None:
        run, root = self._folder.id, Path(self._plan.command.cwd or ".")
        manifest = await in_daemon_thread(lambda: upload.list_files(root, self._secret))
        total, told_at = manifest.total_bytes, 0.0

        def progress(sent: int) -> None:
            nonlocal told_at
            if time.monotonic() - told_at > self._pace.tick_s and sent < total:
                told_at = time.monotonic()
                self._bus.publish(
                    UploadProgress(
                        run=run, name=self._record.name, sent_bytes=sent, total_bytes=total
                    )
                )

        if manifest.withheld:
            message = (
                f"Not uploaded, for holding the account's key: {', '.join(manifest.withheld[:5])}."
            )
            self._bus.publish(Notice(run=run, key="withheld", message=message))
        await self._call(
            "upload", lambda wire: upload.send_files(wire, manifest, progress), tries=8
        )
        self._bus.publish(
            UploadProgress(run=run, name=self._record.name, sent_bytes=total, total_bytes=total)
        )

    async def _run_job(self, facts: dict[str, Any]) -> None:
        plan, run = self._plan, self._folder.id
        spec = None
        if not facts["launched"]:
            if missing := [name for name in plan.env if name not in os.environ]:
                raise TuiwatchError(
                    f"--env {missing[0]} is not set here any more, so the job cannot start."
                )
            # In one shell, so that set-up can activate an environment.
            marker = shlex.quote(facts["began_marker"])
            script = f'{{ {plan.setup or ":"}\n}} && : >{marker} && exec "$@"'
            spec = {
                "command": [facts["shell"], "-c", script, "tuiwatch", *plan.command.argv],
                "cwd": facts["work"],
                "env": facts["env"] | {name: os.environ[name] for name in plan.env},
                "size": plan.command.size,
            }
        self._launched = True
        mirror = Mirror(self._bus, self._folder, lambda: self._keys.ssh, facts["run"], spec)
        usage = functools.partial(
            record_remote_usage, self._bus, run, lambda: self._keys.ssh, every_gpu=True
        )
        async with beside(
            usage, self._fetch_at_intervals, self._notice_beginning, self._end_leftovers
        ):
            self._status = await mirror.follow(plan.command)
        self._bus.publish(self._status)

    async def _notice_beginning(self) -> None:
        waits = backoff()
        while self._plan.keep and not self._began:
            await anyio.sleep(next(waits))
            self._began = (await self._call("describe", Wire.receive))["began"]

    async def _end_leftovers(self) -> None:
        """A server that the job left running would hold its output open, and the pod with it."""
        while not ((record := read_record(self._folder)) and record.ended):
            await anyio.sleep(self._pace.tick_s)
        await anyio.sleep(self._pace.linger_s)
        self._folder.control.send(Request(action="stop"))

    async def _fetch_at_intervals(self) -> None:
        while self._plan.fetch:
            await anyio.sleep(self._pace.fetch_s)
            with contextlib.suppress(LinkError, OSError):  # The final round is the one that tells.
                await calls.call(
                    self._keys.ssh, "fetch", functools.partial(self._fetcher.fetch, final=False)
                )

    async def _fetch_results(self) -> None:
        """Until they are verified. Only a limit, or the user, gives up on them."""
        waits, rental = backoff(), self._rental
        while self._plan.fetch and not self._record.is_fetched:
            try:
                outcome = await self._call(
                    "fetch", functools.partial(self._fetcher.fetch, final=True)
                )
            except OSError as error:
                rental.warn(
                    "fetch",
                    f"Cannot save the results: {describe(error)}. The pod waits, and bills.",
                )
                await anyio.sleep(self._pace.check_s)
                continue
            if outcome.unverified:
                await anyio.sleep(next(waits))
                continue
            if outcome.unmatched:
                rental.warn(
                    "unmatched", f"The pod has nothing at --fetch {', '.join(outcome.unmatched)}."
                )
            if outcome.refused:
                names = ", ".join(outcome.refused[:5])
                rental.warn(
                    "refused", f"Not fetched, as no plain file or outside the folder: {names}."
                )
            self._record.is_fetched = True
            rental.save()

    async def _attend(self) -> None:
        await self._call("attend", Wire.receive)

    async def _release(self) -> None:
        """Have the watchdog delete the pod too, in case our own calls keep failing."""
        await self._call("release", Wire.receive)

    async def _call(self, name: str, talk: Callable[[Wire], T], *, tries: int | None = None) -> T:
        failures = 0
        for wait_s in backoff():
            try:
                return await calls.call(self._keys.ssh, name, talk)
            except LinkError as error:
                if (failures := failures + 1) == tries:
                    raise EndError(
                        BOOTSTRAP_FAILED, f"the {name} failed: {error.message}"
                    ) from error
            await anyio.sleep(min(wait_s, self._pace.poll_s))
        raise AssertionError("the back-off has no end")
