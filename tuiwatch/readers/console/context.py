"""What the kinds of line in an output have shown so far. Each is judged in its light."""

import itertools
import re

from tuiwatch.readers.console.layout import Layout
from tuiwatch.readers.console.reading import Curve, Reading
from tuiwatch.readers.console.vocabulary import EVALUATION
from tuiwatch.readers.limits import MAX_SERIES
from tuiwatch.state.counters import FRACTION_RANK
from tuiwatch.state.names import describe, is_measure

_MOST_WITNESSES = 100
_FIRST_WORD = re.compile(r"[a-z]+")


class Context:
    def __init__(self) -> None:
        self.is_final = False
        """Whether the output has ended."""
        self.names: dict[str, str] = {}
        """The names of the curves, each with the signature of the first kind that had it."""
        self.epoch_names: set[str] = set()
        """The unknown words that have proved to count epochs."""
        self._training: set[str] = set()
        self._with_known_words: set[str] = set()
        self._with_training_loss: set[str] = set()
        self._counting: set[str] = set()
        self._bars: set[str] = set()
        self._with_counters: set[str] = set()
        self._naming_steps: set[str] = set()

    @property
    def trains(self) -> bool:
        """Whether some kind has curves on evidence of its own, and not for the company it keeps."""
        return bool(self._training)

    @property
    def has_known_words(self) -> bool:
        return bool(self._with_known_words)

    @property
    def has_training_loss(self) -> bool:
        return bool(self._with_training_loss)

    @property
    def counts(self) -> bool:
        """Whether a line without values counts steps or epochs."""
        return bool(self._counting)

    @property
    def has_counters(self) -> bool:
        """Whether any line counts steps or epochs, and not just folds or runs."""
        return bool(self._with_counters)

    @property
    def names_its_steps(self) -> bool:
        """Whether a line counts steps with a known word."""
        return bool(self._naming_steps)

    @property
    def has_bar(self) -> bool:
        """Whether a bar may count the steps."""
        return bool(self._bars)

    def is_a_piece_of_a_name(self, name: str) -> bool:
        """Whether it is the end of a curve's name, cut in a word, as when a line is overwritten."""
        first = _FIRST_WORD.match(name)
        if first is None or name in self.names or is_measure(first[0]):
            return False
        if describe(first[0]).kind != "other":
            return False
        recent = itertools.islice(self.names, _MOST_WITNESSES)
        return any(each.endswith(name) and each[-len(name) - 1].islower() for each in recent)

    def learn(self, layout: Layout, reading: Reading) -> bool:
        """Take note of a verdict. Returns whether it may change the others."""
        before = self._facts
        epoch = reading.epoch if reading.curves else None
        if epoch and epoch.name and epoch.rank is None and len(self.epoch_names) < _MOST_WITNESSES:
            self.epoch_names.add(epoch.name)
        has_measure = layout.has_measure
        has_counter = bool(reading.step or reading.epoch)
        is_other_work = reading.is_remark or (reading.bar and reading.bar.purpose == "other")
        bookkeeping = {c.slot for c in layout.columns if c.is_time_or_size}
        is_telling = any(curve.slot not in bookkeeping for curve in reading.curves)
        run, step = layout.run_number, reading.step
        counts_runs = run is not None and step is not None and step.slot == run.slot
        is_a_folds_result = run is not None and (counts_runs or not has_counter)
        has_loss = any(map(_is_training_loss, reading.curves))
        for witnesses, is_one in (
            (self._with_counters, has_counter and not (counts_runs or is_other_work)),
            (self._naming_steps, step and (step.rank or 0) > FRACTION_RANK and not is_other_work),
            (self._training, is_telling and (has_measure or has_counter)),
            (self._with_known_words, reading.curves and has_measure),
            (self._with_training_loss, has_loss and not is_a_folds_result),
            (self._counting, has_counter and not reading.curves and not is_other_work),
            (self._bars, reading.bar and reading.bar.purpose in (None, "training")),
        ):
            if not is_one:
                witnesses.discard(layout.signature)
            elif len(witnesses) < _MOST_WITNESSES:
                witnesses.add(layout.signature)
        is_in_a_history = layout.is_an_entry and has_counter
        for curve in reading.curves if len(self.names) < MAX_SERIES and not is_in_a_history else ():
            self.names.setdefault(curve.name, layout.signature)
        return before != self._facts

    @property
    def _facts(self) -> tuple[int, ...]:
        words = self.has_known_words, self.has_training_loss
        counters = self.counts, self.has_counters, self.names_its_steps, self.has_bar
        return self.trains, *words, *counters, len(self.epoch_names)


def _is_training_loss(curve: Curve) -> bool:
    named = describe(curve.name)
    is_training = named.split == "training" and curve.split not in EVALUATION
    return is_training and named.kind in ("loss", "named_loss")
