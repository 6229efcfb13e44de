"""Log files and folders as a viewer's source."""

import dataclasses
import functools
import hashlib
import os
import stat
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import Notice, RunRemoved
from tuiwatch.core.growing import read_growing
from tuiwatch.core.source import Source
from tuiwatch.core.text import encodable
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.readers.files.file_run import FileRun
from tuiwatch.readers.files.log_format import ONLY_RUN, Problem, TextOptions
from tuiwatch.readers.files.parser import NotItsFormatError, UnreadableError
from tuiwatch.readers.files.registry import FORMATS
from tuiwatch.readers.files.search import FoundLog, search
from tuiwatch.readers.files.skipped import NO_METRIC, SearchNotices
from tuiwatch.readers.files.trainings import Training, trainings_among

POLL_S = 0.5
SEARCH_S = 2.0
RECENT_S = 120.0
QUIET_POLLS = 200
"""How many of the logs that have not changed within `RECENT_S` are looked at in one poll."""

_LOADING_POLL_S = 0.05
_DAMAGED = "is damaged, and no point of it can be read"
_CONSOLE_SUFFIXES = ".log", ".out", ".txt"


def run_id_of(path: Path, key: str = ONLY_RUN) -> str:
    """The id of the run with this key in the log at `path`."""
    suffix = b"" if key == ONLY_RUN else b"\0" + key.encode(errors="surrogatepass")
    return hashlib.sha256(bytes(path.resolve()) + suffix).hexdigest()[:12]


class FileSource(Source):
    def __init__(
        self,
        paths: Sequence[Path],
        options: TextOptions | None = None,
        single_runs: Mapping[str, Path] | None = None,
    ) -> None:
        """Raises UsageError for a path or a pattern that cannot be used.

        `single_runs` has the paths of runs, by id, that are wanted without the others there.
        """
        self._options = options or TextOptions()
        if self._options.patterns:
            from tuiwatch.readers.console import check_patterns

            check_patterns(self._options.patterns)
        self._whole_roots = [_checked(path) for path in paths]
        self._single_runs = single_runs or {}
        self._roots = [*self._whole_roots, *map(_checked, self._single_runs.values())]
        self._runs: dict[str, FileRun] = {}
        self._root_of_run: dict[str, Path] = {}
        self._unlisted: list[Problem] = []
        """The logs whose runs the last search could not list."""
        self._notices = SearchNotices()
        self._turn = 0

    def owns(self, run: str) -> bool:
        return run in self._runs

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        logs = [part.found for part in self._runs[run].training.parts]
        for found in logs:
            if pieces := found.format.console_output(found.log):
                return _recorded_output(self._runs[run], pieces, found.log.path, tail_bytes)
        texts = [found.log.files[0] for found in logs if found.format.is_text]
        if not texts:
            return super().output(run, follow=follow, tail_bytes=tail_bytes)
        printed = min(texts, key=lambda path: path.suffix not in _CONSOLE_SUFFIXES)
        return read_growing(printed, lambda: follow, tail_bytes)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        next_search = await self._search(bus, strict=True)
        await self._read(bus, self._runs.values(), strict=True)
        if not follow:
            for run in self._runs.values():
                await bus.send(run.close())
        self._report_skipped(bus)
        self._report_empty_roots(bus, follow)
        if self._options.keeps_logs_without_metrics and not follow:
            for run in self._runs.values():
                await bus.send(run.show_without_metric())
        self.caught_up = True
        while follow:
            await anyio.sleep(POLL_S)
            if anyio.current_time() > next_search:
                self._report_skipped(bus)
                next_search = await self._search(bus, strict=False)
                unread = (run for run in self._runs.values() if not run.reader.caught_up)
                await self._read(bus, unread, strict=False)
            await self._read(bus, self._due_runs(), strict=False)

    async def _search(self, bus: Bus, *, strict: bool) -> float:
        """Returns when to search again: seldom, if the folders are large."""
        begun, self._unlisted = anyio.current_time(), []
        for root in self._roots:
            trainings, cut_short = await in_daemon_thread(functools.partial(_find_runs, root))
            for training, runs in trainings:
                if not isinstance(runs, Problem):
                    self._add_runs(bus, root, training, runs)
                elif strict and training.main.asked_for:
                    raise TuiwatchError(encodable(runs.message))
                else:
                    self._unlisted.append(runs)
            if cut_short:
                self._notices.too_many_entries(bus, str(root))
        return anyio.current_time() + max(SEARCH_S, 200 * (anyio.current_time() - begun))

    def _add_runs(
        self, bus: Bus, root: Path, training: Training, names_by_key: Mapping[str, str]
    ) -> None:
        main = training.main
        for key, name in names_by_key.items():
            run = run_id_of(main.log.path, key)
            if run in self._single_runs:
                main = dataclasses.replace(main, asked_for=True)
                training = dataclasses.replace(training, main=main)
            elif root not in self._whole_roots:
                continue
            known = self._runs.get(run)
            if known and self._root_of_run[run] != root:
                continue  # Two of the paths lead to it.
            if known and known.goes_on_as(training):
                known.update(training)
                continue
            self._remove(bus, run)
            full_name = f"{main.name}/{name}" if name else main.name
            self._root_of_run[run] = root
            self._runs[run] = FileRun(run, full_name, training, key, self._options)
        for path in training.former_runs:
            if path != main.log.path and self._root_of_run.get(former := run_id_of(path)) == root:
                self._remove(bus, former)

    def _remove(self, bus: Bus, run: str) -> None:
        if (known := self._runs.pop(run, None)) and known.shown:
            bus.publish(RunRemoved(run=run))

    def _due_runs(self) -> list[FileRun]:
        """Those that have changed lately, and the next few of the others, in turns."""
        quiet_since = time.monotonic() - RECENT_S
        quiet = [run for run in self._runs.values() if run.changed_at < quiet_since]
        self._turn = self._turn + QUIET_POLLS if self._turn + QUIET_POLLS < len(quiet) else 0
        recent = (run for run in self._runs.values() if run.changed_at >= quiet_since)
        return [*recent, *quiet[self._turn : self._turn + QUIET_POLLS]]

    async def _read(self, bus: Bus, runs: Iterable[FileRun], *, strict: bool) -> None:
        behind = [run for run in runs if not run.given_up]
        while behind:  # In turns, so that one large file does not keep the others waiting.
            for run in behind:
                if (events := run.poll(strict=strict)) or not run.reader.caught_up:
                    await bus.send(events)
            behind = [run for run in behind if not (run.reader.caught_up or run.given_up)]

    def _report_skipped(self, bus: Bus) -> None:
        for root in self._roots:
            hidden = [
                run
                for run in self._runs.values()
                if not run.shown and run.found.log.path.is_relative_to(root)
            ]
            problems = [problem for run in hidden for problem in run.reader.problems.values()]
            problems += [problem for problem in self._unlisted if root in problem.path.parents]
            not_logs = {run.found.name: NO_METRIC for run in hidden if run.is_data_set}
            not_logs |= {run.found.name: _DAMAGED for run in hidden if run.is_damaged}
            unread: dict[str, str] = {}
            for problem in problems:
                name = str(problem.path.relative_to(root))
                if problem.is_io_error:
                    unread[name] = f"cannot be read ({problem.reason})"
                else:
                    not_logs[name] = problem.reason
            self._notices.skipped(bus, str(root), not_logs, are_logs=False)
            self._notices.skipped(bus, str(root), unread, are_logs=True)

    def _report_empty_roots(self, bus: Bus, follow: bool) -> None:
        shown = [run.found.log.path for run in self._runs.values() if run.shown]
        for root in self._roots:
            if not any(path.is_relative_to(root) for path in shown):
                message = encodable(f"There is no training log in {root}.")
                hint = f"It looks for {', '.join(each.description for each in FORMATS)}."
                if not follow:
                    raise TuiwatchError(message, hint=" ".join([hint, *self._notices.messages()]))
                bus.publish(Notice(key=f"empty {root}", message=f"{message} {hint}"))


