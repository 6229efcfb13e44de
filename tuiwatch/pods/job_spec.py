"""The work of `tuiwatch pod run`."""

import contextlib
import os

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import JobStatus
from tuiwatch.core.faults import ignoring
from tuiwatch.core.runs import RunFolder, write_atomically
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.jobs.job_spec import CannotResumeError, JobSpec
from tuiwatch.jobs.relay import final_status
from tuiwatch.jobs.relay import read_record as read_job
from tuiwatch.pods.api import KEY_VARIABLE, Access
from tuiwatch.pods.lifecycle import Lifecycle
from tuiwatch.pods.messages import Messages
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.receipt import ReceiptFile
from tuiwatch.pods.records import Record, read_record
from tuiwatch.pods.runpod import RunPod


class PodRun(JobSpec, frozen=True, kw_only=True, tag="pod"):
    name: str
    plan: Plan

    async def run(self, bus: Bus, folder: RunFolder) -> JobStatus:
        access = Access.from_environment()
        write_atomically(folder.remote_marker, b"", durable=True)
        return await self._live(
            bus, folder, access, Record(run=folder.id, name=self.name, account=access.account)
        )

    async def resume(self, bus: Bus, folder: RunFolder) -> JobStatus:
        record = read_record(folder.id)
        if record is None or record.is_kept or not (record.attempt or record.pod):
            # Nothing is billing unasked, and money is never spent without the user at hand.
            if record and not record.is_kept:
                record.forget()
            folder.remote_marker.unlink(missing_ok=True)
            return final_status(folder, read_job(folder))
        with ignoring(UsageError):
            # Another account's key would see no pod, and take it for deleted.
            if (access := Access.from_environment()).account == record.account:
                return await self._live(bus, folder, access, record)
        raise CannotResumeError(
            f"Its pod may still be billing, and only the {KEY_VARIABLE} that made it can tend it.",
            hint=f"Set that, then: tuiwatch open {folder.id}",
        )

    async def _live(self, bus: Bus, folder: RunFolder, access: Access, record: Record) -> JobStatus:
        del os.environ[KEY_VARIABLE]  # So that no child, such as --notify's, has it.
        provider = RunPod(access, backoff_s=self.plan.pace.backoff_s)
        with RunHandle(folder) as handle, contextlib.closing(ReceiptFile(folder)) as receipt:
            messages = Messages(folder.id, bus.publish, receipt)
            lifecycle = Lifecycle(
                self.plan,
                record,
                provider,
                bus=bus,
                handle=handle,
                messages=messages,
                secret=access.key,
            )
            async with contextlib.aclosing(provider):
                return await lifecycle.run()
