"""This machine's runs, as `tuiwatch serve` gives them to a viewer."""

from collections.abc import Sequence

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import JournalRead, RunRewound, RunStarted
from tuiwatch.core.locks import host_name
from tuiwatch.core.runs import RunFolder
from tuiwatch.jobs.followed import FollowedRun
from tuiwatch.jobs.source import RunsSource


class ServedRuns(RunsSource):
    """Resumes where the viewer was, and gives a long history only when that is asked for."""

    def __init__(
        self,
        only: list[str] | None,
        since: Sequence[JournalRead],
        *,
        outline: bool,
        summaries: bool,
    ) -> None:
        super().__init__(only, summaries=summaries)
        self._since = {position.run: position for position in since}
        self._outline = outline
        self._wanted |= self._since.keys()

    def _includes(self, started: RunStarted) -> bool:
        return started.host in (None, host_name())  # A shared home has other hosts' runs too.

    def _open_run(self, started: RunStarted) -> FollowedRun:
        since = self._since.pop(started.run, None)
        outline = self._outline and since is None and started.run not in self._wanted_in_full
        since = since or JournalRead(run=started.run, files={})
        return FollowedRun(
            RunFolder.of(started.run), started, since, outline=outline, summary=self._summaries
        )

    def _follow_wanted(self, bus: Bus) -> None:
        for run in [run for run in self._wanted_in_full if run in self._followed]:
            if self._followed[run].partial:
                self._followed.pop(run).close()
                bus.publish(RunRewound(run=run), JournalRead(run=run, files={}))
        super()._follow_wanted(bus)
