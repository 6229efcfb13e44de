"""The runs and logs that a command's arguments name, here and on other machines."""

import argparse
import glob
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import anyio

from tuiwatch.cli.printing import say
from tuiwatch.cli.selection import describe_ambiguity
from tuiwatch.cli.shown_logs import find_log, remember_logs
from tuiwatch.cli.sources import outside_job
from tuiwatch.cli.state_reading import read_state
from tuiwatch.core.errors import UsageError
from tuiwatch.core.events import RunStarted
from tuiwatch.core.faults import ignoring
from tuiwatch.core.settings import Thresholds
from tuiwatch.core.sources import Sources
from tuiwatch.core.text import plural
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import LIST_HINT, StoredRuns
from tuiwatch.slurm.sources import slurm_sources
from tuiwatch.state import Run, State

if TYPE_CHECKING:
    from tuiwatch.readers.files import TextOptions

_PROBLEMS_SAID = 10


class Targets:
    def __init__(
        self,
        arguments: argparse.Namespace,
        targets: Sequence[str],
        *,
        summaries: bool = False,
        accepts_logs: bool = True,
        keeps_logs_without_metrics: bool = False,
        needs_each_event: bool = False,
        stored: StoredRuns | None = None,
    ) -> None:
        """Raises UsageError for a target that is not there.

        With `summaries`, finished runs come with their figures but not all of their points. With
        `needs_each_event`, no points come in blocks or from a cache.
        """
        self.stored = stored or StoredRuns()
        self.run_ids: list[str] = []
        """The runs of this machine's home that are named. Their trials are read too."""
        self.paths: list[Path] = []
        self._single_logs: dict[str, Path] = {}
        """The logs that are named by an id or a label, by their ids."""
        self._keeps_logs_without_metrics = keeps_logs_without_metrics
        self._needs_each_event = needs_each_event
        self.sources = Sources()
        for target in dict.fromkeys(targets):
            if accepts_logs:
                self._add(arguments, target, summaries=summaries)
            else:
                self._add_run(arguments, target)
        if self.run_ids and accepts_logs and (arguments.pattern or arguments.no_parse):
            from tuiwatch.jobs.reread import RereadSource

            parse = not arguments.no_parse
            self.sources.all.insert(0, RereadSource(self.run_ids, arguments.pattern, parse=parse))
        elif self.run_ids:
            runs = RunsSource(
                self.run_ids,
                summaries=summaries or not needs_each_event,
                with_points=not summaries,
                known=self.stored.by_id,
            )
            self.sources.all.insert(0, runs)
        self.sources.all[:0] = slurm_sources(self.run_ids)
        if self.paths or self._single_logs:
            from tuiwatch.readers.files import FileSource

            options = self._text_options(arguments)
            self.sources.all.append(FileSource(self.paths, options, self._single_logs))

    @classmethod
    def to_rank(cls, arguments: argparse.Namespace, *, summaries: bool = False) -> Self:
        """The targets of a ranking; without any, the runs that were started in this folder."""
        stored, here = StoredRuns(), os.getcwd()
        targets = arguments.targets or [
            run.run for run in stored.top_level() if run.path == here and run.kind != "bench"
        ]
        if not targets:
            hint = f"Name runs, or give `.` for the logs in this folder. {LIST_HINT}"
            if arguments.ssh:
                hint = f"Name the runs of a host, as in '{arguments.ssh[0]}/*'."
            raise UsageError(f"No run was started in {here}.", hint=hint)
        chosen = cls(
            arguments, targets, summaries=summaries, keeps_logs_without_metrics=True, stored=stored
        )
        if len(arguments.targets) == 1 and chosen.run_ids:
            _say_if_ranked_alone(stored, arguments.targets[0])
        return chosen

    def read(self, limits: Thresholds | None = None) -> State:
        """The state of the targets as they are now."""
        state = anyio.run(read_state, self.sources, limits)
        label_among_stored(state, self.stored)
        return state

    def named_runs(self, state: State) -> list[Run]:
        """The state's runs, without the trials that only came along with their sweep."""
        runs = state.runs.values()
        return [run for run in runs if run.parent not in state.runs or run.id in self.run_ids]

    def _add(self, arguments: argparse.Namespace, target: str, *, summaries: bool) -> None:
        is_path = target not in self.stored.by_id and os.path.lexists(target)
        if runs := self.stored.select(target, is_also_a_path=is_path).runs:
            self.run_ids += [run.run for run in runs]
        elif not is_path and (job := outside_job(arguments, target)):
            self.sources.all.append(job)
        elif paths := [target] if is_path else sorted(glob.glob(target, recursive=True)):
            self.paths += map(Path, paths)
        elif (log := find_log(target)) and os.path.isabs(log.path):
            self._single_logs[log.id] = Path(log.path)
        elif not log and (training := _training_with_id(target)):
            self._single_logs[training[0]] = training[1]
        else:
            self._add_remote(arguments, log.path if log else target, summaries=summaries)

    def _add_remote(self, arguments: argparse.Namespace, target: str, *, summaries: bool) -> None:
        from tuiwatch.cli.hosts import remote_target

        options = self._text_options(arguments)
        if not (source := remote_target(arguments, target, options, summaries=summaries)):
            raise UsageError(f"There is no run, file or folder {target!r}.", hint=LIST_HINT)
        self.sources.all.append(source)

    def _text_options(self, arguments: argparse.Namespace) -> "TextOptions":
        from tuiwatch.readers.files import TextOptions

        return TextOptions(
            arguments.pattern,
            not arguments.no_parse,
            self._keeps_logs_without_metrics,
            takes_blocks=not self._needs_each_event,
            uses_cache=not self._needs_each_event,
        )

    def _add_run(self, arguments: argparse.Namespace, reference: str) -> None:
        if runs := self.stored.select(reference).runs:
            self.run_ids += [run.run for run in runs]
        elif job := outside_job(arguments, reference):
            self.sources.all.append(job)
        else:
            from tuiwatch.cli.hosts import host_source, require_host_and_run

            self.sources.all.append(
                host_source(arguments, *require_host_and_run(arguments, reference))
            )


