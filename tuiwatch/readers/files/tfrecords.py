"""The framing of an event file: a length, a record, and a CRC-32C of each."""

import struct

import google_crc32c

HEADER_BYTES = 12
CRC_BYTES = 4
MASK_OFFSET = 0xA282EAD8


def masked_crc(data: bytes) -> bytes:
    crc: int = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + MASK_OFFSET) & 0xFFFFFFFF)


def is_intact(data: bytes, start: int, end: int) -> bool:
    return masked_crc(data[start:end]) == data[end : end + CRC_BYTES]


def length_in(header: bytes) -> int | None:
    """The record's length, if `header` passes its checksum."""
    intact = len(header) == HEADER_BYTES and masked_crc(header[:8]) == header[8:]
    return int.from_bytes(header[:8], "little") if intact else None
