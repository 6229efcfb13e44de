"""Repeats rounds of fetching until a pod's results are saved, and warns of what prevents that."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import plural
from tuiwatch.pods.agent_client import AgentClient
from tuiwatch.pods.fetch import Fetcher, FetchOutcome
from tuiwatch.pods.plan import Plan
from tuiwatch.pods.publisher import Publisher
from tuiwatch.remote.ssh import LinkError

ROUNDS_BEFORE_WARNING = 5
"""How many final rounds must fail before the user is warned. A brief outage fails a few."""


class Results:
    def __init__(
        self, plan: Plan, agent: AgentClient, publisher: Publisher, fallback_dir: Callable[[], Path]
    ) -> None:
        """`fallback_dir` returns the folder for files that cannot be saved where intended."""
        self._plan, self._agent, self._publisher, self._fallback_dir = (
            plan,
            agent,
            publisher,
            fallback_dir,
        )
        self._fetcher = Fetcher(Path(plan.command.cwd or "."), plan.fetch)

    async def fetch_at_intervals(self) -> None:
        while self._plan.fetch:
            await anyio.sleep(self._plan.timings.fetch_s)
            with ignoring(LinkError, OSError):  # Only the final fetch reports such failures.
                if unsaved := (await self._round(final=False)).unsaved:
                    self._publisher.warn(
                        "fetch", f"{_cannot_save(unsaved)}. Make room before the job ends."
                    )

    async def fetch_all(self) -> None:
        """Retry until every file is saved and verified. Only a limit or the user ends it early."""
        timings, publisher = self._plan.timings, self._publisher
        for rounds, wait_s in enumerate(backoff(), 1):
            try:
                outcome = await self._round(final=True)
            except (LinkError, OSError) as error:
                outcome, problem = FetchOutcome(), f"Cannot fetch the results: {describe(error)}"
            else:
                if not (outcome.unsaved or outcome.unverified):
                    break
                problem = f"Cannot get a whole copy of {_first_few(outcome.unverified)}"
            if outcome.unsaved:
                problem = _cannot_save(outcome.unsaved)
            if outcome.unsaved or rounds >= ROUNDS_BEFORE_WARNING:
                publisher.warn("fetch", f"{problem}. The pod waits, and bills.")
            await anyio.sleep(timings.check_s if outcome.unsaved else min(wait_s, timings.check_s))
        publisher.clear_warning("fetch", "The results are here now.")
        self._warn_about(outcome)

    async def _round(self, *, final: bool) -> FetchOutcome:
        exchange = functools.partial(
            self._fetcher.fetch, fallback_dir=self._fallback_dir(), final=final
        )
        return await self._agent.call("fetch", exchange)

    def _warn_about(self, outcome: FetchOutcome) -> None:
        warn = self._publisher.warn
        if outcome.unmatched:
            warn("unmatched", f"The pod has nothing at --fetch {', '.join(outcome.unmatched)}.")
        if outcome.refused:
            warn("refused", f"Not fetched, as no plain file: {_first_few(outcome.refused)}.")
        if outcome.saved_elsewhere:
            count, files = (
                plural(len(outcome.saved_elsewhere), "file"),
                _with_reasons(outcome.saved_elsewhere),
            )
            warn("aside", f"Saved {count} in {self._fallback_dir()}, and not in place: {files}.")


def _cannot_save(unsaved: dict[str, str]) -> str:
    return f"Cannot save the results: {_with_reasons(unsaved)}"


def _with_reasons(files: dict[str, str]) -> str:
    return _first_few(f"{name} ({reason})" for name, reason in files.items())


def _first_few(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - 3:,} more" if len(listed) > 3 else ""
    return ", ".join(listed[:3]) + more
