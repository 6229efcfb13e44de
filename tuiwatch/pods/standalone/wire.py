"""The wire format for messages and files between the client and the agent, in both directions.

A message is a line of JSON. A file is a series of chunks, each preceded by a message with its
length, and then a message with the checksum. So a file may change size while it is being sent.
"""

from __future__ import annotations

import hashlib
import json
from typing import IO, Any, Callable

CHUNK_BYTES = 1 << 20
MAX_MESSAGE_BYTES = 16 << 20
GREETING = b"tuiwatch-pod 1\n"
"""The agent's first line. The client skips anything that the pod's shell printed before it."""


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
        """Send `file` from `offset` on, then the checksum of the whole file."""
        digest = checksum(file, offset)
        for chunk in iter(lambda: file.read(CHUNK_BYTES), b""):
            digest.update(chunk)
            self.send(len(chunk), chunk)
            sent(len(chunk))
        self.send(digest.hexdigest())

    def receive_file(self, file: IO[bytes], offset: int = 0) -> bool:
        """Receive the rest of `file`, from `offset` on. False if its checksum does not match."""
        digest = checksum(file, offset)
        while True:
            message = self.receive()
            if not isinstance(message, int):
                return bool(message == digest.hexdigest())
            chunk = self.incoming.read(min(max(message, 0), CHUNK_BYTES))
            digest.update(chunk)
            file.write(chunk)


def checksum(file: IO[bytes], size: int) -> hashlib._Hash:
    """Hash up to `size` bytes of `file`, from its current position."""
    digest = hashlib.sha256()
    for start in range(0, size, CHUNK_BYTES):
        digest.update(file.read(min(CHUNK_BYTES, size - start)))
    return digest
