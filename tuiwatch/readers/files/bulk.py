"""Decodes an event file's scalar records with numpy, many times faster than protobuf."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tuiwatch.readers.files.tfrecords import (
    CRC_BYTES,
    HEADER_BYTES,
    MASK_OFFSET,
    is_intact,
    masked_crc,
)

Offsets = NDArray[np.intp]

_SHORT = 128
"""Below this many bytes, every length inside a record takes one byte."""
_STEP_BYTES = 8
_PADDING = bytes(2 * _SHORT)
_SAMPLED_TAGS = 64
_ALL_BITS = 0xFFFFFFFF


class _Layout(NamedTuple):
    """The bytes of a scalar's record that follow its tag."""

    before: bytes
    kind: str
    after: bytes = b""

    @property
    def size(self) -> int:
        return len(self.before) + np.dtype(self.kind).itemsize + len(self.after)


_SIMPLE = _Layout(b"\x15", "<f4")
_SCALARS_PLUGIN = b"\x0a\x09\x0a\x07scalars"
_METADATA = b"\x4a\x0b" + _SCALARS_PLUGIN
_METADATA_WITH_CLASS = b"\x4a\x0d" + _SCALARS_PLUGIN + b"\x20\x01"
_TENSORS = (
    _Layout(b"\x42\x0a\x08\x01\x12\x00\x22\x04", "<f4", _METADATA),  # TensorFlow and Keras
    _Layout(b"\x42\x0a\x08\x01\x12\x00\x2a\x04", "<f4", _METADATA_WITH_CLASS),  # TensorBoard
    _Layout(b"\x42\x08\x08\x01\x2a\x04", "<f4", _METADATA),  # PyTorch's `new_style`
    _Layout(b"\x42\x0c\x08\x02\x32\x08", "<f8", _METADATA),  # And its `double_precision`
)


@dataclass(frozen=True, slots=True)
class Scalars:
    """Columns, with an entry for each record that is a time, a step, a tag and a float."""

    records: Offsets
    """The index of each entry's record."""
    times: NDArray[np.float64]
    steps: NDArray[np.int64]
    tags: Offsets
    """Indexes into the list of tags that comes with it."""
    values: NDArray[np.float64]
    is_tensor: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, entries: slice) -> "Scalars":
        columns = self.records, self.times, self.steps, self.tags, self.values, self.is_tensor
        return Scalars(*(column[entries] for column in columns))  # type: ignore[arg-type]


