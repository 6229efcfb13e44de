"""Copies the pipes that a worker's trials print to into their `output.log` files.

A print straight to the file would fail on a full disk. A thread could not drain the pipe while C
code that prints holds the GIL, and would die with the worker. So this is a process of its own.
"""

import contextlib
import os
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

from tuiwatch.jobs.attempt_files import CUT_FILE
from tuiwatch.jobs.standalone.relay import TICK_S, Output

_MESSAGE_BYTES = 8192
_SETTLE = b"\0"
_MAX_FINAL_READS = 64
"""At a trial's end: enough reads to empty a full pipe, but bounded if a child keeps printing."""


class OutputCopier:
    """Starts the copying process, and is the worker's handle on it."""

    def __init__(self) -> None:
        self._socket, child_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with child_end:
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=child_end.fileno(), start_new_session=True
            )

    def open(self, folder: Path) -> int:
        """A descriptor whose bytes go to the folder's `output.log`, for as long as it is open."""
        reading, writing = os.pipe()
        with open(reading, "rb"):
            socket.send_fds(self._socket, [os.fsencode(folder)], [reading])
        return writing

    def settle(self) -> int:
        """Wait until the newest pipe's bytes are copied. Returns how many could not be written."""
        self._socket.send(_SETTLE)
        return int(self._socket.recv(_MESSAGE_BYTES))


class _Copy:
    def __init__(self, pipe: int, folder: str) -> None:
        os.set_blocking(pipe, False)
        self.pipe: int | None = pipe
        self._output: Output | None = None
        self._discarded = 0
        self._cut_file = Path(folder, CUT_FILE)
        with contextlib.suppress(OSError):  # The pipe must be drained all the same.
            self._output = Output(folder)
            self._cut_file.unlink(missing_ok=True)  # It was an earlier attempt's.

    def move(self) -> bool:
        """Move one read's worth. False if there was none."""
        if self._output:
            self._output.retry()
        if self.pipe is None:
            return False
        try:
            data = os.read(self.pipe, 65536)
        except BlockingIOError:
            return False
        if not data:
            os.close(self.pipe)
            self.pipe = None
        elif self._output:
            self._output.add(data, time.monotonic())
        else:
            self._discarded += len(data)
        return bool(data)

    def settle(self) -> int:
        for _ in range(_MAX_FINAL_READS):
            if not self.move():
                break
        if self._output and self._output.is_cut:
            with contextlib.suppress(OSError):
                self._cut_file.touch(0o600)
        return self._output.lost + len(self._output.backlog) if self._output else self._discarded

    def close(self) -> None:
        if self._output:
            self._output.close()


def main() -> None:
    worker, copies = socket.socket(fileno=0), list[_Copy]()
    is_connected = True
    while (pipes := [copy.pipe for copy in copies if copy.pipe is not None]) or is_connected:
        watched = [worker.fileno(), *pipes] if is_connected else pipes
        ready = select.select(watched, [], [], TICK_S if pipes else None)[0]
        for copy in copies:
            copy.move()
        if worker.fileno() in ready:
            message, fds, _, _ = socket.recv_fds(worker, _MESSAGE_BYTES, 1)
            if fds:
                for ended in [copy for copy in copies if copy.pipe is None]:
                    ended.close()
                    copies.remove(ended)
                copies.append(_Copy(fds[0], os.fsdecode(message)))
            elif message:
                worker.send(b"%d" % copies[-1].settle())
            else:
                is_connected = False


if __name__ == "__main__":
    main()
