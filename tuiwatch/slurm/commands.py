"""Runs Slurm's commands. Each call blocks, and raises SlurmError if it fails."""

import os
import re
import subprocess
import time
from collections.abc import Iterable

from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.text import one_line
from tuiwatch.slurm.job import Job
from tuiwatch.slurm.listing import SACCT_FIELDS, parse_sacct, parse_squeue, squeue_format

TIMEOUT_S = 50.0
_FILTERS = ("SQUEUE_", "SACCT_", "SCANCEL_")


class SlurmError(TuiwatchError):
    """One of Slurm's commands failed, or did not answer."""

    @property
    def is_of_no_cluster(self) -> bool:
        """Whether Slurm's client is installed without a cluster, as on many machines."""
        return re.search("(?i)configuration (source|file)", self.message) is not None


def list_jobs() -> list[Job]:
    """The user's jobs, with those that ended in the last few minutes."""
    asked_at = time.time()
    text = _run("squeue", "--me", "--all", "--noheader", "--states=all", "-O", squeue_format())
    try:
        return parse_squeue(text, asked_at)
    except ValueError as error:
        raise SlurmError("squeue printed something that is no list of jobs") from error


def look_up(ids: Iterable[str]) -> list[Job]:
    """What accounting knows of these jobs and arrays. Nothing, if the site has none."""
    try:
        text = _run("sacct", "-nPX", "-j", ",".join(ids), "-o", ",".join(SACCT_FIELDS))
    except SlurmError as error:
        if "storage is disabled" in error.message or isinstance(error.__cause__, FileNotFoundError):
            return []
        raise
    return parse_sacct(text, time.time())


def cancel(key: str) -> None:
    _run("scancel", key)


def version() -> tuple[int, int]:
    """Slurm's major and minor version. This asks no daemon."""
    found = re.search(r"(\d+)\.(\d+)", _run("squeue", "--version"))
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _run(*command: str) -> str:
    # The user's defaults for these commands would filter the jobs without a word.
    variables = {name: v for name, v in os.environ.items() if not name.startswith(_FILTERS)}
    variables |= {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=variables, timeout=TIMEOUT_S
        )
    except subprocess.TimeoutExpired as error:
        raise SlurmError(f"{command[0]} did not answer within {TIMEOUT_S:.0f} s") from error
    except OSError as error:
        raise SlurmError(describe(error)) from error
    if done.returncode:
        last_line = os.fsdecode(done.stderr or done.stdout).strip().rpartition("\n")[2]
        raise SlurmError(one_line(last_line) or f"{command[0]} exited with code {done.returncode}")
    return os.fsdecode(done.stdout)
