"""A `.wandb` file's records as events: the run's name, config, history, output and ending."""

import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from tuiwatch.core.events import Event, JobStatus, Notice, Retraction, RunDescribed
from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.console import ConsoleReader
from tuiwatch.readers.files.log_format import TextOptions
from tuiwatch.readers.files.parser import Parser
from tuiwatch.readers.files.tail import CHUNK_BYTES
from tuiwatch.readers.files.wandb.framing import Records
from tuiwatch.readers.files.wandb.history import History
from tuiwatch.readers.files.wandb.items import (
    flat_row_of,
    parse_record,
    row_of,
    seconds_of,
    value_of,
)
from tuiwatch.readers.limits import SeriesLimit

_HISTORY_OR_SUMMARY = re.compile(rb"(?:\x08[\x80-\xff]*[\x00-\x7f])?[\x12\x1a]")
"""How nearly all records begin: perhaps with their number, and then with field 2 or 3."""


class WandbParser(Parser):
    """Until a row with a number is logged, the curves are those that the job printed."""

    def __init__(self, run: str, name: str, limit: SeriesLimit, options: TextOptions) -> None:
        super().__init__(run, name)
        self._limit = limit
        self._records = Records(self.skip)
        self._history = History(run)
        self._console: ConsoleReader | None = ConsoleReader(
            run, patterns=options.patterns, parse=options.parse
        )
        self._keeps_console = bool(options.patterns)
        self._has_read_console = False
        self._started_at: float | None = None
        self._latest_at: float | None = None

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        return self._read(self._records.feed(data)) + self.skipped()

    def close(self) -> list[Event]:
        """A live or killed job's file usually ends inside a record, so that is no damage."""
        events = self._end_console(is_cut=True)
        self._limit.pass_on(self._history.take_results(self._latest_at), events)
        return events + self.skipped()

    def _read(self, records: list[bytes]) -> list[Event]:
        events: list[Event] = []
        parse_flat = message_class("wandb", "tuiwatch.wandb.FlatRecord").FromString
        for record in records:
            try:
                match (flat := parse_flat(record)).WhichOneof("kind"):
                    case "history":
                        self._limit.pass_on(self._logged(flat.history, record), events)
                    case "summary":
                        items = flat.summary.items
                        keys = frozenset(items.keys[:] + items.nested_keys[:])
                        self._history.update_summary(keys, record)
                    case _:
                        self._limit.pass_on(self._events_of(parse_record(record)), events)
            except DecodeError:
                self.skip("it is not a record")
        return events

    def _note_time(self, time: float | None) -> None:
        if time and time > (self._latest_at or 0.0):
            self._latest_at = time

    def _events_of(self, record: Any) -> Iterator[Event]:
        match record.WhichOneof("kind"):
            case "metric":
                defined = record.metric
                self._history.define(defined.step_metric, name=defined.name, glob=defined.glob)
            case "tensorboard":
                self._history.define("global_step", glob="*")
            case "console":
                yield from self._printed(record.console)
            case "config":
                yield RunDescribed(run=self.run, time=None, config=_config_of(record.config))
            case "run":
                yield from self._described(record.run)
            case "exit":
                yield from self._end_console(is_cut=False)
                yield from self._history.take_results(self._latest_at)
                yield JobStatus(run=self.run, time=self._started_at, status="running")
                code = record.exit.code
                yield JobStatus(run=self.run, time=self._latest_at, status="exited", exit_code=code)

    def _described(self, run: Any) -> Iterator[Event]:
        if self._started_at is None:
            self._started_at = seconds_of(run.start_time)
        # An offline run has no name unless the script gives one.
        config, name = _config_of(run.config), run.name or Path(self.name).stem
        yield RunDescribed(run=self.run, time=None, name=name, config=config, file_lags=True)

    def _logged(self, flat: Any, record: bytes) -> Sequence[Event]:
        row = flat_row_of(flat.items) or row_of(parse_record(record).history.items)
        if not (metrics := self._history.metrics(row, flat.step.number)):
            return ()
        self._note_time(metrics[0].time)
        if self._console and not self._keeps_console:
            self._console = None
            if self._has_read_console:
                return [Retraction(run=self.run, time=None, source="console"), *metrics]
        return metrics

    def _printed(self, console: Any) -> Iterator[Event]:
        self._note_time(seconds_of(console.time))
        if self._console:
            self._has_read_console = True
            yield from self._console.feed(console.text, self._latest_at)

    def _end_console(self, *, is_cut: bool) -> list[Event]:
        console, self._console = self._console, None
        events = console.close(is_cut=is_cut) if console else []
        return [e for e in events if not (type(e) is Notice and e.key == "unrecognised")]


def console_output(path: Path) -> Iterator[bytes]:
    """What the job printed, in pieces. Raises OSError or UnreadableError."""
    records = Records(skip=lambda _: None)
    with open(path, "rb") as file:
        while data := file.read(CHUNK_BYTES):
            printed = bytearray()
            for record in filterfalse(_HISTORY_OR_SUMMARY.match, records.feed(data)):
                try:
                    printed += parse_record(record).console.text
                except DecodeError:
                    continue
            yield bytes(printed)


def _config_of(config: Any) -> dict[str, Any]:
    items = ((".".join(item.nested_key) or item.key, item) for item in config.updated)
    return {key: value_of(item) for key, item in items if not key.startswith("_wandb")}
