"""What every screen shares: the state, the user's choices, and the ways to act."""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from textual.app import App
from textual.worker import Worker

from tuiwatch.core.control import GAUGES_REQUEST_S, Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.faults import report
from tuiwatch.core.scrollback import Scrollback
from tuiwatch.core.text import one_line
from tuiwatch.state import Run, State
from tuiwatch.views.actions import Actions, RunManager
from tuiwatch.views.dashboard.charts.model import MOST_CURVES, Options
from tuiwatch.views.dashboard.frame_clock import FrameClock
from tuiwatch.views.dashboard.text import Line

OUTPUT_BYTES = 1 << 20
PROBLEM_S = 10.0

_ONLY_SHOWS = "This dashboard only shows the events on its bus."


@dataclass(slots=True)
class Output:
    run: str
    attempt: int
    scrollback: Scrollback = field(default_factory=Scrollback)
    problem: str | None = None


class Context:
    def __init__(
        self,
        app: App[Any],
        state: State,
        actions: Actions | None,
        manager: RunManager | None,
    ) -> None:
        self.state = state
        self.now = self.opened_at = time.time()
        self.frames = FrameClock(state)
        self.options = Options()
        self.last_log_line: Line = []
        """The latest line that `--log` would have printed."""
        self.refused_answers: dict[str, str] = {}
        """What was typed into a dialog and refused, by its question. It is offered again."""
        self._marked: list[str] = []
        self._app = app
        self._actions, self._manager = actions, manager
        self._output: Output | None = None
        self._gauges_asked_at: dict[str, float] = {}
        self._loaded: set[str | None] = set()

    @property
    def actions(self) -> Actions:
        if self._actions is None:
            raise TuiwatchError(_ONLY_SHOWS)
        return self._actions

    @property
    def manager(self) -> RunManager:
        if self._manager is None:
            raise TuiwatchError(_ONLY_SHOWS)
        return self._manager

    @property
    def marked(self) -> list[Run]:
        """The runs whose curves are laid over each other, in the order marked."""
        return [self.state.runs[run] for run in self._marked if run in self.state.runs]

    def toggle_marks(self, runs: Iterable[Run]) -> None:
        """Mark the runs, or unmark them if they all are marked."""
        ids, marked = [run.id for run in runs], [run.id for run in self.marked]
        if set(ids) <= set(marked):
            self._marked = [run for run in marked if run not in ids]
        elif len(together := list(dict.fromkeys(marked + ids))) < MOST_CURVES:
            self._marked = together
        else:
            self.say(f"At most {MOST_CURVES - 1} runs can be marked.")

    def clear_marks(self) -> None:
        self._marked = []

    def say(self, text: str) -> None:
        self._app.notify(one_line(text), markup=False)

    def show_error(self, text: str) -> None:
        self._app.notify(one_line(text), severity="error", timeout=PROBLEM_S, markup=False)

    def act(self, call: Callable[[], Awaitable[Iterable[str] | None]], done: str = "") -> None:
        """Make the call in the background. Then say `done` and what it returned, or its error."""

        async def work() -> None:
            try:
                if said := " ".join(filter(None, [done, *(await call() or ())])):
                    self.say(said)
            except Exception as error:
                self.show_error(report(error))
            self.frames.draw_soon()

        self.start(work)

    def load(self, run: Run | None) -> None:
        """Ask once for all of a run's points. With None, ask for the older runs."""
        wanted = run.id if run else None
        if self._actions and wanted not in self._loaded:
            self._loaded.add(wanted)
            self.act(lambda: self.actions.load(wanted))

    def watch_gauges(self, run: Run) -> None:
        """A Slurm job's gauges are read only for as long as they are asked for now and then."""
        is_due = self.now - self._gauges_asked_at.get(run.id, 0.0) >= GAUGES_REQUEST_S
        if self._actions and run.slurm_job and run.status == "running" and is_due:
            self._gauges_asked_at[run.id] = self.now
            self.start(functools.partial(self._ask_for_gauges, run))

    def request(self, run: Run, request: Request, done: str) -> None:
        self.act(lambda: self.actions.request(run.id, request), done)

    def output_of(self, run: Run) -> Output:
        """Only one run's output is followed at a time."""
        known = self._output
        if known is None or (known.run, known.attempt) != (run.id, run.attempts):
            known = self._output = Output(run.id, run.attempts)
            self.start(functools.partial(self._follow, known), group="output", exclusive=True)
        return known

    def start(self, work: Callable[[], Awaitable[None]], **options: Any) -> Worker[Any]:
        """Run `work` in the background, as one of the app's workers."""
        return self._app.run_worker(work, **options)

    async def _ask_for_gauges(self, run: Run) -> None:
        with contextlib.suppress(TuiwatchError):  # Its host is out of reach, which is shown.
            await self.actions.request(run.id, Request(action="gauges"))

    async def _follow(self, output: Output) -> None:
        try:
            chunks = self.actions.output(output.run, follow=True, tail_bytes=OUTPUT_BYTES)
            began = time.monotonic()
            async with contextlib.aclosing(chunks):  # type: ignore[type-var]
                async for chunk in chunks:
                    output.scrollback.feed(chunk)
                    if time.monotonic() - began < 1:
                        self.frames.draw_soon()
        except Exception as error:
            output.problem = report(error)
            self.frames.draw_soon()
