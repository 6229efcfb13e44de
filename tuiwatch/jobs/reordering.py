"""Changes the order of the GPU queue."""

import re
from typing import Literal

from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.journal_search import last_status
from tuiwatch.core.locks import locking_folder
from tuiwatch.core.priority import Standing, write_standing
from tuiwatch.core.runs import Liveness, RunFolder
from tuiwatch.devices.ticket_files import Waiter, queue_folder, read_queue
from tuiwatch.jobs.tickets import announce_change

_WAIT_FOR_GPUS = re.compile(r"waiting for \d+ GPUs?")
_OLDER = "was queued by an older tuiwatch, which knows no priorities"


def why_without_priority(folder: RunFolder) -> str | None:
    """Why a priority would do nothing for the run, in words that follow its name."""
    if any(waiter.run == folder.id for waiter in read_queue()[0]):
        return None
    status = last_status(folder)
    if not (status and status.status == "queued" and folder.liveness() is not Liveness.ENDED):
        return "is not queued"
    if status.priority is not None:
        return None
    return _OLDER if _WAIT_FOR_GPUS.fullmatch(status.detail or "") else "does not wait for GPUs"


def set_priority(folder: RunFolder, priority: int) -> None:
    """Set the run's priority, and undo any move by hand. Raises OSError."""
    write_standing(folder, Standing(priority=priority))
    announce_change()


def move(run: str, name: str, by: Literal[-1, 1]) -> str:
    """Move the run one place back, or with -1 forward. Returns a sentence that says where it is.

    It takes the priority of the job that it passes. Raises TuiwatchError.
    """
    try:
        with locking_folder(queue_folder()):
            waiters = read_queue()[0]
            if (own := next((each for each in waiters if each.run == run), None)) is None:
                why = why_without_priority(RunFolder.of(run)) or "is not in the queue yet"
                raise TuiwatchError(f"{name} {why}.")
            line = [other for other in waiters if other.competes_with(own)]
            target = line.index(own) + by
            if not 0 <= target < len(line):
                return f"{name} is {'first' if by < 0 else 'last'} in the queue already."
            _pass(own, line[target], by)
    except OSError as error:
        raise TuiwatchError(f"Cannot move {name}: {describe(error)}.") from error
    announce_change()
    priority = line[target].priority
    change = "" if priority == own.priority else f", with priority {priority}"
    return f"{name} is now number {target + 1} in the queue{change}."


def _pass(own: Waiter, other: Waiter, by: int) -> None:
    if not other.knows_priorities:
        raise TuiwatchError(f"{other.name or 'The next job'} {_OLDER}, so it cannot be passed.")
    if other.run is None:  # A program's executor has no folder to keep a new order in.
        _place(own, other.priority, other.order_ns + by)
        return
    _place(own, other.priority, other.order_ns)
    is_swap = other.priority == own.priority
    _place(other, other.priority, own.order_ns if is_swap else other.order_ns - by)


def _place(waiter: Waiter, priority: int, order_ns: int) -> None:
    assert waiter.run, "only a run's place can be stored"
    standing = Standing(priority=priority, ticket=waiter.ticket, order_ns=order_ns)
    write_standing(RunFolder.of(waiter.run), standing)
