"""The files by which jobs wait for this machine's GPUs, and the order that they give.

A ticket is a file lock, so it ends with its holder. It is named for the time when it was taken.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from tuiwatch.core.environment import home
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import host_name, lock_state
from tuiwatch.core.priority import Standing, read_standing
from tuiwatch.core.runs import RunFolder


@dataclass(frozen=True, slots=True)
class Waiter:
    ticket: str
    name: str
    gpus: frozenset[str]
    """The GPUs that it could take."""
    within: str = ""
    """The token of the lease that it was started within, if any."""
    run: str | None = None
    priority: int = 0
    order_ns: int = 0
    """Among waiters of one priority, the lowest goes first."""
    knows_priorities: bool = True
    """False for a waiter of an older version, which gives way to every earlier ticket."""

    def competes_with(self, other: "Waiter") -> bool:
        return self.within == other.within and not self.gpus.isdisjoint(other.gpus)


def queue_folder() -> Path:
    return home() / "queue" / host_name()


def details_path(ticket: str) -> Path:
    return queue_folder() / f".{ticket}.gpus"


def write_details(waiter: Waiter) -> None:
    # Version 0.1.0 takes each word for a GPU's id, and so passes over the last three.
    name = quote(waiter.name, errors="replace")
    words = [*waiter.gpus, f"name={name}", f"within={waiter.within}", f"run={waiter.run or ''}"]
    details_path(waiter.ticket).write_text("\n".join(words))


def read_queue() -> tuple[list[Waiter], list[str]]:
    """The waiters from first to last, and the tickets whose holders have died."""
    folder, waiters, abandoned = queue_folder(), [], []
    try:
        tickets = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        tickets = []
    for ticket in tickets:
        if lock_state(folder / ticket) == "free":
            abandoned.append(ticket)
            continue
        with ignoring(FileNotFoundError, ValueError):
            waiters.append(_parse(ticket, (folder / f".{ticket}.gpus").read_text().split()))
    return _in_order(waiters), abandoned


def _parse(ticket: str, words: list[str]) -> Waiter:
    fields = dict(word.split("=", 1) for word in words if "=" in word)
    run = fields.get("run") or None
    standing = read_standing(RunFolder.of(run)) if run else Standing()
    return Waiter(
        ticket,
        name=unquote(fields.get("name", "")),
        gpus=frozenset(word for word in words if "=" not in word),
        within=fields.get("within", ""),
        run=run,
        priority=standing.priority,
        order_ns=standing.order_ns if standing.ticket == ticket else int(ticket.partition("-")[0]),
        knows_priorities="run" in fields,
    )


def _in_order(by_arrival: Sequence[Waiter]) -> list[Waiter]:
    ranks: dict[str, tuple[int, int]] = {}
    for waiter in by_arrival:
        rank = -waiter.priority, waiter.order_ns
        # An older waiter stays behind all that came before it, or each would wait for the other.
        ranks[waiter.ticket] = rank if waiter.knows_priorities else max([rank, *ranks.values()])
    return sorted(by_arrival, key=lambda waiter: ranks[waiter.ticket])
