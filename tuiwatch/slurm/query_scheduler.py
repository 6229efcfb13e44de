"""Decides when Slurm is asked. All of a user's viewers share one query and its answer."""

import math
import subprocess
import sys
import threading
import time
from pathlib import Path

from tuiwatch.core.environment import private_folder
from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.locks import Lock, lock_state
from tuiwatch.core.settings import load_known_settings

STAMP_FILE, PROBLEM_FILE, LOCK_FILE = "asked", "problem.txt", "query.lock"
SOONEST_S = 5.0
"""The least time between two queries, even when a job is known to have changed."""
ANSWER_TIMEOUT_S = 2.0
"""How long a command waits for Slurm, before it goes on with what was known."""
_POLL_S = 0.02


class QueryScheduler:
    def __init__(self, cluster: Path) -> None:
        self._cluster = cluster
        self._interval_s = load_known_settings().slurm_interval
        self._own_problem: str | None = None

    def ask_if_due(self, *, sooner: bool = False) -> bool:
        """Start a query, without waiting for it. False if it was not yet due."""
        interval_s = min(SOONEST_S, self._interval_s) if sooner else self._interval_s
        if self._age_s() < interval_s:
            return False
        try:
            private_folder("slurm")
            self._cluster.mkdir(exist_ok=True)
            if lock := Lock.acquire(self._cluster / LOCK_FILE):
                with lock:
                    if self._age_s() >= interval_s:
                        self._start_query(lock)
            self._own_problem = None
        except OSError as error:
            self._own_problem = describe(error)
        return True

    def ask_soon(self) -> None:
        """Start a query as soon as `SOONEST_S` has passed since the last. Blocks until then."""
        time.sleep(max(min(SOONEST_S, self._interval_s) - self._age_s(), 0.0))
        self.ask_if_due(sooner=True)

    def wait_briefly(self) -> None:
        while self._is_querying() and self._age_s() < ANSWER_TIMEOUT_S:
            time.sleep(_POLL_S)

    def problem(self) -> str | None:
        """Why the jobs may not be as they are shown."""
        if self._own_problem:
            return self._own_problem
        with ignoring(OSError):
            return (self._cluster / PROBLEM_FILE).read_text(errors="replace")
        is_late = self._is_querying() and self._age_s() >= ANSWER_TIMEOUT_S
        return "it has not answered yet" if is_late else None

    def _start_query(self, lock: Lock) -> None:
        (self._cluster / STAMP_FILE).touch()
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "tuiwatch.slurm.query", self._cluster, str(lock.fd)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock.fd],
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()

    def _is_querying(self) -> bool:
        return lock_state(self._cluster / LOCK_FILE) == "held"

    def _age_s(self) -> float:
        """The time since the last query began. The file server's clock may be ahead of ours."""
        with ignoring(OSError):
            return abs(time.time() - (self._cluster / STAMP_FILE).stat().st_mtime)
        return math.inf
