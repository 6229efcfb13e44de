"""The job spec that a supervisor runs for `tuiwatch pod run`."""

import contextlib
import os

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import JobStatus
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.job_spec import CannotResumeError, JobSpec
from tuiwatch.jobs.relay import final_status, read_record
from tuiwatch.pods.api import KEY_VARIABLE, Credentials
from tuiwatch.pods.lifecycle import Lifecycle
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.publisher import Publisher
from tuiwatch.pods.receipt import ReceiptFile
from tuiwatch.pods.records import PodRecord, read_pod_record
from tuiwatch.pods.runpod import RunPod


class PodRun(JobSpec, frozen=True, kw_only=True, tag="pod"):
    name: str
    plan: Plan

    @property
    def runs_under_a_relay(self) -> bool:
        return True

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        credentials = Credentials.from_environment()
        write_atomically(folder.remote_marker, b"", durable=True)
        return await self._run_lifecycle(
            bus,
            folder,
            credentials,
            PodRecord(run=folder.id, name=self.name, account=credentials.account),
        )

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        record = read_pod_record(folder.id)
        if record is None or record.is_kept or not (record.attempt or record.pod_id):
            # There is no pod, or it is kept on purpose. Resuming never creates one, since the user
            # may not be there to agree to the cost.
            if record and not record.is_kept:
                record.forget()
            folder.remote_marker.unlink(missing_ok=True)
            return final_status(folder, read_record(folder))
        with ignoring(UsageError):
            # Another account's key would not see the pod, and would conclude that it was deleted.
            if (credentials := Credentials.from_environment()).account == record.account:
                return await self._run_lifecycle(bus, folder, credentials, record)
        raise CannotResumeError(
            f"Its pod may still be billing. Supervising it needs the {KEY_VARIABLE} that made it.",
            hint=f"Set that, then: tuiwatch open {folder.id}",
        )

    async def _run_lifecycle(
        self, bus: Bus, folder: RunFolder, credentials: Credentials, record: PodRecord
    ) -> JobStatus:
        # So that no child process, such as the --notify command, inherits the key.
        del os.environ[KEY_VARIABLE]
        provider = RunPod(credentials, backoff_s=self.plan.timings.backoff_s)
        with RunHandle(folder) as handle, contextlib.closing(ReceiptFile(folder)) as receipt:
            publisher = Publisher(folder.id, bus.publish, receipt)
            lifecycle = Lifecycle(
                self.plan,
                record,
                provider,
                bus=bus,
                handle=handle,
                publisher=publisher,
                secret=credentials.key,
            )
            async with contextlib.aclosing(provider):
                return await lifecycle.run()
