"""How messages and files cross an SSH connection, in either direction.

A message is a line of JSON. A file is a run of chunks, each after a message with its length, and
then a message with the checksum, so that a file may change size while it is being sent.
"""

from __future__ import annotations

import hashlib
import json
from typing import IO, Any, Callable

CHUNK_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 16 << 20
GREETING = b"tuiwatch-pod 1\n"
"""Marks the end of whatever the pod's shell printed as it started."""


class Wire:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.incoming = incoming
        self.outgoing = outgoing

    def send(self, message: Any, payload: bytes = b"") -> None:
        self.outgoing.write(json.dumps(message).encode() + b"\n")
        self.outgoing.write(payload)
        self.outgoing.flush()

    def receive(self) -> Any:
        line = self.incoming.readline(MAX_MESSAGE_BYTES)
        if not line.endswith(b"\n"):
            raise EOFError
        return json.loads(line)

    def send_file(
        self, file: IO[bytes], offset: int = 0, sent: Callable[[int], None] = lambda _: None
    ) -> None:
        """Send what follows `offset`, and the checksum of the whole."""
        digest = checksum(file, offset)
        for chunk in iter(lambda: file.read(CHUNK_BYTES), b""):
            digest.update(chunk)
            self.send(len(chunk), chunk)
            sent(len(chunk))
        self.send(digest.hexdigest())

    def receive_file(self, file: IO[bytes], offset: int = 0) -> bool:
        """Add to the first `offset` bytes of `file`. False if the whole differs from its source."""
        digest = checksum(file, offset)
        while True:
            message = self.receive()
            if not isinstance(message, int):
                return bool(message == digest.hexdigest())
            chunk = self.incoming.read(min(max(message, 0), CHUNK_BYTES))
            digest.update(chunk)
            file.write(chunk)


def checksum(file: IO[bytes], size: int) -> hashlib._Hash:
    """Read up to `size` bytes."""
    digest = hashlib.sha256()
    for start in range(0, size, CHUNK_BYTES):
        digest.update(file.read(min(CHUNK_BYTES, size - start)))
    return digest
