"""Groups lines into kinds by their layout, and keeps the history that each kind is judged by."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tuiwatch.readers.behaviour import HISTORY_ROWS, is_time_to_judge
from tuiwatch.readers.console.classification import classify
from tuiwatch.readers.console.context import Context
from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.outer_loop import OuterLoop, loop_counter
from tuiwatch.readers.console.reading import NOTHING, Reading
from tuiwatch.readers.console.recurrence import Recurrence
from tuiwatch.readers.console.roles import Roles
from tuiwatch.readers.console.vocabulary import EVALUATION, Hint

MAX_KINDS = 2000
_MAX_ROWS = HISTORY_ROWS + 64
"""Once the history is full, only rows that hold a surprise are added."""
_MOST_VARIANTS = 100
_LOSSES_AT_A_STEP = 4
_SETTLED_AFTER = 12_000
"""Lines of one kind. The history keeps no more than this of all kinds together."""
_COUNTING_OR_MEASURING = Hint.COUNTER, Hint.MEASURE, Hint.SCORE


class Kind:
    """Lines that have the same words and names around their numbers."""

    def __init__(self, layout: Layout, example: str) -> None:
        self.layout = layout
        self.example = example
        self.is_joined = False
        """Whether the example was put together from several lines."""
        self.reading: Reading = NOTHING
        self.count = 0
        self.rows: list[list[str]] = []
        self.recurrence = Recurrence()
        self.first_line = self.progress_at = self.runs_at = 0
        self.objectives_at = self.counters_at = 0
        self.last_numbers: list[str] = []
        self.seen_at: int | None = None
        self.followers: list[Kind] = []
        """Kinds that proved to be this one with another word before its numbers."""
        is_doubtful = layout.is_code or layout.looks_like_settings
        counts_or_measures = layout.bar is not None or any(
            c.hint in _COUNTING_OR_MEASURING for c in layout.columns
        )
        self.may_be_training = counts_or_measures and not is_doubtful
        self.loop_counter = loop_counter(layout)
        self.has_objective = any(column.is_an_objective for column in layout.columns)
        self.names_a_counter = layout.bar is not None or any(
            column.hint is Hint.COUNTER and column.name for column in layout.columns
        )
        self.shows_progress = self.has_objective or self.names_a_counter


class Line(NamedTuple):
    kind: Kind
    numbers: list[str]
    time: float | None
    rank: int | None = None
    is_first: bool = False
    """Of its kind."""
    words: tuple[str, ...] = ()
    """Those of the title that it stands under, and its own."""
    occasion: str = ""
    """What the messages above it say, since the training last counted."""
    follows_its_like: bool = False
    """Whether the line right above it has the same wording."""


class Kinds:
    def __init__(self, can_read_again: Callable[[], bool]) -> None:
        self.by_signature: dict[str, Kind] = {}
        self._changed: list[Kind] = []
        self._context = Context()
        self._loop = OuterLoop(can_read_again)
        self._training_lines = 0
        """How many lines so far may be of training. A kind's `seen_at` is by this count."""
        self._lines = self._progress_lines = self._run_lines = 0
        self._objective_lines = self._counter_lines = 0
        self._is_under_evaluation = False
        self._families: dict[tuple[str, int | None], list[Kind]] = {}

    def observe(self, layout: Layout, numbers: list[str], text: str, rank: int | None) -> Kind:
        """Add a line to its kind's history, and judge the kind again if it is time."""
        signature = _key(layout, rank)
        kind = self.by_signature.get(signature) or self._kind_for(signature, layout, text, rank)
        kind.count += 1
        self._lines += 1
        if kind.seen_at != self._training_lines and kind.count > 1:
            kind.recurrence.returns += 1
        if kind.may_be_training:
            self._training_lines += 1
        if kind.shows_progress:
            self._progress_lines += 1
            self._objective_lines += kind.has_objective
            self._counter_lines += kind.names_a_counter
        if layout.run_number:
            self._run_lines += 1
        kind.seen_at = self._training_lines
        if layout.is_heading or self._is_under_evaluation:
            self._follow_heading(kind)
        if kind.count <= HISTORY_ROWS:
            self._note_recurrence(kind)
            kind.rows.append(numbers)
            if is_time_to_judge(kind.count):
                self._classify(kind)
        elif len(kind.rows) < _MAX_ROWS and kind.reading.is_surprised_by(
            kind.last_numbers, numbers
        ):
            kind.rows += [kind.last_numbers, numbers]
            self._classify(kind)
        kind.last_numbers = numbers
        counter, loop = kind.loop_counter, self._loop
        if counter and not loop.is_ruled_out and loop.observe(counter, numbers):
            self.classify_all(is_final=False)
        return kind

    def take_changed(self) -> list[Kind]:
        """The kinds whose earlier lines have come to read differently since the last call."""
        changed, self._changed = self._changed, []
        return changed

    def with_curves(self, layout: Layout, rank: int | None) -> Kind | None:
        """The kind of this layout, if its lines so far have given curves."""
        kind = self.by_signature.get(_key(layout, rank))
        return kind if kind and kind.reading.curves else None

    def _follow_heading(self, kind: Kind) -> None:
        """An evaluation's heading covers the lines of measures right below it."""
        layout = kind.layout
        if layout.is_heading and not layout.has_measure:
            heads_results = layout.split in EVALUATION and not layout.heads_settings
            self._is_under_evaluation = heads_results and self._context.trains
        elif not layout.has_measure or layout.bar:
            self._is_under_evaluation = False
        elif self._is_under_evaluation:
            kind.recurrence.headed_as_evaluation += 1

    def _note_recurrence(self, kind: Kind) -> None:
        if kind.count == 1:
            kind.first_line = self._lines
            kind.recurrence.is_from_the_start = self._objective_lines <= 1
        else:
            kind.recurrence.has_seen_progress |= kind.progress_at != self._progress_lines
            kind.recurrence.always_follows_a_run &= kind.runs_at != self._run_lines
            if kind.counters_at != self._counter_lines:
                kind.recurrence.gaps_with_a_counter += 1
            elif 0 < self._objective_lines - kind.objectives_at <= _LOSSES_AT_A_STEP:
                kind.recurrence.gaps_with_a_loss += 1
        kind.objectives_at, kind.counters_at = self._objective_lines, self._counter_lines
        kind.progress_at, kind.runs_at = self._progress_lines, self._run_lines
        kind.recurrence.share = kind.count / (self._lines - kind.first_line + 1)

    def classify_all(self, *, is_final: bool) -> None:
        """Judge every kind by all that is known. With `is_final`, no more evidence will come."""
        self._context.is_final |= is_final
        for kind in list(self.by_signature.values()):
            self._classify(kind)

    def _classify(self, kind: Kind, *, may_spread: bool = True) -> None:
        is_first = (
            kind.count == 1 and kind.seen_at == self._training_lines and not kind.last_numbers
        )
        roles = Roles(kind.layout, kind.rows, kind.recurrence, self._context)
        reading = classify(roles, kind.reading)
        is_inner = kind.reading.is_in_a_loop or self._loop.encloses(kind.loop_counter)
        has_its_own_turns = reading.epoch is not None and (reading.epoch.rank or 0) > 0
        if is_inner and (reading.step or reading.epoch) and not has_its_own_turns:
            reading = replace(reading, is_in_a_loop=True)
        if kind.count > _SETTLED_AFTER and kind.reading.curves and not reading.curves:
            return  # Its points can no longer be taken back, so the curve would only break off.
        if reading != kind.reading:
            kind.reading = reading
            if not is_first:
                self._changed.append(kind)
            for follower in kind.followers:
                follower.reading = reading
        elif reading.watched != kind.reading.watched:
            kind.reading = replace(kind.reading, watched=reading.watched)
        kind.may_be_training |= bool(reading.curves and reading.step)
        kind.shows_progress |= bool(reading.step or reading.epoch)
        if self._context.learn(kind.layout, reading) and may_spread:
            for other in list(self.by_signature.values()):
                if other is not kind and other.count > 1:
                    self._classify(other, may_spread=False)

    def _kind_for(self, signature: str, layout: Layout, example: str, rank: int | None) -> Kind:
        """A word that never comes again, such as a file's name, does not make a kind of its own."""
        if len(self._families) >= MAX_KINDS:
            self._families = {key: f for key, f in self._families.items() if f[0].followers}
        if len(self._families) >= MAX_KINDS or not layout.columns:
            return self._new_kind(signature, layout, example)
        family = self._families.setdefault((layout.family, rank), [])
        if len(family) == _MOST_VARIANTS and all(kind.count == 1 for kind in family):
            leader, *leader.followers = family
            self._changed.append(leader)
            for follower in leader.followers:
                follower.reading = leader.reading
                self.by_signature.pop(_key(follower.layout, rank), None)
        if family and family[0].followers:
            return family[0]
        kind = self._new_kind(signature, layout, example)
        if len(family) < _MOST_VARIANTS:
            family.append(kind)
        return kind

    def _new_kind(self, signature: str, layout: Layout, example: str) -> Kind:
        if len(self.by_signature) >= MAX_KINDS:  # Generated text makes ever new kinds.
            by_worth = sorted(
                self.by_signature.items(),
                key=lambda item: (item[1].count > 1, item[1].reading != NOTHING, item[1].seen_at),
            )
            self.by_signature = dict(by_worth[MAX_KINDS // 2 :])
        kind = self.by_signature[signature] = Kind(layout, example)
        return kind


def _key(layout: Layout, rank: int | None) -> str:
    return layout.signature if rank is None else f"{rank} {layout.signature}"
