"""Textual's driver, made to survive a terminal that closes, and the ways to get attention."""

import contextlib
import os
import select
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from textual.drivers.linux_driver import LinuxDriver

from tuiwatch.core.faults import ignoring
from tuiwatch.core.text import one_line


class Terminal(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        encoding = (sys.__stderr__ or sys.stderr).encoding
        self._screen = open(os.dup(2), "w", encoding=encoding, errors="replace")  # noqa: SIM115
        # A write that raises would end Textual's writer thread, and the app would wait for it.
        self._file = _SafeWriter(self._screen)  # type: ignore[assignment]
        self._silenced = contextlib.ExitStack()

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        # Textual catches what Python prints, but a C library writes straight to the descriptor.
        for fd in filter(os.isatty, (1, 2)):
            self._silenced.enter_context(_silenced(fd))

    def stop_application_mode(self) -> None:
        self._silenced.close()
        super().stop_application_mode()

    def close(self) -> None:
        self._silenced.close()
        super().close()
        with ignoring(OSError):
            self._screen.close()

    def run_input_thread(self) -> None:
        with ignoring(OSError):  # `is_gone` will say so.
            super().run_input_thread()

    def _get_terminal_size(self) -> tuple[int, int]:
        """Textual trusts COLUMNS and LINES first, and inherited ones never follow a resize."""
        with ignoring(OSError):
            columns, rows = os.get_terminal_size(self.fileno)
            if columns and rows:
                return columns, rows
        return super()._get_terminal_size()

    def is_gone(self) -> bool:
        """Textual itself spins for ever at the end of its input."""
        if not self.input_tty:
            return False
        if sys.platform == "darwin":  # Its poll() does not work on terminals.
            return not os.isatty(self.fileno)
        poller = select.poll()
        poller.register(self.fileno, select.POLLHUP)
        return bool(poller.poll(0))


@contextlib.contextmanager
def _silenced(fd: int) -> Iterator[None]:
    saved = os.dup(fd)
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), fd)
    try:
        yield
    finally:
        os.dup2(saved, fd)
        os.close(saved)


class _SafeWriter:
    """A file that ignores write errors, as when the terminal has gone."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        with ignoring(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with ignoring(OSError):
            self._file.flush()


def desktop_notification(text: str) -> str:
    """Terminals know one of these two sequences, or neither."""
    body = one_line(text).replace(";", ",")[:200]
    is_rxvt_like = "VTE_VERSION" in os.environ or "rxvt" in os.environ.get("TERM", "")
    sequence = (
        f"\x1b]777;notify;tuiwatch;{body}\a" if is_rxvt_like else f"\x1b]9;tuiwatch: {body}\a"
    )
    return f"\x1bPtmux;\x1b{sequence}\x1b\\" if "TMUX" in os.environ else sequence
