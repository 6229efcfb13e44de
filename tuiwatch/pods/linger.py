"""Gives the processes that outlive a job, such as a checkpoint's copy, their time to finish."""

import time
from collections.abc import Sequence
from typing import Any

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.core.control import Request
from tuiwatch.core.faults import ignoring
from tuiwatch.core.units import format_duration
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.pods.calls import Calls
from tuiwatch.pods.messages import Messages
from tuiwatch.pods.plan import Plan


class Linger:
    def __init__(
        self,
        plan: Plan,
        calls: Calls,
        messages: Messages,
        handle: RunHandle,
        requests: Sequence[Request],
    ) -> None:
        """`requests` are the run's, and grow as more arrive."""
        self._plan, self._calls, self._messages = plan, calls, messages
        self._handle, self._requests = handle, requests
        self._own_requests: list[Request] = []

    async def wait(self, run_folder: str) -> None:
        """Return once the job has no process left. `run_folder` is its folder on the pod."""
        pace, waits, record = self._plan.pace, backoff(), self._handle.record()
        ended_at = record.ended if record and record.ended else time.time()
        has_told = False
        while (found := await self._calls.leftovers(run_folder))["processes"] or found["relaying"]:
            if found["job_is_running"]:  # It has lost its relay, and is no leftover.
                ended_at = time.time()
            if self._grace_s() is None and time.time() - ended_at >= pace.linger_s:
                if self._plan.keep and not found["relaying"]:
                    return
                self._ask_to_stop(found)
            elif found["processes"] and self._grace_s() is None and not has_told:
                has_told = True
                self._messages.inform(
                    "leftovers",
                    f"Waiting up to {format_duration(pace.linger_s)} for what the job left "
                    f"running: {_names(found)}.",
                )
            # A relay carries out a stop by itself, and a second TERM could cut a save short.
            if self._grace_s() is not None and not found["relaying"]:
                await self._stop(run_folder)
                return
            await anyio.sleep(min(next(waits), pace.poll_s))

    def _grace_s(self) -> float | None:
        """None if nobody has asked for a stop."""
        stops = (r for r in (*self._requests, *self._own_requests) if r.action == "stop")
        return min((request.grace_s for request in stops), default=None)

    def _ask_to_stop(self, found: dict[str, Any]) -> None:
        self._messages.warn(
            "leftovers",
            f"Stopping what the job left running, after {format_duration(self._plan.pace.linger_s)}"
            f": {_names(found)}. --linger gives it longer.",
        )
        with ignoring(OSError):  # The next survey tries again.
            self._handle.send(request := Request(action="stop"))
            self._own_requests.append(request)

    async def _stop(self, run_folder: str) -> None:
        await self._calls.leftovers(run_folder, "SIGTERM", "SIGCONT")
        asked_at, waits = time.monotonic(), backoff()
        while (left_s := asked_at + (self._grace_s() or 0) - time.monotonic()) > 0:
            await anyio.sleep(min(next(waits), self._plan.pace.poll_s, left_s))
            if not (await self._calls.leftovers(run_folder))["processes"]:
                return
        await self._calls.leftovers(run_folder, "SIGKILL")


def _names(found: dict[str, Any]) -> str:
    names = dict.fromkeys(name for _, name in found["processes"])
    return ", ".join(list(names)[:5]) or "a process that holds its output open"
