"""Reads the logs and config files of one training as one run, with no curve twice."""

import dataclasses
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from tuiwatch.core.events import Event, Metric, Progress, Restarted, Retraction, RunDescribed
from tuiwatch.core.events.blocks import MetricBlock
from tuiwatch.core.events.metrics import Origin
from tuiwatch.readers.files.configs import LIGHTNING_CONFIG, ULTRALYTICS_CONFIG, Configs
from tuiwatch.readers.files.event_folders import HYPERPARAMETERS_PREFIX, Renaming
from tuiwatch.readers.files.log_format import RunReader, TextOptions
from tuiwatch.readers.files.trainings import Part
from tuiwatch.state.names import canonical

T = TypeVar("T")

_ULTRALYTICS_TABLE = "results.csv"


@dataclass(slots=True, eq=False)
class _Member:
    part: Part
    reader: RunReader
    rank: int = 0
    names: dict[tuple[Origin, str], str | None] = field(default_factory=dict)
    """What each of its series is called in the run. None if another member has that curve."""
    is_plain: bool = True
    """Whether all its series so far keep their names, so that its metrics pass as they are."""


class CombinedReader(RunReader):
    def __init__(self, run: str, options: TextOptions, *, since: float | None = None) -> None:
        """`since` leaves out a tracker's earlier points, which a job that resumes did not log."""
        super().__init__()
        self._since = since
        self._run, self._options = run, options
        self._members: dict[tuple[Path, str], _Member] = {}
        self._owners: dict[tuple[Origin, str], tuple[_Member, str]] = {}
        """The member that gives each curve, and its own name for it."""
        self._configs = Configs(run)

    def set_parts(self, parts: Sequence[tuple[Part, str]], configs: Sequence[Path]) -> None:
        """Each part comes with the key of the run in its log. None is ever taken away."""
        for rank, (part, key) in enumerate(parts):
            found = part.found
            if (member := self._members.get((found.log.path, key))) is None:
                reader = found.format.open(found.log, key, self._run, self._options_of(part))
                member = self._members[found.log.path, key] = _Member(part, reader)
            member.reader.set_files(found.log.files)
            member.rank = rank
        self._configs.paths = configs

    @property
    def caught_up(self) -> bool:
        return all(member.reader.caught_up for member in self._members.values())

    @property
    def progress(self) -> tuple[int, int]:
        each = [member.reader.progress for member in self._members.values()]
        return sum(read for read, _ in each), sum(size for _, size in each)

    def poll(self) -> list[Event]:
        """A batch of the first member that is behind, so that each curve has its owner early."""
        events = self._configs.poll()
        for member in self._in_order():
            events += self._translated(member, member.reader.poll())
            if not member.reader.caught_up:
                break
        self._collect_problems()
        return events

    def close(self) -> list[Event]:
        events = [e for m in self._in_order() for e in self._translated(m, m.reader.close())]
        self._collect_problems()
        return events

    def _options_of(self, part: Part) -> TextOptions:
        """`_metric` takes the steps off the few results of `add_hparams`, one by one."""
        if part.renaming.prefix == HYPERPARAMETERS_PREFIX:
            return dataclasses.replace(self._options, takes_blocks=False, uses_cache=False)
        return self._options

    def _in_order(self) -> list[_Member]:
        return sorted(self._members.values(), key=lambda member: member.rank)

    def _collect_problems(self) -> None:
        """A table beside a training's logs may well be a data set, which is no problem."""
        self.side_problems = dict(self._configs.problems)
        self.problems = {}
        for member in self._members.values():
            if len(self._members) == 1:
                self.problems = member.reader.problems
            elif not member.part.found.may_be_data:
                self.side_problems |= member.reader.problems

    def _translated(self, member: _Member, events: list[Event]) -> list[Event]:
        if member.part.found.log.path.name == _ULTRALYTICS_TABLE:
            events = self._with_epochs_as_total(events)
        if (since := self._since) and member.part.found.format.tells_run_origins:
            events = [e for e in events if type(e) is not Metric or (e.time or since) >= since]
        if self._configs.by_name.get(LIGHTNING_CONFIG):  # Its event files have a poorer copy.
            events = [replace(e, config={}) if type(e) is RunDescribed else e for e in events]
        if len(self._members) == 1 and member.is_plain and not any(member.part.renaming):
            self._note_names(member, events)
            return events
        return [new for event in events for new in self._translate(member, event)]

    def _note_names(self, member: _Member, events: list[Event]) -> None:
        """For the day when a second member comes."""
        metrics = [event for event in events if type(event) is Metric]
        series = {(e.source, name) for e in events if type(e) is MetricBlock for name in e.columns}
        for source in {metric.source for metric in metrics}:
            names = set[str]().union(*(m.values for m in metrics if m.source == source))
            series.update((source, name) for name in names)
        for source, name in series - member.names.keys():
            list(self._claim(member, source, name))

    def _with_epochs_as_total(self, events: list[Event]) -> list[Event]:
        epochs = self._configs.by_name.get(ULTRALYTICS_CONFIG, {}).get("epochs")
        if type(epochs) is not int:
            return events
        return [
            replace(e, total=epochs) if isinstance(e, Metric | MetricBlock) else e for e in events
        ]

    def _translate(self, member: _Member, event: Event) -> Iterator[Event]:
        if type(event) is Metric:
            yield from self._metric(member, event)
        elif type(event) is MetricBlock:
            yield from self._block(member, event)
        elif type(event) is Retraction:
            yield from self._retractions(member, event)
        elif type(event) is Restarted and not self._leads(member, event.source):
            return
        elif type(event) is Progress and not self._leads(member, event.source):
            if event.total and (event.step or 0) > 0:  # A Trainer's state knows the total.
                yield Metric(run=self._run, time=None, values={}, total=event.total, source="file")
        else:
            yield event

    def _metric(self, member: _Member, metric: Metric) -> Iterator[Event]:
        values = yield from self._renamed(member, metric.source, metric.values)
        # `add_hparams` puts its results at step 0, for want of a step.
        has_no_step = member.part.renaming.prefix == HYPERPARAMETERS_PREFIX and not metric.step
        if values or metric.total:
            step = metric.step if values and not has_no_step else None
            yield replace(metric, values=values, step=step)

    def _block(self, member: _Member, block: MetricBlock) -> Iterator[Event]:
        if columns := (yield from self._renamed(member, block.source, block.columns)):
            yield replace(block, columns=columns)
        elif block.total:
            yield Metric(
                run=self._run, time=None, values={}, total=block.total, source=block.source
            )

    def _renamed(
        self, member: _Member, source: Origin, by_name: Mapping[str, T]
    ) -> Generator[Retraction, None, dict[str, T]]:
        """Returns the member's own curves by their names in the run, once it has claimed them."""
        renamed = {}
        for name, points in by_name.items():
            if (source, name) not in member.names:
                yield from self._claim(member, source, name)
            if (shown := member.names[source, name]) is not None:
                renamed[shown] = points
        return renamed

    def _claim(self, member: _Member, source: Origin, name: str) -> Iterator[Retraction]:
        renaming: Renaming = member.part.renaming
        shown = renaming.of(name)
        # What stands between the parts of a name tells nothing, but a part's own folder does.
        curve = source, canonical(shown)
        owner, owners_name = self._owners.get(curve, (member, name))
        if owner is not member and owner.rank <= member.rank:
            member.names[source, name], member.is_plain = None, False
            return
        if owner is not member:
            yield Retraction(
                run=self._run, time=None, name=owner.names[source, owners_name], source=source
            )
            owner.names[source, owners_name], owner.is_plain = None, False
        self._owners[curve] = member, name
        member.names[source, name] = shown

    def _retractions(self, member: _Member, event: Retraction) -> Iterator[Event]:
        """What a member takes back of its own must leave the others' curves alone."""
        for (source, name), shown in member.names.items():
            if shown is not None and source == event.source and event.name in (None, name):
                yield replace(event, name=shown)
        if event.name is None and self._leads(member, event.source):
            yield Progress(run=self._run, time=event.time, step=None, source=event.source)

    def _leads(self, member: _Member, source: Origin) -> bool:
        """Whether it is the first member with such curves, whose restarts are the run's."""
        ranks = (owner.rank for (each, _), (owner, _) in self._owners.items() if each == source)
        return member.rank <= min(ranks, default=member.rank)
