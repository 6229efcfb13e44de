"""Fetches a pod's results until they are here, and tells the user what stands in the way."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path

import anyio

from tuiwatch.core.backoff import backoff
from tuiwatch.core.errors import describe
from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import plural
from tuiwatch.pods.calls import Calls
from tuiwatch.pods.fetch import Fetcher, Outcome
from tuiwatch.pods.messages import Messages
from tuiwatch.pods.plan import Plan
from tuiwatch.remote.ssh import LinkError

QUIET_ROUNDS = 5
"""How many final rounds may fall short, as a brief cut makes them, before the user is told."""


class Results:
    def __init__(
        self, plan: Plan, calls: Calls, messages: Messages, aside: Callable[[], Path]
    ) -> None:
        """`aside` gives the folder for what cannot be saved in its place."""
        self._plan, self._calls, self._messages, self._aside = plan, calls, messages, aside
        self._fetcher = Fetcher(Path(plan.command.cwd or "."), plan.fetch)

    async def fetch_at_intervals(self) -> None:
        while self._plan.fetch:
            await anyio.sleep(self._plan.pace.fetch_s)
            with ignoring(LinkError, OSError):  # The final round is the one that tells.
                if unsaved := (await self._round(final=False)).unsaved:
                    self._messages.warn(
                        "fetch", f"{_cannot_save(unsaved)}. Make room before the job ends."
                    )

    async def fetch_all(self) -> None:
        """Return once every file is here and verified. Only a limit, or the user, gives up."""
        pace, messages = self._plan.pace, self._messages
        for rounds, wait_s in enumerate(backoff(), 1):
            try:
                outcome = await self._round(final=True)
            except (LinkError, OSError) as error:
                outcome, problem = Outcome(), f"Cannot fetch the results: {describe(error)}"
            else:
                if not (outcome.unsaved or outcome.unverified):
                    break
                problem = f"Cannot get a whole copy of {_some(outcome.unverified)}"
            if outcome.unsaved:
                problem = _cannot_save(outcome.unsaved)
            if outcome.unsaved or rounds >= QUIET_ROUNDS:
                messages.warn("fetch", f"{problem}. The pod waits, and bills.")
            await anyio.sleep(pace.check_s if outcome.unsaved else min(wait_s, pace.check_s))
        messages.withdraw("fetch", "The results are here now.")
        self._tell_of(outcome)

    async def _round(self, *, final: bool) -> Outcome:
        talk = functools.partial(self._fetcher.fetch, aside=self._aside(), final=final)
        return await self._calls.once("fetch", talk)

    def _tell_of(self, outcome: Outcome) -> None:
        warn = self._messages.warn
        if outcome.unmatched:
            warn("unmatched", f"The pod has nothing at --fetch {', '.join(outcome.unmatched)}.")
        if outcome.refused:
            warn("refused", f"Not fetched, as no plain file: {_some(outcome.refused)}.")
        if outcome.set_aside:
            count, files = plural(len(outcome.set_aside), "file"), _with_reasons(outcome.set_aside)
            warn("aside", f"Saved {count} in {self._aside()}, and not in place: {files}.")


def _cannot_save(unsaved: dict[str, str]) -> str:
    return f"Cannot save the results: {_with_reasons(unsaved)}"


def _with_reasons(files: dict[str, str]) -> str:
    return _some(f"{name} ({reason})" for name, reason in files.items())


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    more = f" and {len(listed) - 3:,} more" if len(listed) > 3 else ""
    return ", ".join(listed[:3]) + more
