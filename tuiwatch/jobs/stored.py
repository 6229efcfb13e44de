"""The runs in the home folder, and which of them a name, a label, a glob or a tag means."""

import fnmatch
import functools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tuiwatch.core.annotations import read_annotations
from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import AttemptStarted, RunDescribed, RunStarted, SweepStatus
from tuiwatch.core.events.runs import OUTSIDE_PREFIX
from tuiwatch.core.journal_search import find_events
from tuiwatch.core.locks import host_name
from tuiwatch.core.runs import RunFolder, all_runs
from tuiwatch.jobs.summaries import SummaryReader
from tuiwatch.state import State
from tuiwatch.state.headline import leaderboard, objective
from tuiwatch.state.labels import matches_words

LIST_HINT = "`tuiwatch status --all` lists the runs."

_TAG_PREFIX = "tag:"
_BEST_SUFFIX = "/best"
_GLOB = re.compile(r"[*?[]")


class Selection(NamedTuple):
    runs: list[RunStarted]
    """Oldest first. Empty if the reference means no run."""
    is_pattern: bool = False
    """True for a glob or a tag, which stand for any number of runs."""
    passed_over: Sequence[RunStarted] = ()
    """The older runs that the name or label would fit as well."""

    @property
    def could_surprise(self) -> bool:
        return self.is_pattern or bool(self.passed_over)

    @property
    def live_passed_over(self) -> list[RunStarted]:
        return [run for run in self.passed_over if RunFolder.of(run.run).is_live()]


