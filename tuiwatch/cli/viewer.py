"""Joins sources to the dashboard or to `--log`, and raises the alerts that no supervisor does."""

import argparse
import contextlib
import functools
import gc
import os
import select
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING

import anyio
from msgspec.structs import replace

from tuiwatch.cli.run_manager import CommandRunManager
from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import AlertRaised, Notice
from tuiwatch.core.events.runs import Level
from tuiwatch.core.locks import host_name
from tuiwatch.core.settings import load_settings
from tuiwatch.core.sources import Sources
from tuiwatch.core.tasks import background_tasks
from tuiwatch.state import State, alerts

if TYPE_CHECKING:
    from tuiwatch.views.dashboard import Dashboard

ALERT_INTERVAL_S = 1.0
READER_POLL_S = 0.25
LEAVING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def wants_dashboard(arguments: argparse.Namespace) -> bool:
    has_terminal = all(map(os.isatty, range(3))) and os.environ.get("TERM") != "dumb"
    return has_terminal and not arguments.log


class Viewer:
    def __init__(self, arguments: argparse.Namespace, *, only_watches: bool = False) -> None:
        """`only_watches` is for commands that start no job, and so copy no output to stdout."""
        settings = load_settings()
        self.settings = replace(
            settings,
            theme=arguments.theme or settings.theme,
            ascii=arguments.ascii or settings.ascii,
            notify=arguments.notify or settings.notify,
        )
        self.is_dashboard = wants_dashboard(arguments)
        self.bus = Bus()
        self.state = State(host_name(), keep_points=None if self.is_dashboard else 1024)
        self.leave: Callable[[], object] = self.bus.close
        self.on_signal: Callable[[signal.Signals], Awaitable[None]] = self._leave_on
        self.log_since = 0.0
        """`--log` prints no line for events from before this time."""
        self._arguments = arguments
        self._manager = CommandRunManager(arguments)
        self._opened_at = time.time()
        self._only_watches = only_watches
        self._app: Dashboard | None = None
        # These commands print nothing else, so a user who redirects stdout wants these lines there.
        is_redirected = only_watches and os.isatty(2) and not os.isatty(1)
        self._log_stream = sys.stdout if is_redirected else sys.stderr

    async def show(
        self,
        sources: Sources,
        *helpers: Callable[[], Awaitable[None]],
        selected: str | None = None,
        leaving: str | None = None,
        signals: tuple[signal.Signals, ...] = LEAVING_SIGNALS,
    ) -> None:
        """Show the sources until the user leaves or `leave` is called. `helpers` run meanwhile."""
        self._manager.sources = sources
        publish = functools.partial(sources.publish, self.bus, follow=True)
        if self._only_watches and not self.is_dashboard:
            helpers = (*helpers, self._leave_when_nobody_reads)
        # gRPC would print a line of its own when a TPU's server stops. Any job has started by now.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        with anyio.open_signal_receiver(*signals) as received:

            async def handle_signals() -> None:
                async for number in received:
                    await self.on_signal(number)

            view = self._dashboard(sources, selected, leaving) if self.is_dashboard else self._log()
            async with background_tasks(
                publish, self._keep_evaluating_alerts, handle_signals, *helpers
            ):
                await view
        if self._app and self._app.return_code:  # Textual has printed the traceback.
            raise TuiwatchError("The dashboard crashed. Jobs go on without it.")

    def evaluate_alerts(self) -> list[AlertRaised]:
        """Publish the alerts that are due, and return those that are news."""
        changes = alerts.changes(self.state, time.time(), self.settings.alerts)
        self.bus.publish(*changes)
        raised = [change for change in changes if isinstance(change, AlertRaised)]
        return [
            alert for alert in raised if alerts.happened_since(self.state, alert, self._opened_at)
        ]

    def _dashboard(self, sources: Sources, run: str | None, leaving: str | None) -> Awaitable[None]:
        with _quick_imports():
            from tuiwatch.views.dashboard import Dashboard

        app = self._app = Dashboard(
            self.bus,
            actions=sources,
            manager=self._manager,
            settings=self.settings,
            selected=run,
            leaving=leaving,
            state=self.state,
        )
        self.leave = app.exit
        # Keys come, and frames go, through threads that would wait 5 ms each behind a busy reader.
        sys.setswitchinterval(0.001)
        # They were printed too, but the dashboard is about to hide that.
        self.bus.publish(
            *(Notice(level="error", message=text) for text in self._arguments.warnings)
        )
        return app.run_async()

    def _log(self) -> Awaitable[None]:
        from tuiwatch.views.log import log_lines

        given = self._arguments
        level: Level = "debug" if given.verbose else "warn" if given.quiet else "info"
        return log_lines(
            self.bus,
            self._log_stream,
            level=level,
            interval=given.interval,
            state=self.state,
            since=self.log_since,
        )

    async def _leave_when_nobody_reads(self) -> None:
        """End with the reader, as in `tuiwatch --log | head -1`, even if no line is due."""
        poller = select.poll()
        poller.register(self._log_stream, 0)  # Errors and hang-ups are reported without asking.
        while not any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0)):
            await anyio.sleep(READER_POLL_S)
        self.leave()

    async def _leave_on(self, number: signal.Signals) -> None:
        self.leave()

    async def _keep_evaluating_alerts(self) -> None:
        async with anyio.create_task_group() as tasks:
            while True:
                await anyio.sleep(ALERT_INTERVAL_S)
                for alert in self.evaluate_alerts():
                    if self.settings.notify:
                        tasks.start_soon(self._notify, self.settings.notify, alert)

    async def _notify(self, command: str, alert: AlertRaised) -> None:
        from tuiwatch.jobs.notify import notify_alert

        if problem := await notify_alert(command, alert, self.state.runs.get(alert.run or "")):
            self.bus.publish(Notice(key="notify", message=problem))


@contextlib.contextmanager
def _quick_imports() -> Iterator[None]:
    """Import with the garbage collector off, since modules are never garbage."""
    # numpy would start a thread for each core. Any job was started before this.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