def training_with_id(root: Path, run: str) -> tuple[str, Path] | None:
    """The id and the path of the training under `root` that has a log with this id. Blocks."""
    for training in trainings_among(search(root).logs):
        if any(run_id_of(path) == run for path in (training.main.log.path, *training.former_runs)):
            return run_id_of(training.main.log.path), training.path
    return None


def _find_runs(root: Path) -> tuple[list[tuple[Training, Mapping[str, str] | Problem]], bool]:
    """Each training under `root` with its runs, and whether the search was cut short. Blocks."""
    result = search(root)
    trainings = trainings_among(result.logs)
    return [(training, _runs_in(training.main)) for training in trainings], result.cut_short


def _runs_in(found: FoundLog) -> Mapping[str, str] | Problem:
    try:
        return found.format.runs_in(found.log)
    except (OSError, UnreadableError) as error:
        is_anothers = isinstance(error, NotItsFormatError) and not found.asked_for
        return {} if is_anothers else Problem.of(found.log.path, error)


async def _recorded_output(
    run: FileRun, pieces: Iterator[bytes], path: Path, tail_bytes: int | None
) -> AsyncIterator[bytes]:
    """What is there now. It is not followed, since it comes in bursts long after it was printed."""
    try:
        if tail_bytes is not None:
            while run.is_loading:  # A second pass over the file would hold up the curves.
                await anyio.sleep(_LOADING_POLL_S)
            yield await in_daemon_thread(
                lambda: functools.reduce(lambda end, new: (end + new)[-tail_bytes:], pieces, b"")
            )
        while (piece := await in_daemon_thread(lambda: next(pieces, None))) is not None:
            yield piece
    except (OSError, UnreadableError) as error:
        raise TuiwatchError(encodable(Problem.of(path, error).message)) from None


def _checked(path: Path) -> Path:
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):
            os.scandir(path).close()
        elif not stat.S_ISREG(mode):
            raise UsageError(f"{path} is not a file or a folder.", hint="Save its output first.")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    return Path(os.path.abspath(path))
