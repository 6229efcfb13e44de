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
from tuiwatch.state.names import TRAINING_WORD, Split, describe, is_learning_rate

_MOST_TURNS = 16
_CADENCES = {"epoch": "epoch", "summary": "epoch", "batch": "batch", "step": "step"}
_PREFIXES = {"validation": "val", "test": "test", "training": "train"}


class Voice(NamedTuple):
    """What tells apart the places that print one name."""

    split: Split
    cadence: str
    """What its line counts: `step`, `epoch`, `bar`, an evaluation's `batch`, or nothing."""
    label: str
    turn: int
    """Which of several values with this name it is, in its line or in its pile."""
    unit: str


@dataclass(slots=True, eq=False)
class Outlet:
    """The series of one kind of line, in one split and group."""

    key: Hashable
    reading: object
    """The identity of the kind's reading."""
    names: list[str]
    evaluation_names: list[str]
    rivals: list[tuple["Outlet", str, Voice, Voice]] = field(default_factory=list)
    """Other outlets with a share in one of the series, the voice to leave, and the one to stay."""
    tick: int | None = None
    first_attempt: int = 0
    first_total: int | None = None
    """What its first line counted up to."""


class Naming:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._outlets: dict[Hashable, Outlet] = {}
        self._owners: dict[str, list[tuple[Voice, Outlet]]] = {}
        self._has_training = False

    def outlet(self, record: Record, split: Split | None, cadence: str, turn: int = 0) -> Outlet:
        """`split` is that of the heading or the bar that the record stands under."""
        reading = record.reading
        key: Hashable = reading.identity, split, cadence, turn
        if reading.name_slots:
            key = key, *(record.numbers[slot] for slot in reading.name_slots)
        if (outlet := self._outlets.get(key)) is None:
            if len(self._outlets) > MAX_SERIES:
                self._outlets, self._owners = {}, {}
            outlet = self._outlets[key] = self._new_outlet(key, record, split, cadence, turn)
        return outlet

    def series_of(self, reading: object, index: int) -> list[str]:
        """The series that a reading's curve of this index has fed."""
        outlets = (outlet for owners in self._owners.values() for _, outlet in owners)
        used = (o for o in outlets if o.reading == reading and o.tick is not None)
        return list(dict.fromkeys(outlet.names[index] for outlet in used))

    def note_point(self, outlet: Outlet, tick: int, attempt: int, total: int | None) -> None:
        """Two voices are not one curve if they speak at the same step, or each in its own phase."""
        if outlet.tick is None:
            outlet.first_attempt, outlet.first_total = attempt, total
        outlet.tick = tick
        for rival, name, leaver, stayer in outlet.rivals:
            are_siblings = _are_siblings(leaver, stayer)
            is_later = rival.tick is not None and rival.first_attempt < outlet.first_attempt
            are_phases = (is_later and are_siblings) or _count_apart(outlet, rival, leaver, stayer)
            if are_phases and not are_siblings and not _words_beyond(leaver, stayer.label.split()):
                leaver, stayer = stayer, leaver  # The one without words of its own keeps the name.
            if (are_phases or rival.tick == tick) and not self._findings.get(
                Topic.APART, (name, leaver)
            ):
                self._part(name, leaver, stayer, by_their_words=are_siblings or are_phases)

    def _part(self, name: str, leaver: Voice, stayer: Voice, *, by_their_words: bool) -> None:
        self._findings.add(Topic.APART, (name, leaver))
        if by_their_words and self._findings.get(Topic.COMMON_WORDS, name) is None:
            common = set(leaver.label.split()) & set(stayer.label.split())
            self._findings.add(Topic.COMMON_WORDS, name, frozenset(common))
        self._outlets = {}
        self._owners[name] = [each for each in self._owners[name] if each[0] != leaver]

    def _new_outlet(
        self, key: Hashable, record: Record, heading: Split | None, cadence: str, turn: int
    ) -> Outlet:
        outlet = Outlet(key, record.reading.identity, [], [])
        splits = [_split_of(curve, heading) for curve in record.reading.curves]
        self._has_training |= "training" in splits
        seen, taken = Counter[tuple[str, Split]](), set[str]()
        for curve, split in zip(record.reading.curves, splits, strict=True):
            printed = SLOTS.sub(lambda slot: record.numbers[slot_of(slot[0])], curve.name)
            voice = Voice(split, cadence, "" if cadence == "bar" else curve.label, turn, curve.unit)
            voice = voice._replace(turn=turn + _MOST_TURNS * seen[printed, split])
            seen[printed, split] += 1
            name = self._claim(printed, voice, taken)
            taken.add(name)
            self._share(name, voice, outlet)
            outlet.names.append(name)
            if split != "training" and describe(name).split == "training":
                outlet.evaluation_names.append(name)
        return outlet

    def _claim(self, printed: str, voice: Voice, taken: set[str]) -> str:
        if voice.split == "training":
            owners = self._owners.get(printed)
            if owners and owners[0][0].split != "training":
                self._findings.add(Topic.ALSO_IN_TRAINING, printed)
        choices = (name for name in self._choices(printed, voice) if name not in taken)
        return next(name for name in choices if self._is_free(name, voice))

    def _choices(self, printed: str, voice: Voice) -> Iterator[str]:
        """The names that a voice may take, the plainest first."""
        prefix = ""
        if voice.split != "training" and describe(printed).split == "training":
            # Before training has printed anything, any name may turn out to be one of its own.
            if self._has_training and not self._findings.get(Topic.ALSO_IN_TRAINING, printed):
                is_taken = (
                    self._has_other_split(printed, voice) or f"eval/{printed}" in self._owners
                )
                prefix = "eval/" if is_taken else ""
            else:
                prefix = "eval/"
        if self._has_other_split(prefix + printed, voice):
            prefix = f"{_PREFIXES[voice.split]}/"
        common = self._findings.get(Topic.COMMON_WORDS, prefix + printed)
        if isinstance(common, frozenset) and (own := _words_beyond(voice, common)):
            yield f"{prefix}{own}/{printed}"
        yield prefix + printed
        owners = self._owners.get(prefix + printed)
        first = owners[0][0] if owners else voice._replace(cadence="")
        own_words = _words_beyond(voice, first.label.split())
        if voice.unit != first.unit and voice.unit:
            yield f"{prefix}{printed} ({voice.unit})"
        if voice.cadence != first.cadence and not voice.turn and voice.cadence in _CADENCES:
            yield f"{prefix}{_CADENCES[voice.cadence]}/{printed}"
        if own_words and not voice.turn:
            yield f"{prefix}{own_words}/{printed}"
        first_number = max(voice.turn // _MOST_TURNS + 1, 2)
        yield from (f"{prefix}{printed} ({number})" for number in itertools.count(first_number))

    def _has_other_split(self, name: str, voice: Voice) -> bool:
        return any(owner.split != voice.split for owner, _ in self._owners.get(name, ()))

    def _is_free(self, name: str, voice: Voice) -> bool:
        if self._findings.get(Topic.APART, (name, voice)):
            return False
        return not any(
            owner.split != voice.split
            or (owner.turn, owner.unit) != (voice.turn, voice.unit)
            or (
                {owner.cadence, voice.cadence} == {"step", "summary"} and owner.label != voice.label
            )
            or {owner.cadence, voice.cadence} in ({"step", "epoch"}, {"bar", "epoch"})
            for owner, _ in self._owners.get(name, ())
        )

    def _share(self, name: str, voice: Voice, outlet: Outlet) -> None:
        owners = self._owners.setdefault(name, [])
        for owner, other in owners[:8]:
            is_variant = {owner.cadence, voice.cadence} <= {"step", "summary"}
            if (owner._replace(cadence=voice.cadence) if is_variant else owner) != voice:
                # An evaluation's result has more right to the name than its batches.
                voices = (
                    (owner, voice) if owner.cadence == "batch" != voice.cadence else (voice, owner)
                )
                outlet.rivals.append((other, name, *voices))
                other.rivals[8:] = []
                other.rivals.append((outlet, name, *voices))
        if len(owners) < 64:
            owners.append((voice, outlet))


def _words_beyond(voice: Voice, others: Container[str]) -> str:
    return " ".join(word for word in voice.label.split() if word not in others)


def _are_siblings(a: Voice, b: Voice) -> bool:
    """Whether they differ as `news | acc` and `chat | acc` do, so that neither is the plain one."""
    return (
        a.cadence == b.cadence
        and a.label != b.label
        and len(a.label.split()) == len(b.label.split())
    )


def _count_apart(a: Outlet, b: Outlet, one: Voice, other: Voice) -> bool:
    """Whether they have other words and count to other totals, as two phases of training do."""
    has_other_total = a.first_total != b.first_total and None not in (a.first_total, b.first_total)
    return has_other_total and one.label != other.label and one.cadence == other.cadence


def _split_of(curve: Curve, heading: Split | None) -> Split:
    if (own := describe(curve.name).split) != "training":
        return own
    if TRAINING_WORD.search(curve.name) or is_learning_rate(curve.name):
        return "training"
    return curve.split or heading or "training"
