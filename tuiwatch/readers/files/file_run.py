"""One run that is read from files, and what the viewer is told about it."""

import math
import time
from collections.abc import Callable

from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, Loading, Notice, RunStarted
from tuiwatch.core.events.blocks import has_points
from tuiwatch.core.faults import report
from tuiwatch.core.text import encodable
from tuiwatch.readers.files.combined import CombinedReader
from tuiwatch.readers.files.log_format import Problem, TextOptions
from tuiwatch.readers.files.search import FoundLog, is_written_anew
from tuiwatch.readers.files.skipped import GIVE_UP_BYTES
from tuiwatch.readers.files.trainings import Training

_MAX_HELD = 1000


class FileRun:
    """Unless the user named its file, the run's events are held back until its first metric."""

    def __init__(
        self, run: str, name: str, training: Training, key: str, options: TextOptions
    ) -> None:
        """`key` is the run's within its log."""
        self.training = training
        self.reader = CombinedReader(run, options)
        self.shown = False
        self.changed_at = -math.inf
        """When it last had news, by the monotonic clock. Its first reading does not count."""
        self._has_caught_up = False
        self._run, self._key = run, key
        path = encodable(str(training.path))
        self._held: list[Event] = [RunStarted(run=run, time=None, name=encodable(name), path=path)]
        self._loading = self._reader_failed = False
        self._reported: set[Problem] = set()
        self.update(training)

    @property
    def found(self) -> FoundLog:
        return self.training.main

    def update(self, training: Training) -> None:
        """Take note of the training's logs and files, as a later search found them."""
        self.training = training
        self.reader.set_parts([(part, self._key) for part in training.parts], training.configs)

    def goes_on_as(self, training: Training) -> bool:
        """False if its logs are grouped otherwise now, or were deleted and written anew."""
        known = self.training
        parts = {(part.found.log.path, part.renaming): part.found for part in training.parts}
        for part in known.parts:
            found = parts.get((part.found.log.path, part.renaming))
            if found is None or is_written_anew(found, part.found.log.files):
                return False
        return (training.main.name, training.path) == (known.main.name, known.path)

    @property
    def is_data_set(self) -> bool:
        """Whether so much was read without a metric that the file is taken for a data set."""
        may_be_data = not self.shown and self.found.may_be_data and len(self.training.parts) == 1
        return may_be_data and self.reader.progress[0] > GIVE_UP_BYTES

    @property
    def is_damaged(self) -> bool:
        """Whether records of a sure log were skipped, and no metric was left to show."""
        keys = (event.key or "" for event in self._held if type(event) is Notice)
        return not self.found.may_be_data and any(key.startswith("skipped ") for key in keys)

    @property
    def given_up(self) -> bool:
        return self._reader_failed or self.is_data_set

    @property
    def is_loading(self) -> bool:
        return self._loading and not self.given_up

    def poll(self, *, strict: bool) -> list[Event]:
        """With `strict`, a problem with a file that the user named raises TuiwatchError."""
        events = self._read(self.reader.poll, strict=strict)
        if not self._has_caught_up:
            self._has_caught_up = self.reader.caught_up
        elif events:
            self.changed_at = time.monotonic()
        return events

    def close(self) -> list[Event]:
        events = self._read(list if self.given_up else self.reader.close, strict=True)
        if self.found.asked_for and not self.reader.progress[0]:
            is_file = self.found.log.path in self.found.log.files
            message = f"{self.found.name} is empty." if is_file else "It logged no metrics."
            events.append(Notice(run=self._run, time=None, message=message))
        return events

    def show_without_metric(self) -> list[Event]:
        """The events that were held back, unless the file turned out to be no log."""
        if self.shown or self.given_up or self.reader.problems:
            return []
        events, self._held, self.shown = self._held, [], True
        return events

    def _read(self, read: Callable[[], list[Event]], *, strict: bool) -> list[Event]:
        try:
            events = read()
        except Exception as error:  # A bug in reading one log must not hide the others.
            self._reader_failed = True
            reason = f"could not be read to its end ({report(error)})"
            message = encodable(f"{self.found.log.path} {reason}.")
            return [Notice(key=f"reader {self._run}", message=message, cut_short=True)]
        return self._to_publish(events, strict=strict)

    def _to_publish(self, events: list[Event], *, strict: bool) -> list[Event]:
        events += self._problem_notices(strict=strict)
        if not self.shown:
            self.shown = self.found.asked_for or has_points(events)
            if not self.shown:
                self._held[1:] = (self._held[1:] + events)[-_MAX_HELD:]
                return []
            events, self._held = self._held + events, []
        was_loading, self._loading = self._loading, not self.reader.caught_up
        if was_loading or self._loading:
            read, total = self.reader.progress
            total = max(total, read + 1) if self._loading else read
            events.append(Loading(run=self._run, time=None, read_bytes=read, total_bytes=total))
        return events

    def _problem_notices(self, *, strict: bool) -> list[Event]:
        notices: list[Event] = []
        for problem in (self.reader.problems | self.reader.side_problems).values():
            message, cut_short = encodable(problem.message), problem.is_io_error
            is_vital = problem.path in self.reader.problems
            if strict and self.found.asked_for and is_vital:
                raise TuiwatchError(message)
            if problem not in self._reported:
                self._reported.add(problem)
                key = "unreadable" if is_vital else encodable(f"unreadable {problem.path.name}")
                notices.append(Notice(run=self._run, key=key, message=message, cut_short=cut_short))
        return notices
