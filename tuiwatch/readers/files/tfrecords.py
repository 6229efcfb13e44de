"""The framing of an event file: a length, a record, and a CRC-32C of each."""

import functools
import struct
from collections.abc import Sequence

HEADER_BYTES = 12
CRC_BYTES = 4
_MASK_OFFSET = 0xA282EAD8
_MANY = 512
"""From this many records on, numpy is worth its import."""


@functools.cache
def _table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [(entry >> 1) ^ (0x82F63B78 * (entry & 1)) for entry in table]
    return table


def masked_crc(data: bytes) -> bytes:
    table, crc = _table(), 0xFFFFFFFF
    for byte in data:
        crc = table[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + _MASK_OFFSET) & 0xFFFFFFFF)


def is_intact(data: bytes, start: int, end: int) -> bool:
    return masked_crc(data[start:end]) == data[end : end + CRC_BYTES]


def damaged_among(data: bytes, starts: Sequence[int], ends: Sequence[int]) -> set[int]:
    """The starts of the records that fail their checksum."""
    if len(starts) < _MANY:
        return {s for s, end in zip(starts, ends, strict=True) if not is_intact(data, s, end)}
    import numpy as np

    # A byte of every record at a time: a call for each record would take most of the time.
    raw, table = np.frombuffer(data, np.uint8), np.array(_table(), np.uint32)
    offsets = np.array(starts)
    lengths = np.array(ends) - offsets
    damaged: set[int] = set()
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        alike = offsets[lengths == length]
        rows = np.lib.stride_tricks.sliding_window_view(raw, length + CRC_BYTES)[alike]
        crc = np.full(len(alike), 0xFFFFFFFF, np.uint32)
        for column in np.ascontiguousarray(rows[:, :length].T):
            crc = table.take(crc.astype(np.uint8) ^ column) ^ (crc >> 8)
        masked = (~crc >> 15 | ~crc << 17) + np.uint32(_MASK_OFFSET)
        stored = np.ascontiguousarray(rows[:, length:]).view("<u4")[:, 0]
        damaged.update(alike[masked != stored].tolist())
    return damaged


def length_in(header: bytes) -> int | None:
    """The record's length, if `header` passes its checksum."""
    intact = len(header) == HEADER_BYTES and masked_crc(header[:8]) == header[8:]
    return int.from_bytes(header[:8], "little") if intact else None