class Chunk:
    def __init__(self, data: bytes) -> None:
        self._size = len(data)
        self._data = data + _PADDING  # So that a look past a record's end stays inside.
        self._bytes = np.frombuffer(self._data, np.uint8)

    def short_records(self) -> tuple[Offsets, Offsets]:
        """The starts and ends of the short, whole records that the chunk begins with."""
        # A short length is one byte and seven zeros, and those always fill an aligned word.
        words = np.frombuffer(self._data, "<u4", self._size // 4)
        before = np.flatnonzero(words[1:] == 0)
        word = words[before]
        at = 4 * before + (word >= 1 << 8) + (word >= 1 << 16) + (word >= 1 << 24)
        at = at[self._at_each_byte("<u8")[at] - np.uint64(1) < _SHORT - 1]
        at = at[self._at_each_byte("<u4")[at + 8] == _header_crcs().take(self._bytes.take(at))]
        ends = at + HEADER_BYTES + self._bytes.take(at)
        follows = at == np.concatenate([[0], ends[:-1] + CRC_BYTES])
        count = int(np.argmin(np.append(follows & (ends + CRC_BYTES <= self._size), False)))
        return at[:count] + HEADER_BYTES, ends[:count]

    def intact(self, starts: Offsets, ends: Offsets) -> NDArray[np.bool_]:
        """Which records pass their checksum."""
        if self._are_all_intact(starts, ends):
            return np.ones(len(starts), np.bool_)
        each = zip(starts.tolist(), ends.tolist(), strict=True)
        return np.array([is_intact(self._data, start, end) for start, end in each])

    def scalars(
        self, starts: Offsets, ends: Offsets, intact: NDArray[np.bool_]
    ) -> tuple[Scalars, list[bytes]]:
        """Decode the intact records that have one of the usual byte layouts of one scalar."""
        byte_at = self._bytes.take
        steps, at = self._steps(starts + 9)
        size = ends - at
        plain = intact & (ends - starts < _SHORT) & (size > 11) & (byte_at(starts) == 9)
        # A summary, its one value, and that value's tag: each a field's key and a length.
        for offset, key, rest in (0, 0x2A, 2), (2, 0x0A, 4):
            plain &= self._at_each_byte("<u2")[at + offset] == (size - rest) << 8 | key
        tag_starts, tag_lengths = at + 6, byte_at(at + 5).astype(np.intp)
        tag_ends = tag_starts + tag_lengths
        plain &= (byte_at(at + 4) == 0x0A) & (tag_lengths > 0)
        plain &= byte_at(tag_ends - 1, mode="clip") != 0  # numpy would drop a tag's last NUL.
        sizes_after_tag = np.where(plain, ends - tag_ends, 0)
        values, is_decoded = np.empty(len(starts)), np.zeros(len(starts), np.bool_)
        for layout in _SIMPLE, *_TENSORS:
            records = np.flatnonzero(sizes_after_tag == layout.size)
            if not len(records):
                continue
            records = records[self._have_at(tag_ends[records], layout.before)]
            records = records[self._have_at(ends[records] - len(layout.after), layout.after)]
            numbers = self._at_each_byte(layout.kind)[tag_ends[records] + len(layout.before)]
            with np.errstate(invalid="ignore"):  # Widening a signalling NaN would warn.
                values[records] = numbers
            is_decoded[records] = True
        picked = np.flatnonzero(is_decoded)
        indexes, tags = self._tags(tag_starts[picked], tag_lengths[picked])
        times = self._at_each_byte("<f8")[starts[picked] + 1]
        is_tensor = sizes_after_tag[picked] != _SIMPLE.size
        return Scalars(picked, times, steps[picked], indexes, values[picked], is_tensor), tags

    def _have_at(self, offsets: Offsets, expected: bytes) -> NDArray[np.bool_]:
        matches = np.ones(len(offsets), np.bool_)
        for place, byte in enumerate(expected):
            matches &= self._bytes.take(offsets + place) == byte
        return matches

    def _at_each_byte(self, kind: str) -> NDArray[Any]:
        return _at_each_byte(self._data, kind)

    def _steps(self, at: Offsets) -> tuple[NDArray[np.int64], Offsets]:
        """Each step, and where its field ends. Step 0 has no field."""
        has_more = self._bytes.take(at) == 0x10
        steps, at = np.zeros(len(at), np.int64), at + has_more
        for shift in range(0, 7 * _STEP_BYTES, 7):
            byte = self._bytes.take(at) * has_more
            steps |= (byte & 0x7F).astype(np.int64) << shift
            at, has_more = at + has_more, byte >= 0x80
            if not has_more.any():
                break
        # Longer and negative steps are left to protobuf, by giving them an impossible end.
        return steps, np.where(has_more, self._size, at)

    def _tags(self, starts: Offsets, lengths: Offsets) -> tuple[Offsets, list[bytes]]:
        """Each entry's index among the distinct tags, and those."""
        width = int(lengths.max(initial=1))
        padded = sliding_window_view(self._bytes, width)[starts]
        padded *= np.tri(width + 1, width, -1, np.uint8).take(lengths, axis=0)
        tags = padded.view(f"S{width}")[:, 0]
        # Sorting them all is slow, and the first few usually have every tag.
        distinct = np.array(sorted(set(tags[:_SAMPLED_TAGS].tolist())), tags.dtype)
        indexes = distinct.searchsorted(tags)
        if len(tags) and distinct.take(indexes, mode="clip").tobytes() != tags.tobytes():
            distinct = np.array(sorted(set(tags.tolist())), tags.dtype)
            indexes = distinct.searchsorted(tags)
        return indexes, distinct.tolist()

    def _are_all_intact(self, starts: Offsets, ends: Offsets) -> bool:
        """Checks consecutive records at once, since a call for each would be most of the cost.

        Bytes that end in their own remainder leave none. So each stored CRC is turned into the
        remainder of its header and record, and then all of them together must leave none.
        """
        if (starts[1:] != ends[:-1] + CRC_BYTES + HEADER_BYTES).any():
            return False
        lengths = ends - starts
        differences = np.zeros(int(lengths.max()) + 1, np.uint32)
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            differences[length] = _remainder_less_crc(length)
        rotated = self._at_each_byte("<u4")[ends] - np.uint32(MASK_OFFSET)
        crcs = rotated << 15 | rotated >> 17
        copy = bytearray(self._data)
        _at_each_byte(copy, "<u4")[ends] = crcs ^ differences.take(lengths)
        return not _remainder(
            bytes(memoryview(copy)[starts[0] - HEADER_BYTES : ends[-1] + CRC_BYTES])
        )


def _remainder(data: bytes) -> int:
    """The CRC without its inversions before and after, which is linear in the data."""
    return int(google_crc32c.extend(_ALL_BITS, data)) ^ _ALL_BITS


@functools.lru_cache(maxsize=4096)
def _remainder_less_crc(length: int) -> int:
    """It is the same for all records of this length, so one of zeros tells it."""
    size, record = length.to_bytes(8, "little"), bytes(length)
    return _remainder(size + masked_crc(size) + record) ^ int(google_crc32c.value(record))


def _at_each_byte(data: bytes | bytearray, kind: str) -> NDArray[Any]:
    """A view whose item `i` is the number of type `kind` that begins at byte `i`."""
    return np.ndarray(len(data) - 7, kind, data, strides=(1,))


@functools.cache
def _header_crcs() -> NDArray[np.uint32]:
    headers = (masked_crc(length.to_bytes(8, "little")) for length in range(_SHORT))
    return np.frombuffer(b"".join(headers), "<u4")
