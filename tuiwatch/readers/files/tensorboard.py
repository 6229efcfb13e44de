"""The scalars of a TensorBoard event file.

A running supervisor of version 0.1.0 loads this file and `bulk.py` late, next to its own old
modules. So both keep their paths, and take from those modules only names that 0.1.0 has.
"""

import struct
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from tuiwatch.core.events import Event, Metric, Retraction, RunDescribed
from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files import tfrecords
from tuiwatch.readers.files.event_settings import SETTINGS_TAGS, DamagedSettingsError, EventSettings
from tuiwatch.readers.files.parser import Parser
from tuiwatch.readers.files.tfrecords import CRC_BYTES, HEADER_BYTES
from tuiwatch.readers.limits import MAX_SERIES, SeriesLimit
from tuiwatch.state.counters import EPOCH, counter_rank

if TYPE_CHECKING:
    from tuiwatch.readers.files.bulk import Scalars

PLACEHOLDER_TAG = "hp_metric"
"""Lightning logs it as -1 when there is none."""
ROW_GAP_S = 1.0
"""Scalars of one step share the first one's time, unless a longer pause comes between them."""

_BULK_BYTES = 32 << 10
"""From this much data on, numpy is worth its import."""
_SMALL_BYTES = 256
"""Records up to this size are always checked, and the rest only if they hold a scalar."""
_LARGEST_BYTES = 1 << 20
"""A larger record is an image or a graph, and is skipped unread."""
_SESSION_START = 1
_STRUCT_FORMATS = {1: "<f", 2: "<d", 3: "<i", 9: "<q", 19: "<e"}  # By dtype.


