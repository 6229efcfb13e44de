"""The `pod list` and `pod rm` commands."""

import argparse
import contextlib

import anyio

from tuiwatch.cli.printing import say
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import PodStatus, RunEvent
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.text import plural
from tuiwatch.core.units import format_duration
from tuiwatch.jobs.stored import find_run
from tuiwatch.pods.account import TrackedPod, count_marked_pods, list_tracked_pods
from tuiwatch.pods.api import KEY_VARIABLE, Credentials
from tuiwatch.pods.deletion_reasons import REQUESTED
from tuiwatch.pods.provider import Provider
from tuiwatch.pods.publisher import Publisher
from tuiwatch.pods.receipt import ReceiptFile
from tuiwatch.pods.records import PodRecord, read_pod_record
from tuiwatch.pods.rental import Rental
from tuiwatch.pods.runpod import RunPod
from tuiwatch.pods.timings import load_timings
from tuiwatch.views import formatting
from tuiwatch.views.log import messages as log_messages
from tuiwatch.views.tables import table


def list_pods(arguments: argparse.Namespace) -> int:
    async def listed() -> tuple[list[TrackedPod], int]:
        async with _provider() as provider:
            found = await list_tracked_pods(provider, load_timings())
            return found, 0 if found else await count_marked_pods(provider)

    found, foreign = anyio.run(listed)
    rows = [_row(tracked) for tracked in found]
    header = ["POD", "RUN", "NAME", "GPU", "PRICE", "AGE", "SPENT", "STATE"]
    print("\n".join(table([header, *rows])) if rows else "tuiwatch has no pods.")
    if foreign:
        say(
            f"The account has {plural(foreign, 'pod')} that tuiwatch made from another home, or "
            "from one that was deleted. See RunPod's console."
        )
    return 0


def _row(tracked: TrackedPod) -> list[str]:
    record, pod, price, age_s = tracked.record, tracked.pod, tracked.price, tracked.age_s
    cells = [
        pod.id if pod else record.pod_id,
        record.run,
        record.name,
        pod and pod.gpu,
        price and f"${price:.2f}/h",
        age_s and format_duration(age_s),
        price and age_s and f"${price * age_s / 3600:.2f}",
        tracked.state,
    ]
    return [str(cell or formatting.UNKNOWN) for cell in cells]


def remove_pod(arguments: argparse.Namespace) -> int:
    async def delete() -> None:
        async with _provider() as provider:
            found = await list_tracked_pods(provider, load_timings())
            if records := _records_named(arguments.run, found):
                for record in records:
                    await _delete(record, provider)
            elif find_run(arguments.run):
                say(f"{arguments.run} has no pod any more.")
            else:
                raise UsageError(
                    f"tuiwatch made no pod for {arguments.run!r}.", hint="See `tuiwatch pod list`."
                )

    anyio.run(delete)
    return 0


def _records_named(name: str, found: list[TrackedPod]) -> list[PodRecord]:
    records = {
        tracked.record.run: tracked.record
        for tracked in found
        if name in (tracked.record.name, tracked.record.pod_id, tracked.pod and tracked.pod.id)
        or (name and tracked.record.run.startswith(name))
    }
    if len(records) > 1:
        raise UsageError(
            f"{name!r} could be any of: {', '.join(records)}.", hint="Give the run's id."
        )
    return list(records.values())


async def _delete(record: PodRecord, provider: Provider) -> None:
    folder, timings = RunFolder.of(record.run), load_timings()
    if (
        record.account not in ("", provider.account)
        and not await Rental(record, provider, timings, print).list_run_pods()
    ):
        raise TuiwatchError(
            f"That pod was made with another {KEY_VARIABLE}, and this one cannot see it."
        )
    if folder.is_live():  # Let the supervisor delete the pod, so that the run ends cleanly.
        folder.control.send(Request(action="release"))
        with anyio.move_on_after(timings.confirm_s):
            while folder.is_live() and read_pod_record(record.run):
                await anyio.sleep(0.1)
        if read_pod_record(record.run) is None:
            say(f"pod: {record.pod_id or record.name} deleted")
            return
    with (
        contextlib.closing(JournalWriter(folder)) as journal,
        contextlib.closing(ReceiptFile(folder)) as receipt,
    ):

        def publish(event: RunEvent) -> None:
            if isinstance(event, PodStatus):
                say(f"pod: {log_messages.pod(event)}")
            with ignoring(OSError):  # The run may have been deleted.
                journal.write([event])

        publisher = Publisher(record.run, publish, receipt)
        await Rental(record, provider, timings, publisher.publish).delete(REQUESTED, forever=False)


def _provider() -> contextlib.aclosing[RunPod]:
    return contextlib.aclosing(
        RunPod(Credentials.from_environment(), backoff_s=load_timings().backoff_s)
    )
