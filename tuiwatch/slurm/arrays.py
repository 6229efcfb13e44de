"""An array as one job, whose state follows from those of its tasks."""

import getpass
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from tuiwatch.slurm.job import ENDED, UNKNOWN, WAITING, Job, task_count, task_indexes


def count_unexplained(array: Job, rows: Sequence[Job]) -> int:
    """How many of the tasks that were waiting are neither waiting still nor among `rows`."""
    was_waiting = sum(count for state, count in array.unstarted.items() if state in WAITING)
    in_ranges = sum(task_count(row.task or "") for row in rows if row.is_range)
    new = sum(not row.is_range and row.key not in array.tasks for row in rows)
    return max(was_waiting - in_ranges - new, 0)


def whole_array(before: Job | None, rows: Sequence[Job], now: float) -> Job:
    """The array as one job. `rows` are its tasks and ranges in Slurm's latest answer."""
    template = before or rows[0]
    assert template.array, "only an array's rows come here"
    tasks = template.tasks | {row.key: row.state for row in rows if not row.is_range}
    unstarted = _count_unstarted(before, rows)
    state = _state_of({*tasks.values(), *unstarted})
    waiting = next((row for row in rows if row.state in WAITING), None)
    is_unsettled = any(row.state == UNKNOWN and not row.is_forgotten for row in rows)
    ends = (row.ended_at or 0 for row in [*rows, template] if row.state in ENDED)
    exit_codes = (row.exit_code for row in rows if row.state in ENDED and row.exit_code)
    return replace(
        template,
        key=template.array,
        number=template.array,
        task=None,
        state=state,
        listed_at=now,
        reason=waiting.reason if waiting else None,
        nodes=None,
        used_s=None,
        started_at=waiting.started_at if waiting and state in WAITING else _start_of(before, rows),
        ended_at=max(ends, default=None) if state in ENDED else None,
        restarts=0,
        exit_code=next(exit_codes, before.exit_code if before else None),
        signal=None,
        is_forgotten=state == UNKNOWN and not is_unsettled,
        tasks=tasks,
        unstarted=unstarted,
        waiting_ranges=next((r.task or "" for r in rows if r.is_range and r.state in WAITING), ""),
    )


def _count_unstarted(before: Job | None, rows: Sequence[Job]) -> dict[str, int]:
    """How many of the tasks that have no run are in each state."""
    earlier = before.unstarted if before else {}
    counts = {state: count for state, count in earlier.items() if state not in WAITING}
    counts |= {row.state: task_count(row.task or "") for row in rows if row.is_range}
    if before and (missed := count_unexplained(before, rows)):
        counts[UNKNOWN] = counts.get(UNKNOWN, 0) + missed
    return counts


def _start_of(before: Job | None, rows: Sequence[Job]) -> int | None:
    """When the array's first task started."""
    starts = [row.started_at for row in rows if row.has_started]
    if before and before.state not in WAITING:
        starts.append(before.started_at)
    return min(filter(None, starts), default=None)


def task_from_accounting(array: Job, row: Job) -> Job:
    """A task that began and ended between two queries, given its array's name and files."""
    return replace(
        row,
        name=array.name,
        gpus=array.gpus,
        submitted_at=array.submitted_at,
        folder=array.folder,
        command=array.command,
        output_patterns=array.output_patterns,
    )


def tasks_by_their_files(array: Job, rows: Sequence[Job]) -> Iterator[Job]:
    """The tasks that ran between two queries, going by their output files, for want of sacct."""
    listed = {index for row in rows for index in task_indexes(row.task or "")}
    for index in task_indexes(array.waiting_ranges):
        bare = Job(
            key=f"{array.key}_{index}",
            number="",
            array=array.key,
            task=index,
            state=UNKNOWN,
            listed_at=array.listed_at,
            is_forgotten=True,
        )
        task = task_from_accounting(array, bare)
        if index not in listed and task.has_written(
            getpass.getuser(), since=array.submitted_at or 0
        ):
            yield task


def _state_of(states: set[str]) -> str:
    if states - ENDED - WAITING - {UNKNOWN}:
        return "RUNNING"
    if states & WAITING:
        return "PENDING"
    if states - {"COMPLETED", "CANCELLED", UNKNOWN}:
        return "FAILED"
    return next(state for state in (UNKNOWN, "CANCELLED", "COMPLETED") if state in states)
