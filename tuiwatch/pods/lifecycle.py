"""Takes a pod from creation to deletion, resuming from whatever stage its record shows."""

import functools
import shlex
import time

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, leaves
from tuiwatch.core.events import JobStatus, Notice
from tuiwatch.core.faults import ignoring, report
from tuiwatch.core.tasks import background_tasks
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.relay import final_status
from tuiwatch.pods import boot
from tuiwatch.pods.agent_client import AgentClient
from tuiwatch.pods.deletion_reasons import (
    BOOTSTRAP_FAILED,
    GONE,
    INTERRUPTED,
    PATHS_MISSING,
    REQUESTED,
    RETRIEVED,
    MustDeletePodError,
)
from tuiwatch.pods.job import PodJob
from tuiwatch.pods.local_files import LocalFiles
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.provider import Provider, ProviderError
from tuiwatch.pods.publisher import Publisher
from tuiwatch.pods.records import PodRecord, owner_id
from tuiwatch.pods.rental import Rental
from tuiwatch.pods.results import Results
from tuiwatch.pods.standalone.wire import Wire


class Lifecycle:
    def __init__(
        self,
        plan: Plan,
        record: PodRecord,
        provider: Provider,
        *,
        bus: Bus,
        handle: RunHandle,
        publisher: Publisher,
        secret: str,
    ) -> None:
        self._plan, self._timings, self._record = plan, plan.timings, record
        self._provider, self._bus, self._secret = provider, bus, secret
        self._handle, self._folder, self._publisher = handle, handle.folder, publisher
        self._rental = Rental(record, provider, plan.timings, publisher.publish)
        self._rental.keep = plan.keep
        self._files = LocalFiles(handle.folder, record, publisher, plan.timings)
        self._keys = self._files.keys
        self._agent = agent = AgentClient(self._keys.ssh, plan.timings.poll_s)
        self._results = results = Results(
            plan, agent, publisher, handle.folder, self._files.fallback_dir
        )
        self._job = PodJob(
            plan, record, bus=bus, handle=handle, agent=agent, publisher=publisher, results=results
        )
        self._limit: str | None = None
        """The limit that stopped the job (time or cost), if one did."""

    async def run(self) -> JobStatus:
        """Run the job, then delete or keep the pod. Every success and failure ends up here.

        An unexpected error after the job may have launched is raised, and leaves the pod running,
        since the pod may hold the only copy of the results.
        """
        record, job = self._record, self._job
        try:
            reason = record.deletion_reason or await self._run_to_completion()
        except Exception as raised:
            error = leaves(raised)[0]
            if job.may_have_launched and not isinstance(error, MustDeletePodError):
                hint = f"It may still be billing. To carry on: tuiwatch open {record.run}"
                self._publisher.warn("fault", f"Cannot supervise the pod: {report(error)}. {hint}")
                raise
            reason = error.reason if isinstance(error, MustDeletePodError) else BOOTSTRAP_FAILED
            job.status = job.status or self._status_after(error)
            self._warn_if_unfetched(reason)
        status = job.status or final_status(self._folder, self._handle.record())
        self._bus.publish(status)
        if reason is None:
            self._keep_pod()
        elif record.attempt is None and record.pod_id is None:
            self._publisher.set_no_pod()
            record.forget()
        else:
            helpers = [self._release] if record.is_ready and reason != GONE else []
            async with background_tasks(*helpers):
                await self._rental.delete(reason, forever=True)
        self._folder.remote_marker.unlink(missing_ok=True)
        self._files.close()
        return status

    def _status_after(self, error: BaseException) -> JobStatus:
        """The job's final status, when `error` ended the lifecycle."""
        run = self._folder.id
        if not isinstance(error, MustDeletePodError):
            return JobStatus(run=run, status="exited", exit_code=1, detail=report(error))
        if (record := self._handle.record()) and record.ended:
            return final_status(self._folder, record)
        if error.reason in (INTERRUPTED, REQUESTED, self._limit):
            return JobStatus(run=run, status="cancelled", detail=error.detail)
        if self._job.may_have_launched:
            return JobStatus(run=run, status="lost", detail=error.detail)
        return JobStatus(run=run, status="exited", exit_code=1, detail=error.detail)

    def _warn_if_unfetched(self, reason: str) -> None:
        plan = self._plan
        if self._job.may_have_launched and plan.fetch and not self._record.is_fetched:
            if plan.volume:
                place = "They are on the volume."
            elif self._results.may_have_copies:
                place = "Only earlier copies are here."
            else:
                place = "No earlier copies were made."
            self._publisher.warn("fetch", f"The final results were not fetched ({reason}). {place}")

    def _keep_pod(self) -> None:
        run = self._folder.id
        self._record.is_kept = True
        self._files.restore()
        self._rental.publish_state("kept")
        config = shlex.quote(self._keys.ssh().config or "")
        hint = f"Enter it: ssh -F {config} pod. End it: tuiwatch pod rm {run}"
        message = f"The pod goes on billing. {hint}"
        self._publisher.publish(Notice(run=run, key="kept", message=message))

    async def _run_to_completion(self) -> str | None:
        """Get a pod and run the job. Returns the reason to delete the pod, or None to keep it."""
        job, files = self._job, self._files
        if not job.may_have_launched:
            self._bus.publish(
                JobStatus(run=self._folder.id, status="queued", detail="waiting for a pod")
            )
        await self._obtain_pod()
        watchers = self._enforce_limits, self._handle_requests, self._poll_provider
        async with background_tasks(
            *watchers, files.restore_when_missing, files.warn_while_disk_full
        ):
            await self._wait_until_ready()
            async with background_tasks(self._hold_presence_lock):
                await self._run_job()
        if self._plan.keep and self._record.setup_succeeded:
            return None
        outcome = PATHS_MISSING if self._publisher.are_paths_missing else RETRIEVED
        return self._limit or (outcome if self._record.setup_succeeded else BOOTSTRAP_FAILED)

    async def _run_job(self) -> None:
        """Run the job, retrying after local errors, which must not end it or lose its results."""
        while True:
            try:
                await self._job.run_to_completion(self._secret)
                break
            except Exception as error:
                if isinstance(error, MustDeletePodError) or not self._job.may_have_launched:
                    raise
                if isinstance(error, TuiwatchError) and self._handle.record() is None:
                    # The relay seems not to have started. Ask the pod to be sure.
                    self._job.may_have_launched = (await self._agent.describe())["launched"]
                    if not self._job.may_have_launched:
                        raise
                message = f"Cannot follow the job: {report(error)}. Still trying; the pod bills."
                self._publisher.warn("fault", message)
            await anyio.sleep(self._timings.check_s)
        self._publisher.clear_warning("fault", "The job could be followed again.")

    async def _obtain_pod(self) -> None:
        """Find the pod that was already requested, or else try each remaining offer in turn."""
        record, rental = self._record, self._rental
        record.owner = record.owner or owner_id()
        if record.attempt and not record.pod_id:
            await rental.recover("tuiwatch was cut off while asking for a pod.")
        await in_daemon_thread(self._keys.load_or_generate)
        request = functools.partial(
            boot.build_request, self._plan, record=record, keys=self._keys, provider=self._provider
        )
        untried = self._plan.offers[record.attempts :] if record.pod_id is None else ()
        for offer in untried:
            if self._folder.control.has_end_request() or self._folder.is_deleted():
                raise MustDeletePodError(INTERRUPTED)
            if await rental.create(offer, request):
                break
        if record.pod_id is None:
            answer = (
                f" (RunPod's last answer: {rental.last_refusal})" if rental.last_refusal else ""
            )
            raise TuiwatchError(
                f"None of the GPU types is available{answer}.", hint="Add another, or --gpu auto."
            )
        self._save_endpoint()

    def _save_endpoint(self) -> None:
        self._keys.endpoint = self._record.endpoint
        try:
            self._keys.save()
        except OSError:
            # After the launch, `LocalFiles` keeps retrying the write.
            if not self._job.may_have_launched:
                raise

    async def _enforce_limits(self) -> None:
        """Stop the job shortly before the time or cost limit, and end the lifecycle at it."""
        record, plan, job = self._record, self._plan, self._job
        assert record.attempt
        while not (plan.keep and record.setup_succeeded):
            lifetime_s, limit = plan.lifetime(
                max(record.price or 0, record.attempt.price_usd_per_hour)
            )
            self._rental.deadline = record.attempt.sent_at + lifetime_s
            left_s = self._rental.deadline - time.time()
            # Stop the job early enough for it to save, and for its results to be fetched.
            wrap_up_s = min(self._timings.wrap_up_s, lifetime_s / 10)
            if left_s <= wrap_up_s and plan.keep and await self._ask_if_setup_succeeded():
                return
            if left_s <= 0:
                self._limit = limit
                raise MustDeletePodError(limit)
            if left_s <= wrap_up_s and job.may_have_launched and not (self._limit or job.is_over):
                self._limit = limit
                self._publisher.warn("limit", f"Stopping the job: {limit}.")
                with ignoring(OSError):
                    self._handle.send(Request(action="stop", grace_s=wrap_up_s / 3))
            await anyio.sleep(self._timings.tick_s)

    async def _ask_if_setup_succeeded(self) -> bool:
        """Ask the pod, since the set-up may have finished while no supervisor was running."""
        with anyio.move_on_after(self._timings.confirm_s if self._job.may_have_launched else 0):
            await self._job.describe()
        return self._record.setup_succeeded

    async def _handle_requests(self) -> None:
        """Act on control requests. After the launch, a stop goes to the job, not the pod."""
        async for request in self._folder.control.requests():
            self._job.requests.append(request)
            if request.action == "release":
                raise MustDeletePodError(REQUESTED)
            if request.ends and not self._job.may_have_launched:
                raise MustDeletePodError(INTERRUPTED)

    async def _poll_provider(self) -> None:
        """Keep the record up to date, and end the lifecycle if the pod stops or disappears."""
        record, timings, job, started_at = self._record, self._timings, self._job, time.monotonic()
        while True:
            if self._folder.is_deleted() and not job.may_have_launched:
                raise MustDeletePodError(INTERRUPTED)
            # An API that cannot be reached does not mean that the pod is gone.
            with ignoring(ProviderError):
                if (pod := await self._rental.get_pod()) is None:
                    raise MustDeletePodError(
                        GONE, "the pod is gone: its watchdog or someone else deleted it"
                    )
                if pod.state == "stopped":
                    reason = "it has stopped" if job.may_have_launched else BOOTSTRAP_FAILED
                    raise MustDeletePodError(reason, "the pod has stopped")
                self._rental.update_record(pod)
                if record.endpoint != self._keys.endpoint:
                    self._save_endpoint()
            startup_poll_s = min(
                timings.poll_s, timings.tick_s + (time.monotonic() - started_at) / 4
            )
            await anyio.sleep(timings.check_s if job.may_have_launched else startup_poll_s)

    async def _wait_until_ready(self) -> None:
        """Wait until the pod answers over SSH and its watchdog has shown that its key works."""
        record, agent = self._record, self._agent
        assert record.attempt
        if record.is_ready or self._job.may_have_launched:
            return
        timeout_s = record.attempt.sent_at + self._plan.ready_timeout_s - time.time()
        with anyio.move_on_after(max(timeout_s, 0)) as wait:
            while record.endpoint is None:
                await anyio.sleep(self._timings.tick_s)
            info = await agent.describe()
        if wait.cancelled_caught:
            raise MustDeletePodError(
                "not ready in time", "the pod did not answer within --ready-timeout"
            )
        with anyio.move_on_after(self._timings.key_check_s):
            while not info["key_works"]:
                await anyio.sleep(self._timings.tick_s)
                info = await agent.describe()
        if not info["key_works"]:
            raise MustDeletePodError(
                "its watchdog cannot delete it", "RunPod refuses the pod's own key"
            )
        await agent.call_with_retries("shorten", self._send_time_left)
        await self._rental.remove_duplicates()
        record.is_ready = True
        record.save_if_possible()
        self._rental.publish_state("ready")

    def _send_time_left(self, wire: Wire) -> None:
        """Update the watchdog's deadline: a price above the quote reaches `--max-cost` sooner."""
        wire.send((self._rental.deadline or 0) - time.time())
        wire.receive()

    async def _hold_presence_lock(self) -> None:
        """Keep a connection open, which tells the watchdog that a client is present."""
        await self._agent.call_with_retries("attend", Wire.receive)

    async def _release(self) -> None:
        """Have the watchdog delete the pod too, in case our own calls keep failing."""
        await self._agent.call_with_retries("release", Wire.receive)
