"""Finds the launches that the counters alone do not show, by the job's opening.

That the opening comes again proves nothing, since a loop may have a banner, and a data loader's
workers may import the script in every epoch. It only settles what is otherwise in doubt.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.kinds import MAX_KINDS
from tuiwatch.readers.console.opening_lines import Opening
from tuiwatch.readers.console.reading import Record
from tuiwatch.readers.console.run_progress import RunProgress
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.state.names import Split

_LINES_FOR_A_BANNER = 8

_Place = tuple[float, int]
"""An epoch and a count."""


@dataclass(slots=True)
class _TrainingLines:
    """Those of one kind."""

    last_place: _Place
    lines_after_opening: int | None = 1
    """None once a line has come without the opening before it."""


class Relaunches:
    def __init__(self, progress: RunProgress, findings: Findings) -> None:
        self.count = 0
        """Of the attempts that were begun here."""
        self._progress, self._findings = progress, findings
        self._opening = Opening(progress)
        self._kinds: dict[Hashable, _TrainingLines] = {}
        self._baseline_kinds: set[Hashable] = set()
        """Those that had values before the run's first step."""
        self._baseline: Record | None = None
        """The first such line since the opening came again."""
        self._known_baselines = findings.all_of(Topic.IS_A_BASELINE)

    @property
    def has_opened_again(self) -> bool:
        """Whether the job's opening has been printed since the last line of training."""
        return bool(self._opening.again) and self._opening.has_come_again

    def is_of_the_untrained_model(self, result: Record, split: Split | None) -> bool:
        """For a line of epoch 0. Before a launch's first step, that is none of the run's epochs."""
        progress = self._progress
        is_a_result = split in EVALUATION or self._findings.get(Topic.BEGINS_AT_EPOCH_ONE)
        if result.count is not None or not is_a_result:
            return False
        if progress.has_trained and result.kind not in self._baseline_kinds:
            return False
        if progress.lead is None:
            return bool(self._findings.get(Topic.HAS_STEPS))
        return self.has_opened_again and self._opening.tick == progress.tick

    def note_wording(self, wording: int) -> None:
        self._settle_baseline()
        if self._opening.add(wording, follows_values=self._baseline is not None):
            self._baseline = None  # That launch only evaluated.

    def begins_with_training(self, line: Record) -> bool:
        """Add a line with values. Begins an attempt if it is a new launch's first of training."""
        if self._baseline:
            self._settle_baseline()
        earlier = self._kinds.get(line.kind) if self._opening.again else None
        if earlier is None or not self._starts_over(line, earlier):
            return False
        self._begin_attempt(line)
        return True

    def begins_with_baseline(self, line: Record) -> bool:
        """Add a line that counts no training. It begins an attempt if known for a new launch's."""
        progress, opening = self._progress, self._opening
        if line.line in self._known_baselines:
            self._begin_attempt(line)
            return True
        if progress.tick == 0 and len(self._baseline_kinds) < MAX_KINDS:
            self._baseline_kinds.add(line.kind)
        elif line.kind in self._baseline_kinds and opening.tick == progress.tick:
            self._baseline = self._baseline or (line if opening.has_come_again else None)
        return False

    def note_training_line(self, line: Record) -> None:
        place, opening = self._place_of(line), self._opening
        if (kind := self._kinds.get(line.kind)) is None:
            if len(self._kinds) < MAX_KINDS:
                self._kinds[line.kind] = _TrainingLines(place)
        elif opening.again and opening.has_come_again:
            self._look_for_banner(line, kind, goes_on=place > kind.last_place)
            kind.last_place = place
        else:
            if place == kind.last_place:
                self._findings.add(Topic.STANDS_STILL, line.kind, is_news=self.count > 0)
            if kind.lines_after_opening:
                was_banner = bool(self._findings.get(Topic.FOLLOWS_A_BANNER, line.kind))
                self._findings.add(Topic.FOLLOWS_A_BANNER, line.kind, False, is_news=was_banner)
            kind.last_place, kind.lines_after_opening = place, None
        opening.again.clear()

    def _look_for_banner(self, line: Record, kind: _TrainingLines, *, goes_on: bool) -> None:
        if kind.lines_after_opening:
            kind.lines_after_opening += 1
            is_open = self._findings.get(Topic.FOLLOWS_A_BANNER, line.kind) is None
            if is_open and (goes_on or kind.lines_after_opening > _LINES_FOR_A_BANNER):
                self._findings.add(Topic.FOLLOWS_A_BANNER, line.kind, is_news=self.count > 0)

    def _starts_over(self, line: Record, earlier: _TrainingLines) -> bool:
        progress, opening = self._progress, self._opening
        if progress.bar or not opening.has_come_again or opening.attempt != progress.restarts:
            return False
        habits = Topic.STANDS_STILL, Topic.FOLLOWS_A_BANNER
        if any(self._findings.get(habit, line.kind) for habit in habits):
            return False
        if line.epoch is not None:
            return self._place_of(line) <= earlier.last_place
        # Batches that start again may only begin an epoch that is not printed.
        has_counter = line.count is not None or progress.passes.may_repeat_epoch
        return has_counter and self._place_of(line) == earlier.last_place

    def _begin_attempt(self, line: Record) -> None:
        self.count += 1
        self._progress.relaunch(line)

    def _place_of(self, line: Record) -> _Place:
        epoch = self._progress.epochs.number if line.epoch is None else line.epoch
        return epoch or 0, line.count or 0

    def _settle_baseline(self) -> None:
        """The values are a new launch's if the run's next move is to start again."""
        progress, opening = self._progress, self._opening
        if self._baseline is None or progress.tick == opening.tick:
            return
        has_restarted_once = progress.restarts == opening.attempt + 1
        if has_restarted_once and progress.tick_before_restart == opening.tick:
            self._findings.add(Topic.IS_A_BASELINE, self._baseline.line)
        self._baseline = None
