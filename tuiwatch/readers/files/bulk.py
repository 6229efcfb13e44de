"""Decodes an event file's plain scalar records with numpy, many times faster than protobuf."""

import functools
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True, slots=True)
class Scalars:
    """Columns, with an entry for each record that is a time, a step, a tag and a float."""

    records: Offsets
    """The index of each entry's record."""
    times: NDArray[np.float64]
    steps: NDArray[np.int64]
    tags: Offsets
    """Indexes into the list of tags that comes with it."""
    values: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, entries: slice) -> "Scalars":
        columns = self.records, self.times, self.steps, self.tags, self.values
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
        """Decode the intact records that have the usual byte layout of one scalar."""
        byte_at = self._bytes.take
        steps, at = self._steps(starts + 9)
        size = ends - at
        plain = intact & (ends - starts < _SHORT) & (size > 11)
        plain &= (byte_at(starts) == 9) & (byte_at(ends - 5) == 0x15)
        # A summary, its one value, and that value's tag: each a field's key and a length.
        for offset, key, rest in (0, 0x2A, 2), (2, 0x0A, 4), (4, 0x0A, 11):
            plain &= self._at_each_byte("<u2")[at + offset] == (size - rest) << 8 | key
        plain &= byte_at(ends - 6) != 0  # numpy would drop a NUL from the end of a tag.
        picked = np.flatnonzero(plain)
        indexes, tags = self._tags(at[picked] + 6, size[picked] - 11)
        times = self._at_each_byte("<f8")[starts[picked] + 1]
        values = self._at_each_byte("<f4")[ends[picked] - 4]
        return Scalars(picked, times, steps[picked], indexes, values), tags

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
