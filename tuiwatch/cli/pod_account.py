"""`pod list` and `pod rm`."""

import argparse
import contextlib

import anyio

from tuiwatch.cli.viewing import say
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import PodStatus, RunEvent
from tuiwatch.core.faults import ignoring
from tuiwatch.core.journal import JournalWriter
from tuiwatch.core.runs import RunFolder, find_run
from tuiwatch.core.text import one_line
from tuiwatch.core.units import format_duration
from tuiwatch.pods.account import Holding, holdings
from tuiwatch.pods.api import KEY_VARIABLE, Access
from tuiwatch.pods.endings import REQUESTED
from tuiwatch.pods.messages import Messages
from tuiwatch.pods.pace import current_pace
from tuiwatch.pods.provider import Provider
from tuiwatch.pods.receipt import ReceiptFile
from tuiwatch.pods.records import Record, read_record
from tuiwatch.pods.rental import Rental
from tuiwatch.pods.runpod import RunPod
from tuiwatch.views import formatting
from tuiwatch.views.log import messages as log_messages
from tuiwatch.views.status import table


def show(arguments: argparse.Namespace) -> int:
    async def listed() -> list[Holding]:
        async with _provider() as provider:
            return await holdings(provider, current_pace())

    rows = [_row(holding) for holding in anyio.run(listed)]
    header = ["POD", "RUN", "NAME", "GPU", "PRICE", "AGE", "SPENT", "STATE"]
    print("\n".join(table([header, *rows])) if rows else "tuiwatch has no pods.")
    return 0


def _row(holding: Holding) -> list[str]:
    record, pod, price, age_s = holding.record, holding.pod, holding.price, holding.age_s
    cells = [
        pod.id if pod else record.pod,
        record.run,
        record.name,
        pod and pod.gpu,
        price and f"${price:.2f}/h",
        age_s and format_duration(age_s),
        price and age_s and f"${price * age_s / 3600:.2f}",
        holding.state,
    ]
    return [str(cell or formatting.UNKNOWN) for cell in cells]


def remove(arguments: argparse.Namespace) -> int:
    async def delete() -> None:
        async with _provider() as provider:
            found = await holdings(provider, current_pace())
            if records := _records_named(arguments.run, found):
                for record in records:
                    await _delete(record, provider)
            elif find_run(arguments.run):
                say(one_line(f"{arguments.run} has no pod any more."))
            else:
                raise UsageError(
                    f"tuiwatch made no pod for {arguments.run!r}.", hint="See `tuiwatch pod list`."
                )

    anyio.run(delete)
    return 0


def _records_named(name: str, found: list[Holding]) -> list[Record]:
    records = {
        h.record.run: h.record
        for h in found
        if name in (h.record.name, h.record.pod, h.pod and h.pod.id)
        or (name and h.record.run.startswith(name))
    }
    if len(records) > 1:
        raise UsageError(
            f"{name!r} could be any of: {', '.join(records)}.", hint="Give the run's id."
        )
    return list(records.values())


async def _delete(record: Record, provider: Provider) -> None:
    folder, pace = RunFolder.of(record.run), current_pace()
    if (
        record.account not in ("", provider.account)
        and not await Rental(record, provider, pace, print).own_pods()
    ):
        raise TuiwatchError(
            f"That pod was made with another {KEY_VARIABLE}, and this one cannot see it."
        )
    if folder.is_live():  # Its supervisor does it, so that the run ends in good order.
        folder.control.send(Request(action="release"))
        with anyio.move_on_after(pace.confirm_s):
            while folder.is_live() and read_record(record.run):
                await anyio.sleep(0.1)
        if read_record(record.run) is None:
            say(one_line(f"pod: {record.pod or record.name} deleted"))
            return
    with (
        contextlib.closing(JournalWriter(folder)) as journal,
        contextlib.closing(ReceiptFile(folder)) as receipt,
    ):

        def tell(event: RunEvent) -> None:
            if isinstance(event, PodStatus):
                say(one_line(f"pod: {log_messages.pod(event)}"))
            with ignoring(OSError):  # The run may have been deleted.
                journal.write([event])

        messages = Messages(record.run, tell, receipt)
        await Rental(record, provider, pace, messages.publish).delete(REQUESTED, forever=False)


def _provider() -> contextlib.aclosing[RunPod]:
    return contextlib.aclosing(
        RunPod(Access.from_environment(), backoff_s=current_pace().backoff_s)
    )
