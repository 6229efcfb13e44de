"""The framing of a `.wandb` file: blocks of checked chunks, which join into records."""

import struct
from collections.abc import Callable
from zlib import crc32

from tuiwatch.readers.files.parser import UnreadableError
from tuiwatch.readers.limits import MAX_RECORD_BYTES

SIGNATURE = b":W&B\xe1\xbe"
BLOCK_BYTES = 32_768
CHUNK_HEADER = struct.Struct("<IHB")
"""A CRC-32 of the type and the data, the data's length, and the type."""
WHOLE, FIRST, MIDDLE, LAST = 1, 2, 3, 4

_CRC_OF_KIND = [crc32(bytes([kind])) for kind in range(256)]
_KNOWN_VERSIONS = 0, 1
_FILE_HEADER_BYTES = len(SIGNATURE) + 1


class Records:
    """Gives the same records wherever the bytes are cut. Damage costs the rest of its block."""

    def __init__(self, skip: Callable[[str], None]) -> None:
        self._skip = skip
        self._buffer = b""
        self._offset = 0
        """Where in the file the buffer starts."""
        self._next_chunk = _FILE_HEADER_BYTES
        self._pieces: bytearray | None = None

    def feed(self, data: bytes) -> list[bytes]:
        """Raises UnreadableError if the file is not wandb's, or is of an unknown version."""
        data = self._buffer + data
        if self._offset == 0:
            if len(data) < _FILE_HEADER_BYTES:
                self._buffer = data
                return []
            _check_header(data)
        records: list[bytes] = []
        at = self._read_chunks(data, self._next_chunk - self._offset, records)
        self._next_chunk = self._offset + at
        self._buffer = data[at:]
        self._offset += min(at, len(data))
        return records

    def _read_chunks(self, data: bytes, at: int, records: list[bytes]) -> int:
        """Returns where the first chunk starts that is not all there."""
        size, header_bytes = len(data), CHUNK_HEADER.size
        while True:
            block_end = at + BLOCK_BYTES - (self._offset + at) % BLOCK_BYTES
            while (start := at + header_bytes) <= block_end:
                if start > size:
                    return at
                checksum, length, kind = CHUNK_HEADER.unpack_from(data, at)
                end = start + length
                if size < end <= block_end:
                    return at
                chunk = data[start:end]
                if end > block_end or not kind or crc32(chunk, _CRC_OF_KIND[kind]) != checksum:
                    self._skip("it is damaged, and took the rest of its block of 32 KiB with it")
                    self._pieces = None
                    break
                if kind == WHOLE:
                    records.append(chunk)
                else:
                    self._join(kind, chunk, records)
                at = end
            at = block_end

    def _join(self, kind: int, chunk: bytes, records: list[bytes]) -> None:
        if kind == FIRST:
            self._pieces = bytearray(chunk)
        elif self._pieces is not None:
            self._pieces += chunk
            if len(self._pieces) > MAX_RECORD_BYTES:
                self._skip(f"it is over {MAX_RECORD_BYTES >> 20} MiB")
                self._pieces = None
            elif kind == LAST:
                records.append(bytes(self._pieces))
                self._pieces = None


def _check_header(data: bytes) -> None:
    if not data.startswith(SIGNATURE):
        raise UnreadableError("is not a wandb file: it does not begin like one")
    if (version := data[len(SIGNATURE)]) not in _KNOWN_VERSIONS:
        raise UnreadableError(f"is of wandb's format {version}, which this tuiwatch does not know")
