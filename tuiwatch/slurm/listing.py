"""Reads what `squeue` and `sacct` print, in every version from 20.11 on."""

import os
import re
from collections.abc import Mapping, Sequence

from tuiwatch.slurm.job import Job, node_names

FIELD_END, ROW_END = "\x1f", "\x1e"
"""A job's name may hold any character that can be typed, a line break too."""
SQUEUE_FIELDS = (
    *("JobID", "JobArrayID", "ArrayJobID", "ArrayTaskID", "Name", "State", "Reason", "NodeList"),
    *("BatchHost", "NumNodes", "tres-alloc", "tres-per-node", "tres-per-job", "TimeLimit"),
    *("TimeUsed", "StartTime", "EndTime", "RestartCnt", "WorkDir", "StdOut", "StdErr"),
    *("SubmitTime", "exit_code", "BatchFlag", "Command"),
)
SACCT_FIELDS = ("JobID", "JobIDRaw", "State", "ExitCode", "Start", "End", "NodeList")

_NOTHING = frozenset({"", "N/A", "n/a", "(null)", "None", "None assigned", "Unknown"})
_ALLOCATED_GPUS = re.compile(r"(?:^|,)gres/gpu=(\d+)")
_REQUESTED_GPUS = re.compile(r"(?:^|[,:/])gpu(?::(?!\d+(?:,|$))[^:,=]+)?(?:[:=](\d+))?(?=,|$)")
_DURATION = re.compile(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)")


def squeue_format() -> str:
    """The value of `squeue -O`. Each field has a suffix, or it would be cut at 20 characters."""
    return ",".join(f"{name}:{FIELD_END}" for name in SQUEUE_FIELDS) + ROW_END


def parse_squeue(text: str, now: float, fields: Sequence[str] = SQUEUE_FIELDS) -> list[Job]:
    """Raises ValueError for a row that does not have the fields, so that no job looks gone."""
    rows = (row.lstrip("\n").split(FIELD_END)[:-1] for row in text.split(ROW_END) if row.strip())
    return [_listed_job(_known(fields, row), now) for row in rows]


def parse_sacct(text: str, now: float) -> list[Job]:
    """The jobs in `sacct`'s output. Each has only its ids, state, times, nodes and exit."""
    jobs = []
    rows = (line.split("|") for line in text.splitlines())
    for row in (row for row in rows if len(row) == len(SACCT_FIELDS)):
        facts = _known(SACCT_FIELDS, row)
        array, is_task, task = facts["JobID"].partition("_")
        exit_code, signal = _exit_of(facts.get("ExitCode"))
        nodes = facts.get("NodeList")
        jobs.append(
            Job(
                key=facts["JobID"],
                number=facts["JobIDRaw"],
                array=array if is_task else None,
                task=task.strip("[]") or None,
                state=facts["State"].split()[0],
                listed_at=now,
                nodes=nodes,
                batch_host=next(iter(node_names(nodes)), None),
                started_at=_whole(facts.get("Start")),
                ended_at=_whole(facts.get("End")),
                exit_code=exit_code,
                signal=signal,
            )
        )
    return jobs


def _known(fields: Sequence[str], row: Sequence[str]) -> dict[str, str]:
    pairs = zip(fields, row, strict=True)
    return {name: value for name, value in pairs if value not in _NOTHING or name == "Name"}


def _listed_job(facts: Mapping[str, str], now: float) -> Job:
    if not {"JobID", "JobArrayID", "State"} <= facts.keys():
        raise ValueError("a job has no id or no state")
    task, (exit_code, signal) = facts.get("ArrayTaskID"), _exit_of(facts.get("exit_code"))
    node_count = _whole(facts.get("NumNodes", "").partition("-")[0])
    return Job(
        key=facts["JobArrayID"],
        number=facts["JobID"],
        name=facts.get("Name", ""),
        state=facts["State"],
        listed_at=now,
        array=facts.get("ArrayJobID") if task else None,
        task=task,
        reason=facts.get("Reason"),
        nodes=facts.get("NodeList"),
        batch_host=facts.get("BatchHost"),
        node_count=node_count,
        gpus=_gpus(facts, node_count or 1),
        limit_s=_seconds(facts.get("TimeLimit")),
        used_s=_seconds(facts.get("TimeUsed")),
        submitted_at=_whole(facts.get("SubmitTime")),
        started_at=_whole(facts.get("StartTime")),
        ended_at=_whole(facts.get("EndTime")),
        restarts=_whole(facts.get("RestartCnt")) or 0,
        exit_code=exit_code,
        signal=signal,
        folder=facts.get("WorkDir", ""),
        command=facts.get("Command"),
        output_patterns=_output_patterns(facts),
    )


def _output_patterns(facts: Mapping[str, str]) -> tuple[str, ...]:
    """The patterns of the job's stdout and stderr.

    Up to 23.11, the default that `squeue` shows for an array's task is not the one in use.
    """
    # Of a heterogeneous job, only the first part runs the script.
    if facts.get("BatchFlag") == "0" or facts["JobArrayID"].partition("+")[2] not in ("", "0"):
        return ()
    folder = facts.get("WorkDir", "")
    shown_default = os.path.join(folder, f"slurm-{facts['JobID']}.out")
    default = "slurm-%A_%a.out" if "ArrayTaskID" in facts else "slurm-%j.out"
    stdout = facts.get("StdOut", shown_default)
    patterns = (default if p == shown_default else p for p in (stdout, facts.get("StdErr", stdout)))
    return tuple(dict.fromkeys(patterns))


def _gpus(facts: Mapping[str, str], node_count: int) -> int | None:
    """The job's count of GPUs: as allocated if the site accounts for them, else as requested."""
    if allocated := _ALLOCATED_GPUS.search(facts.get("tres-alloc", "")):
        return int(allocated[1])
    for field, times in ("tres-per-job", 1), ("tres-per-node", node_count):
        if requests := _REQUESTED_GPUS.findall(facts.get(field, "")):
            return times * sum(int(count or 1) for count in requests)
    return None


def _exit_of(text: str | None) -> tuple[int | None, int | None]:
    """The exit code and the signal, from `3:0` or, up to 22.05, from a wait status."""
    code, colon, signal = (text or "").partition(":")
    if (number := _whole(code)) is None:
        return None, None
    if colon:
        return number, _whole(signal) or None
    return (0, number & 127) if number & 127 else (number >> 8 & 255, None)


def _seconds(text: str | None) -> int | None:
    if not (found := _DURATION.fullmatch(text or "")):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _whole(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None
