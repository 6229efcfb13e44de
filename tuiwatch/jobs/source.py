"""This machine's run folders, as a viewer's source."""

import contextlib
import itertools
import math
import os
from collections.abc import AsyncIterator, Collection, Mapping

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, describe
from tuiwatch.core.events import RunRemoved, RunStarted
from tuiwatch.core.events.runs import FINISHED
from tuiwatch.core.growing import read_growing
from tuiwatch.core.journal_search import last_status
from tuiwatch.core.runs import Liveness, RunFolder, run_ids
from tuiwatch.core.source import Source
from tuiwatch.core.tasks import ChangeNotifier
from tuiwatch.jobs.detach import ending_ahead_of_journal, revive
from tuiwatch.jobs.followed import FollowedRun
from tuiwatch.jobs.orphan import is_adopted_and_alive, runs_without_relay
from tuiwatch.jobs.relay import last_sign_of_life
from tuiwatch.jobs.summaries import POINTS_FILE

LATEST = 10
POLL_S = 0.5
SCAN_EVERY = 2
"""Polls between looks for new and removed runs."""
_TURNS_BEFORE_ALL = 6
"""The polls before `then_all` takes effect: about a second, for the first screen to be drawn."""
_SUMMARIES_AT_ONCE = 8


class RunsSource(Source):
    """The live runs and the `LATEST` ended ones, or only those in `only`, with their trials."""

    def __init__(
        self,
        only: Collection[str] | None = None,
        *,
        summaries: bool = False,
        with_points: bool = False,
        then_all: bool = False,
        known: Mapping[str, RunStarted] | None = None,
    ) -> None:
        """With `summaries`, an ended run comes as its summary, until `load` asks for its points.

        `with_points` asks for the points of every run. With `then_all`, the older runs follow once
        the first screen is drawn. `known` holds the `run.json` files that the caller has read.
        """
        self._then_all = then_all
        self._wanted_in_full: set[str] = set()
        self._summaries, self._with_points = summaries, with_points
        self._only = only
        self._everything = False
        self._known: dict[str, RunStarted] = dict(known or {})
        self._followed: dict[str, FollowedRun] = {}
        self._revived: set[str] = set()
        self._wanted: set[str] = set(only or ())
        self._published_until = -math.inf
        self._changes = ChangeNotifier()
        self._pause: anyio.CancelScope | None = None

    def owns(self, run: str) -> bool:
        return run in self._known or run in self._wanted

    async def load(self, run: str | None) -> None:
        if run is None:
            self._everything = self._only is None
        else:
            self._wanted.add(run)
            self._wanted_in_full.add(run)
            if followed := self._followed.get(run):
                followed.ask_for_points()
                if followed.behind and self._pause:
                    self._pause.cancel()

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        try:
            await self._scan(bus, first=True)
            if follow:
                await self._follow(bus)
            for run in self._followed.values():
                await run.settle(bus)
        finally:
            for run in self._followed.values():
                run.close()

    async def refresh(self) -> None:
        """While following: returns once all that the journals hold by now is published."""
        asked_at = anyio.current_time()
        if self._pause:
            self._pause.cancel()
        await self._changes.until(lambda: self._published_until >= asked_at)

    async def is_live(self, run: str) -> bool:
        folder = RunFolder.of(run)
        # Only a supervisor can pass a request on to another machine, or to a job with no relay.
        needs_supervisor = folder.remote_marker.exists() or runs_without_relay(folder)
        if needs_supervisor and not folder.is_live() and run not in self._revived:
            self._revived.add(run)
            if (caught_up := revive(folder)) is not None:
                os.close(caught_up)
        if (record := ending_ahead_of_journal(folder)) and record.awaits_room:
            return False
        return needs_supervisor or (
            folder.liveness() is not Liveness.ENDED and not is_only_being_read(folder)
        )

    async def request(self, run: str, request: Request) -> None:
        folder = RunFolder.of(run)
        started = folder.started()
        if request.action == "gauges":
            return
        if started and started.slurm_job:
            hint = f"On a login node of its cluster: scancel {started.slurm_job}"
            raise TuiwatchError(f"{started.name} is a Slurm job, and out of reach.", hint=hint)
        if started and not started.supervised and not started.parent:
            raise TuiwatchError(
                f"tuiwatch did not start {started.name}, so it cannot control it.",
                hint="Signal its process instead.",
            )
        try:
            folder.control.send(request)
        except OSError as error:
            raise TuiwatchError(f"Cannot reach the run: {describe(error)}.") from error

    async def output(
        self, run: str, *, follow: bool, tail_bytes: int | None
    ) -> AsyncIterator[bytes]:
        """The whole output is that of every attempt, and a tail that of the newest."""
        folder = RunFolder.of(run)
        for attempt in folder.earlier_attempts() if tail_bytes is None else ():
            async for data in read_growing(attempt.output, lambda: False):
                yield data
        chunks = read_growing(
            folder.output,
            lambda: follow and folder.liveness() is not Liveness.ENDED,
            tail_bytes,
            has_successors=True,
        )
        async with contextlib.aclosing(chunks):
            async for data in chunks:
                yield data

    async def _follow(self, bus: Bus) -> None:
        for turn in itertools.count(1):
            begun = anyio.current_time()
            active = [run for run in self._followed.values() if not run.is_dormant]
            # Poll faster at first, so that a job that was just started shows up quickly.
            deadline = begun + min(turn / 20, POLL_S)
            # In turns, so that one huge journal does not keep the others waiting.
            while active and anyio.current_time() < deadline:
                # Making a summary holds all of the run's points, so few are made at once.
                background = [run for run in active if run.is_background_work][:_SUMMARIES_AT_ONCE]
                for run in [*(run for run in active if not run.is_background_work), *background]:
                    await run.advance(bus)
                active = [run for run in active if run.behind]
            self.caught_up = not active
            if self.caught_up:
                self._published_until = begun
                self._changes.notify()
            with anyio.CancelScope() as self._pause:
                await anyio.sleep_until(deadline)
            self._everything |= self._then_all and turn >= _TURNS_BEFORE_ALL
            if turn % SCAN_EVERY == 0:
                await self._scan(bus, first=False)

    async def _scan(self, bus: Bus, *, first: bool) -> None:
        emptied = {run for run, followed in self._followed.items() if followed.is_deleted}
        present = set(run_ids()) - emptied
        for gone in self._known.keys() - present:
            del self._known[gone]
            if removed := self._followed.pop(gone, None):
                removed.close()
                bus.publish(RunRemoved(run=gone))
        found = []
        for count, run in enumerate(present - self._known.keys()):
            if started := RunFolder.of(run).started():
                self._known[run] = started
                found.append(started)
            if count % 100 == 99:
                await anyio.lowlevel.checkpoint()
        if self._only is None:
            self._wanted.update(self._initially_shown(found) if first else (s.run for s in found))
        self._follow_wanted(bus)
        for count, followed in enumerate([] if first else list(self._followed.values())):
            followed.look_for_changes()
            if count % 100 == 99:
                await anyio.lowlevel.checkpoint()

    def _initially_shown(self, runs: list[RunStarted]) -> list[str]:
        folders = [RunFolder.of(s.run) for s in runs if s.parent not in self._known]
        live = {
            folder.id
            for folder in folders
            if folder.liveness() in (Liveness.RUNNING, Liveness.REMOTE)
            or is_adopted_and_alive(folder)
        }
        ended = [folder for folder in folders if folder.id not in live]
        if len(ended) > LATEST:
            ended.sort(key=lambda folder: last_sign_of_life(folder) or 0.0, reverse=True)
        return [*live, *(folder.id for folder in ended[:LATEST])]

    def _follow_wanted(self, bus: Bus) -> None:
        new = [
            started
            for run, started in self._known.items()
            if run not in self._followed
            and self._includes(started)
            and (self._everything or run in self._wanted or started.parent in self._wanted)
        ]
        for started in sorted(new, key=_age):
            self._followed[started.run] = self._open_run(started)
            if self._with_points or started.run in self._wanted_in_full:
                self._followed[started.run].ask_for_points()
        bus.publish(*sorted(new, key=_age, reverse=True))

    def _open_run(self, started: RunStarted) -> FollowedRun:
        folder = RunFolder.of(started.run)
        # A summary comes only at the journal's end, which one that still grows may never reach.
        as_summary = self._summaries and (not self._with_points or _has_finished(folder))
        return FollowedRun(folder, started, summary=as_summary)

    def _includes(self, started: RunStarted) -> bool:
        return True


def is_only_being_read(folder: RunFolder) -> bool:
    """Whether all of the job's processes have ended, though its supervisor has not."""
    return not folder.has_relay() and ending_ahead_of_journal(folder) is not None


def _has_finished(folder: RunFolder) -> bool:
    if (folder.path / POINTS_FILE).exists():  # This saves a search of the whole journal.
        return True
    return (status := last_status(folder)) is not None and status.status in FINISHED


def _age(started: RunStarted) -> float:
    return -(started.time or 0.0)