class TensorBoardParser(Parser):
    def __init__(self, run: str, name: str, limit: SeriesLimit) -> None:
        super().__init__(run, name)
        self._limit = limit
        self._buffer = b""
        self._bytes_to_skip = 0
        self._seeking_header = False
        self._lengths: dict[bytes, int] = {}
        self._names: dict[bytes, str] = {}
        self._scalar_tags: set[str] = set()
        self._epoch_tags: set[str] = set()
        self._settings = EventSettings()
        self._events: list[Event] = []
        self._row: dict[str, float] = {}
        self._step, self._time, self._added_at = 0, 0.0, 0.0

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        skipped = min(self._bytes_to_skip, len(data))
        self._bytes_to_skip -= skipped
        data = self._buffer + data[skipped:]
        if len(data) >= _BULK_BYTES:
            self._read_in_bulk(data)
        else:
            for start, end in zip(*self._find_records(data, 0), strict=True):
                self._decode(data, start, end)
        self._end_row()
        events, self._events = self._events, []
        return events + self.skipped()

    def close(self) -> list[Event]:
        if self._buffer and not self._seeking_header:
            self.skip("the file ends inside it")
        return self.skipped()

    def _read_in_bulk(self, data: bytes) -> None:
        import numpy as np

        from tuiwatch.readers.files.bulk import Chunk

        chunk = Chunk(data)
        starts, ends = chunk.short_records()
        self._seeking_header &= not len(starts)
        more = self._find_records(data, int(ends[-1]) + CRC_BYTES if len(ends) else 0)
        starts = np.append(starts, np.array(more[0], np.intp))
        ends = np.append(ends, np.array(more[1], np.intp))
        if not len(starts):
            return
        intact = chunk.intact(starts, ends)
        scalars, tags = chunk.scalars(starts, ends, intact)
        names = list(map(self._name_of, tags))
        for tag in np.flatnonzero(np.bincount(scalars.tags[scalars.is_tensor])):
            self._note_scalar_tag(names[tag])
        others = np.delete(np.arange(len(starts)), scalars.records)
        done = 0
        # A record of another kind may purge or add points, so all are read in their order.
        for passed, record in enumerate(others.tolist()):
            if (until := record - passed) > done:
                self._add_scalars(scalars[done:until], names)
                done = until
            self._decode(data, int(starts[record]), int(ends[record]), is_checked=intact[record])
        if done < len(scalars):
            self._add_scalars(scalars[done:], names)

    def _add_scalars(self, scalars: "Scalars", names: list[str]) -> None:
        columns = scalars.tags, scalars.values, scalars.steps, scalars.times
        for tag, value, step, time in zip(*(column.tolist() for column in columns), strict=True):
            self._add(names[tag], value, step, time)

    def _find_records(self, data: bytes, at: int) -> tuple[list[int], list[int]]:
        """Where the whole records from `at` on start and end. The rest is kept for later."""
        starts, ends, lengths, size = [], [], self._lengths, len(data)
        while (start := at + HEADER_BYTES) <= size:
            length = lengths.get(data[at:start])
            if length is None:
                at, length = self._next_header(data, at)
                start = at + HEADER_BYTES
                if length is None:
                    break
                if length > _LARGEST_BYTES:
                    at = start + length + CRC_BYTES
                    continue
            if start + length + CRC_BYTES > size:
                break
            starts.append(start)
            ends.append(start + length)
            at = start + length + CRC_BYTES
        self._buffer, self._bytes_to_skip = data[at:], self._bytes_to_skip + max(at - size, 0)
        return starts, ends

    def _next_header(self, data: bytes, at: int) -> tuple[int, int | None]:
        """The offset and length of the first intact header from `at` on, skipping any damage."""
        while (length := tfrecords.length_in(data[at : at + HEADER_BYTES])) is None:
            if at + HEADER_BYTES > len(data):
                return at, None
            if not self._seeking_header:
                self._seeking_header = True
                self.skip("its length is damaged, so all up to the next intact one is lost")
            high_bytes = data.find(b"\0\0\0\0", at + 5)
            at = high_bytes - 4 if high_bytes >= 0 else max(len(data) - 7, at + 1)
        self._seeking_header = False
        if length <= _SMALL_BYTES:
            self._lengths[data[at : at + HEADER_BYTES]] = length
        return at, length

    def _decode(self, data: bytes, start: int, end: int, *, is_checked: bool = False) -> None:
        event = self._parsed(data[start:end])
        values: Any = event.summary.values if event else ()
        scalars = [(v.tag, n) for v in values if (n := self._scalar(v)) is not None]
        has_settings = not scalars and bool(values) and values[0].tag in SETTINGS_TAGS
        matters = scalars or has_settings or end - start <= _SMALL_BYTES
        if matters and not is_checked and not tfrecords.is_intact(data, start, end):
            self.skip("its checksum is wrong")
        elif event is None:
            self.skip("it is not an event")
        else:
            if event.session.status == _SESSION_START:
                self._purge(event.step, event.wall_time)
            if has_settings:
                self._add_settings(values[0])
            for tag, number in scalars:
                self._add(self._name_of(tag.encode()), number, event.step, event.wall_time)

    def _parsed(self, record: bytes) -> Any:
        try:
            return message_class("tensorboard", "tuiwatch.tensorboard.Event").FromString(record)
        except DecodeError:
            return None

    def _add_settings(self, value: Any) -> None:
        try:
            if config := self._settings.read(value):
                self._events.append(RunDescribed(run=self.run, time=None, config=config))
        except DamagedSettingsError:
            self.skip("its hyperparameters are damaged")

    def _purge(self, step: int, time: float) -> None:
        self._end_row()
        self._events.append(Retraction(run=self.run, time=time, from_step=step, source="file"))

    def _add(self, name: str, number: float, step: int, time: float) -> None:
        is_later, self._added_at = abs(time - self._added_at) > ROW_GAP_S, time
        if step != self._step or is_later or name in self._row or not self._row:
            self._end_row()
            self._step, self._time = step, time
        self._row[name] = number

    def _name_of(self, tag: bytes) -> str:
        if (name := self._names.get(tag)) is None:
            name = tag.decode(errors="replace")
            if counter_rank(name) == EPOCH:
                self._epoch_tags.add(name)
            if len(self._names) < 2 * MAX_SERIES:
                self._names[tag] = name
        return name

    def _note_scalar_tag(self, tag: str) -> None:
        """Some writers say only with a tag's first tensor that it is a scalar."""
        if len(self._scalar_tags) < MAX_SERIES:
            self._scalar_tags.add(tag)

    def _scalar(self, value: Any) -> float | None:
        if value.HasField("simple"):
            return float(value.simple)
        if value.metadata.plugin.name == "scalars":
            self._note_scalar_tag(value.tag)
        if value.tag not in self._scalar_tags:
            return None
        tensor = value.tensor
        if listed := tensor.floats or tensor.doubles or tensor.ints or tensor.longs:
            return float(listed[0])
        packing = _STRUCT_FORMATS.get(tensor.dtype)
        if packing and len(tensor.content) == struct.calcsize(packing):
            return float(struct.unpack(packing, tensor.content)[0])
        return None

    def _end_row(self) -> None:
        """Scalars that share a step make one event."""
        row, epoch = self._row, None
        if not row:
            return
        self._row = {}
        if row.get(PLACEHOLDER_TAG) == -1:
            del row[PLACEHOLDER_TAG]
        for tag in self._epoch_tags:
            epoch = row.pop(tag, epoch)
        if (values := self._limit.admit(row, self._events)) or epoch is not None:
            self._events.append(
                Metric(
                    run=self.run,
                    time=self._time or None,
                    values=values,
                    step=self._step,
                    epoch=epoch,
                    source="file",
                )
            )
