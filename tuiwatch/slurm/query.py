"""One query of Slurm, in a process of its own: `python -m tuiwatch.slurm.query FOLDER LOCK`.

It outlives a viewer that does not wait, so even a controller that always takes a minute is heard.
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.slurm import arrays, commands
from tuiwatch.slurm.job import UNKNOWN, WAITING, Job
from tuiwatch.slurm.query_scheduler import PROBLEM_FILE, STAMP_FILE
from tuiwatch.slurm.records import Records


def query(cluster: Path) -> None:
    """Bring the jobs' records up to date. Raises SlurmError and OSError."""
    records = Records(cluster)
    known = records.jobs()
    listing = commands.list_jobs()
    for job in listing:
        for key in filter(None, {job.key, job.array}):
            if key in known and _is_another_job(job, known[key]):
                records.retire(known.pop(key))
    rows = {job.key: _while_completing(job, known) for job in listing}
    listed = {*rows, *(job.array for job in rows.values() if job.array)}
    _record(records, known, rows, with_arrays=False)
    records.save(listed)  # Accounting may be slow, and must not hold the listed jobs back.
    rows |= _those_not_listed(known, rows)
    _record(records, known, rows, with_arrays=True)
    records.save(listed)


def _is_another_job(job: Job, before: Job) -> bool:
    """Whether the id now belongs to another job. A requeue changes the submission time too."""
    is_resubmitted = job.submitted_at != before.submitted_at and not job.restarts
    is_alike = (job.name, job.folder, job.command) == (before.name, before.folder, before.command)
    return is_resubmitted and not (is_alike and job.array)


def _while_completing(job: Job, known: Mapping[str, Job]) -> Job:
    """Keep what was known of a COMPLETING job, which may have ended or be being requeued."""
    before = known.get(job.key) if job.state == "COMPLETING" else None
    return replace(before, state=job.state) if before and before.has_started else job


def _those_not_listed(known: Mapping[str, Job], rows: Mapping[str, Job]) -> dict[str, Job]:
    """The jobs and tasks that ended, and were dropped from the list, since the last query."""
    unfinished = [job for job in known.values() if not job.is_over]
    gone = [job for job in unfinished if job.key not in rows and not job.is_array]
    by_array = _by_array(rows)
    with_missed_tasks = {
        job.key: job
        for job in unfinished
        if job.is_array and arrays.count_unexplained(job, by_array[job.key])
    }
    ids = {*(job.array or job.key for job in gone), *with_missed_tasks}
    try:
        answers, has_answered = commands.look_up(sorted(ids)) if ids else [], True
    except commands.SlurmError:
        answers, has_answered = [], False
    accounted = {job.key: job for job in answers}
    found = {job.key: _after_leaving(job, accounted.get(job.key), has_answered) for job in gone}
    for row in answers:
        array = with_missed_tasks.get(row.array or "")
        if array and row.is_over and not (row.key in array.tasks or row.key in rows):
            found[row.key] = arrays.task_from_accounting(array, row)
    if has_answered and not answers:  # The site has no accounting.
        for array in with_missed_tasks.values():
            tasks = arrays.tasks_by_their_files(array, by_array[array.key])
            found |= {task.key: task for task in tasks}
    return found


def _after_leaving(job: Job, accounted: Job | None, has_answered: bool) -> Job:
    """A job that has left the queue. If accounting lags, it is UNKNOWN and asked about again."""
    if accounted is None or not accounted.is_over:
        is_forgotten = has_answered and accounted is None
        started_at = None if job.state in WAITING else job.started_at  # That was an estimate.
        return replace(
            job, state=UNKNOWN, reason=None, started_at=started_at, is_forgotten=is_forgotten
        )
    return replace(
        job,
        state=accounted.state,
        number=accounted.number,
        listed_at=accounted.listed_at,
        reason=None,
        nodes=accounted.nodes,
        batch_host=job.batch_host if job.has_started else accounted.batch_host,
        started_at=accounted.started_at,
        ended_at=accounted.ended_at,
        exit_code=accounted.exit_code,
        signal=accounted.signal,
    )


def _record(
    records: Records, known: Mapping[str, Job], rows: Mapping[str, Job], *, with_arrays: bool
) -> None:
    """Without `with_arrays`, a known array waits until all of its tasks are accounted for."""
    by_array = _by_array(rows)
    unfinished = {key for key, job in known.items() if job.is_array and not job.is_over}
    for key in unfinished.union(by_array):
        if with_arrays or key not in known:
            records.put(arrays.whole_array(known.get(key), by_array[key], time.time()))
    for job in rows.values():
        if not job.is_range:
            records.put(job)


def _by_array(rows: Mapping[str, Job]) -> defaultdict[str, list[Job]]:
    by_array: defaultdict[str, list[Job]] = defaultdict(list)
    for job in rows.values():
        if job.array:
            by_array[job.array].append(job)
    return by_array


def main() -> None:
    cluster, lock_fd = Path(sys.argv[1]), int(sys.argv[2])
    os.set_inheritable(lock_fd, False)
    with ignoring(OSError):
        (cluster / STAMP_FILE).touch()  # Starting Python is not the controller's delay.
    try:
        query(cluster)
        (cluster / PROBLEM_FILE).unlink(missing_ok=True)
    except Exception as error:
        is_of_no_cluster = isinstance(error, commands.SlurmError) and error.is_of_no_cluster
        if Records(cluster).runs or not is_of_no_cluster:
            (cluster / PROBLEM_FILE).write_text(describe(error), errors="replace")


if __name__ == "__main__":
    main()
