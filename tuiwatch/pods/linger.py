"""Implements `--linger`: waits for leftovers, the processes that outlive a job's main process.

A leftover may still be writing results, as when a checkpoint is copied in the background.
"""

import time
from collections.abc import Sequence
from typing import Any

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.core.control import Request
from tuiwatch.core.faults import ignoring
from tuiwatch.core.units import format_duration
from tuiwatch.jobs.handle import RunHandle
from tuiwatch.pods.agent_client import AgentClient
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.publisher import Publisher


class LeftoverWaiter:
    def __init__(
        self,
        plan: Plan,
        agent: AgentClient,
        publisher: Publisher,
        handle: RunHandle,
        requests: Sequence[Request],
    ) -> None:
        """`requests` is the run's list of control requests, which grows as more arrive."""
        self._plan, self._agent, self._publisher = plan, agent, publisher
        self._handle, self._requests = handle, requests
        self._own_requests: list[Request] = []

    async def wait(self, run_folder: str) -> None:
        """Wait for the leftovers to end, and stop them after `--linger` or on request.

        With `--keep-pod`, those that do not hold the job's output open are left running after
        `--linger`. `run_folder` is the job's folder on the pod.
        """
        timings, waits, record = self._plan.timings, backoff(), self._handle.record()
        ended_at = record.ended if record and record.ended else time.time()
        has_informed = False
        while True:
            survey = await self._agent.survey_leftovers(run_folder)
            if has_informed and self._grace_s() is not None:  # A stop or a limit ended the wait.
                self._publisher.set_leftovers_stopped()
            if not (survey["processes"] or survey["relaying"]):
                return
            # The job has only lost its relay, so the wait has not begun.
            if survey["job_is_running"]:
                ended_at = time.time()
            if self._grace_s() is None and time.time() - ended_at >= timings.linger_s:
                if self._plan.keep and not survey["relaying"]:
                    return
                self._ask_to_stop(survey)
            elif survey["processes"] and self._grace_s() is None and not has_informed:
                has_informed = True
                self._publisher.inform(
                    "leftovers",
                    f"Waiting up to {format_duration(timings.linger_s)} for what the job left "
                    f"running: {_names(survey)}.",
                )
            # A live relay handles the stop itself, and a second TERM could interrupt a save.
            if self._grace_s() is not None and not survey["relaying"]:
                await self._stop(run_folder)
                return
            await anyio.sleep(min(next(waits), timings.poll_s))

    def _grace_s(self) -> float | None:
        """The shortest grace period of any stop request; None if there has been no such request."""
        stops = (r for r in (*self._requests, *self._own_requests) if r.action == "stop")
        return min((request.grace_s for request in stops), default=None)

    def _ask_to_stop(self, survey: dict[str, Any]) -> None:
        self._publisher.set_leftovers_stopped()
        waited = format_duration(self._plan.timings.linger_s)
        self._publisher.warn(
            "leftovers",
            f"Stopping what the job left running, after {waited}: {_names(survey)}. "
            "--linger gives it longer.",
        )
        with ignoring(OSError):  # The next survey tries again.
            self._handle.send(request := Request(action="stop"))
            self._own_requests.append(request)

    async def _stop(self, run_folder: str) -> None:
        """Send TERM to the leftovers, and KILL if any remains after the grace period."""
        await self._agent.survey_leftovers(run_folder, "SIGTERM", "SIGCONT")
        asked_at, waits = time.monotonic(), backoff()
        while (left_s := asked_at + (self._grace_s() or 0) - time.monotonic()) > 0:
            await anyio.sleep(min(next(waits), self._plan.timings.poll_s, left_s))
            if not (await self._agent.survey_leftovers(run_folder))["processes"]:
                return
        self._publisher.set_leftovers_stopped()
        await self._agent.survey_leftovers(run_folder, "SIGKILL")


def _names(survey: dict[str, Any]) -> str:
    names = dict.fromkeys(name for _, name in survey["processes"])
    return ", ".join(list(names)[:5]) or "a process that holds its output open"
