"""The scalars of a TensorBoard event file."""

import struct
from typing import Any

from tuiwatch.core.events import Event, Metric, Retraction
from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files import tfrecords
from tuiwatch.readers.files.parser import Parser
from tuiwatch.readers.files.tfrecords import CRC_BYTES, HEADER_BYTES
from tuiwatch.readers.limits import MAX_SERIES, SeriesLimit
from tuiwatch.readers.vocabulary import EPOCH, counter_rank

_SMALL_BYTES = 256
"""Records up to this size are checked all together, and the rest only if they hold a scalar."""
_LARGEST_BYTES = 1 << 20
"""A larger record is an image or a graph, and is passed over unread."""
_SESSION_START = 1
_PACKED = {1: "<f", 2: "<d", 3: "<i", 9: "<q", 19: "<e"}  # By dtype.
_read_float = struct.Struct("<f").unpack_from
_read_double = struct.Struct("<d").unpack_from


class TensorBoardParser(Parser):
    def __init__(self, run: str, name: str, limit: SeriesLimit) -> None:
        super().__init__(run, name)
        self._limit = limit
        self._event = message_class("tensorboard", "tuiwatch.tensorboard.Event")
        self._buffer = b""
        self._to_pass = 0
        self._lost = False
        self._lengths: dict[bytes, int] = {}
        self._tags: dict[bytes, str] = {}
        """For a record of one plain scalar: its tag, by the bytes between its step and value."""
        self._scalar_tags: set[str] = set()
        self._epoch_tags: set[str] = set()
        self._events: list[Event] = []
        self._row: dict[str, float] = {}
        self._step, self._time = 0, 0.0

    def feed(self, data: bytes, time: float | None) -> list[Event]:
        passed = min(self._to_pass, len(data))
        self._to_pass -= passed
        data = self._buffer + data[passed:]
        starts, ends = self._frame(data)
        small = [i for i, start in enumerate(starts) if ends[i] - start <= _SMALL_BYTES]
        if len(small) == len(starts):
            damaged = tfrecords.damaged_among(data, starts, ends)
        else:
            damaged = tfrecords.damaged_among(
                data, [starts[i] for i in small], [ends[i] for i in small]
            )
        self._decode(data, starts, ends, damaged)
        self._end_row()
        events, self._events = self._events, []
        return events + self.skipped()

    def close(self) -> list[Event]:
        if self._buffer and not self._lost:
            self.skip("the file ends inside it")
        return self.skipped()

    def _frame(self, data: bytes) -> tuple[list[int], list[int]]:
        """Where the whole records start and end. The rest is kept for the next chunk."""
        starts, ends, lengths, at, size = [], [], self._lengths, 0, len(data)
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
        self._buffer, self._to_pass = data[at:], self._to_pass + max(at - size, 0)
        return starts, ends

    def _next_header(self, data: bytes, at: int) -> tuple[int, int | None]:
        """The first sound header from `at` on. After damage, that is how the rest is found."""
        while (length := tfrecords.length_in(data[at : at + HEADER_BYTES])) is None:
            if at + HEADER_BYTES > len(data):
                return at, None
            if not self._lost:
                self._lost = True
                self.skip("its length is damaged")
            high_bytes = data.find(b"\0\0\0\0", at + 5)
            at = high_bytes - 4 if high_bytes >= 0 else max(len(data) - 7, at + 1)
        self._lost = False
        if length <= _SMALL_BYTES:
            self._lengths[data[at : at + HEADER_BYTES]] = length
        return at, length

    def _decode(self, data: bytes, starts: list[int], ends: list[int], damaged: set[int]) -> None:
        tags, step_bytes, step = self._tags, b"", 0
        for start, end in zip(starts, ends, strict=True):
            if damaged and start in damaged:
                self.skip("its checksum is wrong")
                continue
            # Nearly every record is a time, a step, a tag seen before and a float. Protobuf
            # reads the first of each tag, and is several times too slow for the rest.
            if not step_bytes or not data.startswith(step_bytes, start + 9):
                step_bytes, step = _step_at(data, start + 9, end)
            tag = tags.get(data[start + 9 + len(step_bytes) : end - 4])
            if tag is None or data[start] != 9:
                self._decode_fully(data, start, end, start + 9 + len(step_bytes))
                continue
            if step != self._step or tag in self._row or not self._row:
                self._end_row()
                self._step, self._time = step, _read_double(data, start + 1)[0]
            self._row[tag] = _read_float(data, end - 4)[0]

    def _decode_fully(self, data: bytes, start: int, end: int, summary_at: int) -> None:
        from google.protobuf.message import DecodeError

        try:
            event = self._event.FromString(data[start:end])
        except DecodeError:
            self.skip("it is not an event")
            return
        values = event.summary.values
        scalars = [(v.tag, n) for v in values if (n := self._scalar(v)) is not None]
        if scalars and end - start > _SMALL_BYTES and not tfrecords.is_intact(data, start, end):
            self.skip("its checksum is wrong")
            return
        if event.session.status == _SESSION_START:
            self._end_row()
            self._events.append(
                Retraction(run=self.run, time=event.wall_time, from_step=event.step, source="file")
            )
        for tag, number in scalars:
            if event.step != self._step or tag in self._row or not self._row:
                self._end_row()
                self._step, self._time = event.step, event.wall_time
            self._row[tag] = number
            if counter_rank(tag) == EPOCH:
                self._epoch_tags.add(tag)
        plain = len(values) == 1 and values[0].HasField("simple") and data[start] == 9
        if plain and end - start <= _SMALL_BYTES and len(self._tags) < 2 * MAX_SERIES:
            head = data[summary_at : end - 4]
            if head[:1] == b"\x2a" and head.endswith(values[0].tag.encode() + b"\x15"):
                self._tags[head] = values[0].tag

    def _scalar(self, value: Any) -> float | None:
        if value.HasField("simple"):
            return float(value.simple)
        if value.metadata.plugin.name == "scalars" and len(self._scalar_tags) < MAX_SERIES:
            self._scalar_tags.add(value.tag)
        if value.tag not in self._scalar_tags:
            return None
        tensor = value.tensor
        if listed := tensor.floats or tensor.doubles or tensor.ints or tensor.longs:
            return float(listed[0])
        packing = _PACKED.get(tensor.dtype)
        if packing and len(tensor.content) == struct.calcsize(packing):
            return float(struct.unpack(packing, tensor.content)[0])
        return None

    def _end_row(self) -> None:
        """Scalars that share a step make one event."""
        row, epoch = self._row, None
        if not row:
            return
        self._row = {}
        for tag in self._epoch_tags:
            epoch = row.pop(tag, epoch)
        if values := self._limit.admit(row, self._events):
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


def _step_at(data: bytes, at: int, end: int) -> tuple[bytes, int]:
    """The step's field, and its value. Step 0 has no field."""
    if at >= end or data[at] != 0x10:
        return b"", 0
    step = 0
    for index, byte in enumerate(data[at + 1 : min(at + 10, end)]):
        step |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return data[at : at + index + 2], step
    return b"", 0  # Negative: no known tag will match, so protobuf reads it.
