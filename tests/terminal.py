"""The real program on a real pty, and the screen that it draws there."""

import fcntl
import os
import select
import shutil
import struct
import subprocess
import termios
import time

import pyte

from tests.support import PATIENCE_S, TUIWATCH, wait_for


class Terminal:
    def __init__(self, *arguments, size=(80, 24), program=TUIWATCH, **environment):
        self.screen = pyte.Screen(*size)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self._master, self._slave = os.openpty()
        self.resize(*size)
        # pytest's workers are given a size, which would overrule that of this terminal.
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        self.process = subprocess.Popen(
            # Not `preexec_fn`: it runs gRPC's fork handlers, which can abort the child.
            [shutil.which("setsid"), "--ctty", *program, *map(str, arguments)],
            stdin=self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=inherited | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | environment,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    @property
    def text(self):
        while self._master is not None and select.select([self._master], [], [], 0)[0]:
            self._take(os.read(self._master, 65536))
        return "\n".join(self.screen.display)

    def shows(self, *texts):
        try:
            return wait_for(lambda: all(text in self.text for text in texts) and self.text)
        except AssertionError:
            raise AssertionError(f"{texts} never showed on:\n{self.text}") from None

    def press(self, keys):
        os.write(self._master, keys.encode())

    def time_of(self, key, text):
        """Seconds from the key to the last bytes of the frame that shows `text`. For benchmarks."""
        assert text not in self.text
        begun = time.perf_counter()
        self.press(key)
        while chunks := self._burst():
            seen_at = None
            for arrived, data in chunks:
                self._take(data)
                if seen_at is None and text in "\n".join(self.screen.display):
                    seen_at = arrived
            if seen_at:
                return seen_at - begun
        raise AssertionError(f"{text!r} never showed on:\n{self.text}")

    def _burst(self):
        """The next chunks, with their times. They are parsed later, since that is slow."""
        chunks, patience_s = [], PATIENCE_S
        while len(chunks) < 200 and select.select([self._master], [], [], patience_s)[0]:
            chunks.append((time.perf_counter(), os.read(self._master, 65536)))
            patience_s = 0.1
        return chunks

    def _take(self, data):
        self.raw += data
        self._stream.feed(data)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            os.close(self._slave)
            self._master = None

    def exit_code(self, timeout_s=PATIENCE_S):
        wait_for(lambda: self.text and self.process.poll() is not None, timeout_s)
        assert "Traceback" not in self.text
        return self.process.returncode

    @property
    def is_restored(self):
        left = self.raw.rfind(b"\x1b[?1049l") > self.raw.rfind(b"\x1b[?1049h")
        no_mouse = self.raw.rfind(b"\x1b[?1000l") > self.raw.rfind(b"\x1b[?1000h")
        return left and no_mouse and bool(termios.tcgetattr(self._slave)[3] & termios.ECHO)