def _say_if_ranked_alone(stored: StoredRuns, target: str) -> None:
    """Say how to rank all the runs of a name, which is most likely what the user wanted."""
    selection = stored.select(target)
    if selection.passed_over and (newest := selection.runs[0]).kind != "sweep":
        every = shlex.quote(f"{glob.escape(newest.name)}*")
        say(f"tuiwatch: {describe_ambiguity(target, selection)} To rank all, give {every}.")


def _training_with_id(target: str) -> tuple[str, Path] | None:
    """Search this folder for a log with that id, since version 0.1.0 stored no logs' ids."""
    if not re.fullmatch("[0-9a-f]{12}", target):
        return None
    from tuiwatch.readers.files import training_with_id

    return training_with_id(Path.cwd(), target)


def label_among_stored(state: State, stored: StoredRuns) -> None:
    """Make each label the same whichever runs are shown, so that it can be given back.

    Trials that are shown without their sweep also learn its metric and direction.
    """
    with ignoring(OSError):  # The folder may have been deleted.
        state.working_folder = os.getcwd()
    namesakes = stored.namesakes(run.name for run in state.runs.values())
    parents = filter(None, (stored.by_id.get(run.parent or "") for run in state.runs.values()))
    unlisted = (run for run in (*namesakes, *parents) if run.run not in state.runs)
    state.label_among([*stored.read(unlisted).runs.values(), *_files_named_like_logs(state)])
    remember_logs(state)


def _files_named_like_logs(state: State) -> Iterable[Run]:
    """Stand-ins for files such as `./train.log`, so that `logs/train.log` gets a longer label."""
    logs = [run for run in state.runs.values() if run.log_path and run.host == state.local_host]
    files, shown_paths = State(state.local_host), {log.log_path for log in logs}
    for log in logs:
        path = os.path.join(state.working_folder, log.name)
        if path not in shown_paths and os.path.lexists(path):
            files.apply([RunStarted(run=path, name=log.name, path=path)])
    return files.runs.values()


def say_reading_problems(state: State) -> None:
    """Print what was skipped while logs were read, for a command that shows only their figures."""
    say_notices(state)
    problems = [
        f"{state.label(run)}: {notice.message}"
        for run in state.runs.values()
        for notice in run.notices.values()
        if notice.cut_short or (run.log_path and notice.level in ("warn", "error"))
    ]
    for problem in problems[:_PROBLEMS_SAID]:
        say(f"tuiwatch: {problem}")
    if rest := problems[_PROBLEMS_SAID:]:
        say(f"tuiwatch: `tuiwatch status TARGET...` shows {plural(len(rest), 'more notice')}.")


def say_notices(state: State) -> None:
    """Print the notices that belong to no run, such as that of a file that was skipped."""
    for notice in state.notices.values():
        if notice.level != "debug":
            say(f"tuiwatch: {notice.message}")
