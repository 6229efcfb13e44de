"""Gives each value its series. A name alone does not say which: two lines may both say `loss`."""

import itertools
from collections import Counter
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tuiwatch.readers.console.findings import Findings, Topic
from tuiwatch.readers.console.reading import Curve, Record
from tuiwatch.readers.console.skeleton import SLOTS, slot_of
from tuiwatch.readers.limits import MAX_SERIES
from tuiwatch.state.names import TRAINING_WORD, Split, describe, is_learning_rate, quantity

_MOST_TURNS = 16
_MOST_BATCH_MEASURES = 16
_CADENCES = {"epoch": "epoch", "summary": "epoch", "batch": "batch", "step": "step"}
_NEVER_ONE_CURVE = (
    *({"epoch", other} for other in ("step", "bar")),
    *({"inner", other} for other in ("step", "summary", "epoch")),
)
_RIGHTS = {"batch": -2, "average": -1}
"""An evaluation's batches, and their average, have less right to a name than its printed result."""
_PREFIXES = {"validation": "val", "test": "test", "training": "train"}


class PrintSite(NamedTuple):
    """What tells apart the places that print one name."""

    split: Split
    cadence: str
    """What it counts: `step`, `epoch`, `bar`, `inner`, a `batch`, their `average`, or nothing."""
    label: str
    turn: int
    """Which of several values with this name it is, in its line or in its pile."""
    unit: str


@dataclass(slots=True, eq=False)
class LineSeries:
    """The series of one kind of line, in one split and group."""

    key: Hashable
    reading: object
    """The identity of the kind's reading."""
    names: list[str]
    evaluation_names: dict[str, Split]
    rivals: list[tuple["LineSeries", str, PrintSite, PrintSite]] = field(default_factory=list)
    """Other lines with a share in one of the series, the site to rename, and the one to keep."""
    tick: int | None = None
    epoch: tuple[int, int | float] | None = None
    """The attempt and the epoch of its last line, if that has an epoch and no step."""
    points: int = 0
    first_attempt: int = 0
    first_total: int | None = None
    """What its first line counted up to."""