class StoredRuns:
    """The home folder's runs as they were when this was first asked."""

    def __init__(self) -> None:
        self._state = State(host_name())

    @functools.cached_property
    def by_id(self) -> dict[str, RunStarted]:
        """Every run, oldest first."""
        return {run.run: run for run in sorted(all_runs(), key=lambda run: run.time or 0.0)}

    def top_level(self) -> list[RunStarted]:
        """Every run but the trials, which go with their sweep."""
        return [run for run in self.by_id.values() if run.parent not in self.by_id]

    def select(self, reference: str, *, is_also_a_path: bool = False) -> Selection:
        """The runs that `reference` means. A name comes before a path, and a path before the rest.

        Raises UsageError if it can only mean runs, but does not say which.
        """
        if named := self._by_name.get(reference):
            return Selection(named[-1:], passed_over=named[:-1])
        if is_also_a_path or not reference:
            return Selection([])
        if reference in self.by_id:
            return Selection([self.by_id[reference]])
        ids = reference, f"{reference}+0"  # The second is the start of a heterogeneous job.
        if slurm_jobs := [run for run in self.by_id.values() if run.slurm_job in ids]:
            return Selection(slurm_jobs[-1:], passed_over=slurm_jobs[:-1])
        if reference.startswith(OUTSIDE_PREFIX) and (adopted := self._adopted(reference)):
            return Selection([adopted])
        if reference.startswith(_TAG_PREFIX):
            return Selection(self._tagged(reference.removeprefix(_TAG_PREFIX)), is_pattern=True)
        if reference.endswith(_BEST_SUFFIX):
            sweeps = self.select_sweep(reference.removesuffix(_BEST_SUFFIX))
            return sweeps._replace(runs=self._best_trials(sweeps))
        if labelled := self._labelled(reference):
            return Selection(labelled[-1:], passed_over=labelled[:-1])
        if _GLOB.search(reference):
            return Selection(self._matching(reference), is_pattern=True)
        return Selection(self._with_id_prefix(reference))

    def select_sweep(self, reference: str) -> Selection:
        """As `select`, but a name means its newest sweep, even if a plain run is newer."""
        if sweeps := [run for run in self._by_name.get(reference, ()) if run.kind == "sweep"]:
            return Selection(sweeps[-1:], passed_over=sweeps[:-1])
        return self.select(reference)

    def trials_of(self, sweep: RunStarted) -> list[RunStarted]:
        return [run for run in self.by_id.values() if run.parent == sweep.run]

    def ranked_trials(self, sweep: RunStarted) -> list[RunStarted]:
        """The sweep's complete trials, best first. Empty if the run is no sweep."""
        state = self.read([sweep, *self.trials_of(sweep)])
        if state.runs[sweep.run].latest(SweepStatus) is None:
            return []
        ranked = leaderboard(state, state.runs[sweep.run])
        return [self.by_id[trial.id] for trial in ranked if objective(trial) is not None]

    def require(self, reference: str) -> Selection:
        if not (selection := self.select(reference)).runs:
            refuse_outside_job(reference)
            raise UsageError(f"There is no run {reference!r}.", hint=LIST_HINT)
        return selection

    def require_one(self, reference: str) -> RunFolder:
        first, *others = self.require(reference).runs
        if others:
            ids = ", ".join(run.run for run in [first, *others][:5])
            message = f"{reference!r} means {len(others) + 1} runs, but this takes one."
            raise UsageError(message, hint=f"Give an id: {ids}.")
        return RunFolder.of(first.run)

    def read(self, runs: Iterable[RunStarted]) -> State:
        """A state that has these runs: a finished one's summary, and a live one's description."""
        for started in runs:
            if started.run not in self._state.runs:
                folder = RunFolder.of(started.run)
                self._state.apply([started, *filter(None, [read_annotations(folder)])])
                self._state.apply(
                    find_events(folder, RunDescribed, AttemptStarted, SweepStatus)
                    if folder.is_live()
                    else SummaryReader(folder, started).read_all()
                )
        return self._state

    def namesakes(self, names: Iterable[str]) -> list[RunStarted]:
        return [run for name in set(names) for run in self._by_name.get(name, ())]

    def labels(self, runs: Sequence[RunStarted]) -> dict[str, str]:
        """Each run's label, by its id."""
        state = self.read(self.namesakes(run.name for run in runs))
        return {run.run: state.label(state.runs[run.run]) for run in runs}

    @functools.cached_property
    def _by_name(self) -> dict[str, list[RunStarted]]:
        by_name: dict[str, list[RunStarted]] = {}
        for run in self.by_id.values():
            by_name.setdefault(run.name, []).append(run)
            by_name.setdefault(f"{run.host}/{run.name}", []).append(run)
        return by_name

    def _adopted(self, job_id: str) -> RunStarted | None:
        from tuiwatch.devices.outside.adoptions import adopted_run

        return self.by_id.get(adopted_run(job_id) or "")

    def _tagged(self, tag: str) -> list[RunStarted]:
        annotations = {id: read_annotations(RunFolder.of(id)) for id in self.by_id}
        tags = {id: found.tags for id, found in annotations.items() if found}
        if tagged := [self.by_id[id] for id in tags if tag in tags[id]]:
            return tagged
        in_use = ", ".join(sorted({tag for each in tags.values() for tag in each})[:20])
        hint = f"The tags are: {in_use}." if in_use else "`tuiwatch edit RUN --tag` gives one."
        raise UsageError(f"No run has the tag {tag!r}.", hint=hint)

    def _best_trials(self, sweeps: Selection) -> list[RunStarted]:
        best = []
        for sweep in sweeps.runs:
            if ranked := self.ranked_trials(sweep):
                best.append(ranked[0])
            elif not sweeps.is_pattern:
                problem = "has no complete trial" if sweep.kind == "sweep" else "is not a sweep"
                raise UsageError(f"{sweep.name} {problem}, so it has no best one.")
        return best

    def _labelled(self, label: str) -> list[RunStarted]:
        """The run with this label now; else those that it fits, as one printed earlier may."""
        for space in reversed(list(re.finditer(" ", label))):
            if namesakes := self._by_name.get(label[: space.start()]):
                runs, words = self.read(namesakes).runs, label[space.end() :]
                labels = self.labels(namesakes)
                exact = [run for run in namesakes if labels[run.run] == label]
                if found := exact or [n for n in namesakes if matches_words(runs[n.run], words)]:
                    return found
        return []

    def _matching(self, glob: str) -> list[RunStarted]:
        """Trials match only a glob with a slash. The glob may start with a run's host."""
        return [
            run
            for run in (self.by_id.values() if "/" in glob else self.top_level())
            if fnmatch.fnmatchcase(run.name, glob.removeprefix(f"{run.host}/"))
        ]

    def _with_id_prefix(self, prefix: str) -> list[RunStarted]:
        ids = sorted(id for id in self.by_id if id.startswith(prefix))
        if len(ids) > 1:
            raise UsageError(
                f"{prefix!r} could be any of {len(ids)} runs: {', '.join(ids[:5])}.",
                hint="Give more of the id.",
            )
        return [self.by_id[id] for id in ids]


def is_outside_id(reference: str) -> bool:
    if not reference.startswith(OUTSIDE_PREFIX):
        return False
    from tuiwatch.devices.outside.process import JOB_ID  # Most commands load no devices.

    return JOB_ID.fullmatch(reference) is not None


def refuse_outside_job(reference: str) -> None:
    """Raise UsageError for the id of a job that was only found, where a stored run is needed."""
    if is_outside_id(reference):
        hint = f"While it runs, this makes it one: tuiwatch adopt {reference}"
        raise UsageError(f"{reference} is not a run that tuiwatch keeps.", hint=hint)


def find_run(reference: str) -> RunFolder | None:
    """The one run that `reference` means, if any."""
    stored = StoredRuns()
    return stored.require_one(reference) if stored.select(reference).runs else None


def require_run(reference: str) -> RunFolder:
    return StoredRuns().require_one(reference)
