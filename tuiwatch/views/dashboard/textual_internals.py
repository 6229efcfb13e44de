"""Every use of Textual's private names. It has no public way to do any of these things.

`tests/views/test_terminal.py` has a test for each.
"""

import contextlib
import os
import select
import signal
import sys
import weakref
from collections.abc import Iterator
from typing import Any, TextIO

from rich.text import Text
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.screen import Screen
from textual.strip import Strip

from tuiwatch.core.faults import ignoring, report


class TerminalApp(App[None], inherit_bindings=False):
    """An app that survives a terminal that closes, and tells of a crash in one line."""

    def __init__(self) -> None:
        super().__init__(driver_class=Terminal)

    @property
    def terminal(self) -> "Terminal | None":
        """None when the app runs headless, as in a test."""
        return self._driver if isinstance(self._driver, Terminal) else None

    def frame(self) -> list[Strip]:
        """The screen as Textual paints it now."""
        with self._context():
            return self.screen._compositor.render_strips()

    async def preload(self, screen: Screen[Any]) -> None:
        """Mount and lay out an installed screen, so that the key that shows it need not wait."""
        await self._get_screen(screen)[1]
        if not screen.is_active:
            screen._refresh_layout(self.size)

    def paint_unseen(self, screen: Screen[Any]) -> None:
        """Fill the caches of a screen that is not shown. A first paint is thrice as slow."""
        screen._update_timer.resume()  # Its first tick comes a frame late.
        screen._refresh_layout(self.size)
        screen._compositor.render_strips()

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own report of a crash shows every local, secrets included."""
        crash = report(getattr(error, "error", error))  # A worker's comes wrapped.
        if self._exit:
            return  # Once it is leaving, Textual mounts nothing, so half-made widgets fail.
        super()._handle_exception(error)
        if self.terminal:
            self._exit_renderables[:] = [Text(f"tuiwatch: {crash}")]


class CoverableScreen(Screen[None], inherit_bindings=False):
    """A screen whose repaints do no harm to the screen or the dialog that covers it."""

    def _compositor_refresh(self) -> None:
        """Textual hands a covered screen's stale regions to the top screen.

        That one then takes its repaint for a whole one, and drops those that its widgets wait for.
        """
        if self.is_current and not self.is_active and self._compositor._dirty_regions:
            self.app.screen.refresh()
        super()._compositor_refresh()


class Terminal(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        encoding = (sys.__stderr__ or sys.stderr).encoding
        # A write that raises would end Textual's writer thread, and the app would wait for it.
        screen = _SafeWriter(open(os.dup(2), "w", encoding=encoding, errors="replace"))  # noqa: SIM115
        self._file = screen  # type: ignore[assignment]
        # Not in `close`, which Textual also calls when the app is only suspended.
        weakref.finalize(self, screen.close)
        self._silenced = contextlib.ExitStack()
        # Textual's handlers write. Run in the middle of another write, they would deadlock.
        self._loop.add_signal_handler(signal.SIGTSTP, self._sigtstp_application)
        self._loop.add_signal_handler(signal.SIGCONT, self._sigcont_application)

    @property
    def _is_drawing(self) -> bool:
        return self._writer_thread is not None and self._writer_thread.is_alive()

    def write(self, data: str) -> None:
        """While suspended, nothing empties Textual's queue, and a full one would block the app."""
        if self._is_drawing:
            super().write(data)

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if not self._is_drawing:  # After `bg`, the terminal is the shell's.
            return
        # Textual catches what Python prints, but a C library writes straight to the descriptor.
        for fd in filter(os.isatty, (1, 2)):
            self._silenced.enter_context(_silenced(fd))

    def resume_application_mode(self) -> None:
        """After a SIGSTOP, which it cannot catch, Textual would start twice and not repaint."""
        if self._app._exit:  # A late SIGCONT must not take back a terminal that was restored.
            return
        if self._is_drawing:
            self.suspend_application_mode()
            self._must_signal_resume = True
        super().resume_application_mode()

    def stop_application_mode(self) -> None:
        self._silenced.close()
        super().stop_application_mode()

    def close(self) -> None:
        self._silenced.close()
        super().close()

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
    """A file that ignores errors, as when the terminal has gone."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        with ignoring(OSError):
            self._file.write(text)

    def flush(self) -> None:
        with ignoring(OSError):
            self._file.flush()

    def close(self) -> None:
        with ignoring(OSError):
            self._file.close()