class Naming:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._by_key: dict[Hashable, LineSeries] = {}
        self._owners: dict[str, list[tuple[PrintSite, LineSeries]]] = {}
        self._has_training = False
        self._of_batches: set[str] = set()
        """The measures whose `eval/` name has gone to an evaluation's batches."""

    def series_for(
        self, record: Record, split: Split | None, cadence: str, turn: int = 0, title: str = ""
    ) -> LineSeries:
        """`split` is that of the heading or the bar that the record stands under."""
        reading = record.reading
        key: Hashable = reading.identity, split, cadence, turn
        if title:
            key = key, title
        if reading.name_slots:
            key = key, *(record.numbers[slot] for slot in reading.name_slots)
        if (series := self._by_key.get(key)) is None:
            if len(self._by_key) > MAX_SERIES:
                self._by_key, self._owners = {}, {}
            series = self._by_key[key] = self._new_series(key, record, split, cadence, turn, title)
        return series

    def series_of(self, reading: object, index: int) -> list[str]:
        """The series that a reading's curve of this index has fed."""
        owning = (series for owners in self._owners.values() for _, series in owners)
        used = (o for o in owning if o.reading == reading and o.tick is not None)
        return list(dict.fromkeys(series.names[index] for series in used))

    def note_point(self, series: LineSeries, record: Record, tick: int, attempt: int) -> None:
        """Two sites are not one curve if they print at the same step, or each in its own phase."""
        if series.tick is None:
            series.first_attempt, series.first_total = attempt, record.size or record.epochs
        series.tick = tick
        series.points += 1
        if record.count is None and record.epoch is not None:
            series.epoch = attempt, record.epoch
        for rival, name, renamed, kept in series.rivals:
            are_siblings = _are_siblings(renamed, kept)
            is_later = rival.tick is not None and rival.first_attempt < series.first_attempt
            are_phases = (is_later and are_siblings) or _count_apart(series, rival, renamed, kept)
            follows_baseline = rival.points == 1 and _is_a_baseline(kept, renamed)
            has_siblings = self._findings.get(Topic.COMMON_WORDS, name) is not None
            by_words = are_phases or follows_baseline or has_siblings
            if by_words and not are_siblings and not _words_beyond(renamed, kept.label.split()):
                renamed, kept = kept, renamed  # The one without words of its own keeps the name.
            meet = rival.tick == tick or (series.epoch is not None and rival.epoch == series.epoch)
            if (are_phases or meet) and not self._findings.get(Topic.APART, (name, renamed)):
                self._part(name, renamed, kept, by_their_words=are_siblings or by_words)

    def _part(
        self, name: str, renamed: PrintSite, kept: PrintSite, *, by_their_words: bool
    ) -> None:
        self._findings.add(Topic.APART, (name, renamed))
        if by_their_words and self._findings.get(Topic.COMMON_WORDS, name) is None:
            common = set(renamed.label.split()) & set(kept.label.split())
            self._findings.add(Topic.COMMON_WORDS, name, frozenset(common))
        self._by_key = {}
        self._owners[name] = [each for each in self._owners[name] if each[0] != renamed]

    def _new_series(
        self,
        key: Hashable,
        record: Record,
        heading: Split | None,
        cadence: str,
        turn: int,
        title: str,
    ) -> LineSeries:
        series = LineSeries(key, record.reading.identity, [], {})
        splits = [split_of_curve(curve, heading) for curve in record.reading.curves]
        self._has_training |= "training" in splits
        seen, taken = Counter[tuple[str, Split]](), set[str]()
        for curve, split in zip(record.reading.curves, splits, strict=True):
            printed = SLOTS.sub(lambda slot: record.numbers[slot_of(slot[0])], curve.name)
            printed = f"{title}/{printed}" if title else printed
            site = PrintSite(
                split, cadence, "" if cadence == "bar" else curve.label, turn, curve.unit
            )
            site = site._replace(turn=turn + _MOST_TURNS * seen[printed, split])
            seen[printed, split] += 1
            name = self._claim(printed, site, taken)
            taken.add(name)
            if describe(printed).split == "validation" and quantity(printed) in self._of_batches:
                self._findings.add(Topic.HAS_RESULT, quantity(printed))
            self._share(name, site, series)
            series.names.append(name)
            if split != "training" and describe(name).split == "training":
                series.evaluation_names[name] = split
        return series

    def _claim(self, printed: str, site: PrintSite, taken: set[str]) -> str:
        if site.split == "training":
            owners = self._owners.get(printed)
            if owners and owners[0][0].split != "training":
                self._findings.add(Topic.ALSO_IN_TRAINING, printed)
        choices = (name for name in self._choices(printed, site) if name not in taken)
        return next(name for name in choices if self._is_free(name, site))

    def _choices(self, printed: str, site: PrintSite) -> Iterator[str]:
        """The names that a site may take, the plainest first."""
        prefix = ""
        if site.split != "training" and describe(printed).split == "training":
            # Before training has printed anything, any name may turn out to be one of its own.
            if self._has_training and not self._findings.get(Topic.ALSO_IN_TRAINING, printed):
                is_taken = self._has_other_split(printed, site) or f"eval/{printed}" in self._owners
                prefix = "eval/" if is_taken else ""
            else:
                prefix = "eval/"
        first_splits = (owner.split for owner, _ in self._owners.get(printed, ()))
        is_second = prefix and any(split not in ("training", site.split) for split in first_splits)
        if is_second or self._has_other_split(prefix + printed, site):
            prefix = f"{_PREFIXES[site.split]}/"
        if prefix == "eval/" and site.cadence in ("bar", "batch"):
            if self._findings.get(Topic.HAS_RESULT, quantity(printed)):
                yield f"eval/batch/{printed}"
            elif len(self._of_batches) < _MOST_BATCH_MEASURES:
                self._of_batches.add(quantity(printed))
        common = self._findings.get(Topic.COMMON_WORDS, prefix + printed)
        if isinstance(common, frozenset) and (own := _words_beyond(site, common)):
            yield f"{prefix}{own}/{printed}"
        yield prefix + printed
        owners = self._owners.get(prefix + printed)
        first = owners[0][0] if owners else site._replace(cadence="")
        own_words = _words_beyond(site, first.label.split())
        if site.unit != first.unit and site.unit:
            yield f"{prefix}{printed} ({site.unit})"
        if site.cadence != first.cadence and not site.turn and site.cadence in _CADENCES:
            yield f"{prefix}{_CADENCES[site.cadence]}/{printed}"
        if own_words and not site.turn:
            yield f"{prefix}{own_words}/{printed}"
        first_number = max(site.turn // _MOST_TURNS + 1, 2)
        yield from (f"{prefix}{printed} ({number})" for number in itertools.count(first_number))

    def _has_other_split(self, name: str, site: PrintSite) -> bool:
        return any(owner.split != site.split for owner, _ in self._owners.get(name, ()))

    def _is_free(self, name: str, site: PrintSite) -> bool:
        if self._findings.get(Topic.APART, (name, site)):
            return False
        return not any(
            owner.split != site.split
            or (owner.turn, owner.unit) != (site.turn, site.unit)
            or ({owner.cadence, site.cadence} == {"step", "summary"} and owner.label != site.label)
            or {owner.cadence, site.cadence} in _NEVER_ONE_CURVE
            for owner, _ in self._owners.get(name, ())
        )

    def _share(self, name: str, site: PrintSite, series: LineSeries) -> None:
        owners = self._owners.setdefault(name, [])
        for owner, other in owners[:8]:
            is_variant = {owner.cadence, site.cadence} <= {"step", "summary"}
            if (owner._replace(cadence=site.cadence) if is_variant else owner) != site:
                yields = _RIGHTS.get(owner.cadence, 0) < _RIGHTS.get(site.cadence, 0)
                sites = (owner, site) if yields else (site, owner)
                series.rivals.append((other, name, *sites))
                other.rivals[8:] = []
                other.rivals.append((series, name, *sites))
        if len(owners) < 64:
            owners.append((site, series))


def _words_beyond(site: PrintSite, others: Container[str]) -> str:
    return " ".join(word for word in site.label.split() if word not in others)


def _are_siblings(a: PrintSite, b: PrintSite) -> bool:
    """Whether they differ as `news | acc` and `chat | acc` do, so that neither is the plain one."""
    return (
        a.cadence == b.cadence
        and a.label != b.label
        and len(a.label.split()) == len(b.label.split())
    )


def _is_a_baseline(site: PrintSite, counted: PrintSite) -> bool:
    """As `Initial: loss` is before `Epoch 0: loss`: it has words of its own, and no counter."""
    has_own_words = set(site.label.split()) > set(counted.label.split())
    return has_own_words and not site.cadence and bool(counted.cadence)


def _count_apart(a: LineSeries, b: LineSeries, one: PrintSite, other: PrintSite) -> bool:
    """Whether they have other words and count to other totals, as two phases of training do."""
    has_other_total = a.first_total != b.first_total and None not in (a.first_total, b.first_total)
    return has_other_total and one.label != other.label and one.cadence == other.cadence


def split_of_curve(curve: Curve, heading: Split | None) -> Split:
    """What its name says, or else the words before it, or else the heading."""
    if (own := describe(curve.name).split) != "training":
        return own
    if TRAINING_WORD.search(curve.name) or is_learning_rate(curve.name):
        return "training"
    return curve.split or heading or "training"
