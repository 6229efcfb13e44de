"""What every page shares: the state, the user's choices, and the ways to act."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.faults import report
from tuiwatch.core.scrollback import Scrollback
from tuiwatch.state import Run, State
from tuiwatch.views.actions import Actions
from tuiwatch.views.dashboard.charts.model import Options
from tuiwatch.views.dashboard.keys import Key
from tuiwatch.views.dashboard.text import Line

OUTPUT_BYTES = 1 << 20
MESSAGE_S = 8.0

BackgroundTask = Callable[[], Awaitable[None]]


@dataclass(slots=True)
class Question:
    """Shown on the last line, until a key answers it."""

    text: str
    answers: dict[str, Callable[[], None]]


@dataclass(slots=True)
class Entry:
    """A line being typed. `change` is called with the text after every key."""

    prompt: str
    text: str
    change: Callable[[str], None]


@dataclass(slots=True)
class Output:
    run: str
    scrollback: Scrollback = field(default_factory=Scrollback)
    problem: str | None = None


class OpenPage(Protocol):
    """What the app needs of a page. `pages.base.Page` describes each member."""

    @property
    def run_id(self) -> str | None: ...

    def lines(self, width: int, height: int) -> list[Line]: ...

    def keys(self) -> Sequence[Key]: ...

    def click(self, x: int, y: int, *, double: bool) -> None: ...


class Context:
    def __init__(
        self,
        state: State,
        actions: Actions | None,
        start: Callable[[BackgroundTask, str | None], None],
        redraw: Callable[[], None],
    ) -> None:
        """`start` runs work in the background, ending any other of the same group."""
        self.state = state
        self.now = time.time()
        self.pages: list[OpenPage] = []
        self.compared: list[str] = []
        self.options = Options()
        self.prompt: Question | Entry | None = None
        self.last_log_line: Line = []
        """The latest line that `--log` would have printed."""
        self._actions = actions
        self._start = start
        self._redraw = redraw
        self._message: tuple[float, Line] = 0.0, []
        self._output: Output | None = None
        self._loaded: set[str | None] = set()

    @property
    def message(self) -> Line:
        said_at, line = self._message
        return line if time.monotonic() - said_at < MESSAGE_S and line else self.last_log_line

    def say(self, text: str, style: str = "plain") -> None:
        self._message = time.monotonic(), [(f" {text}", style)]

    def close_pages_of_removed_runs(self) -> None:
        for index, page in enumerate(self.pages):
            if page.run_id is not None and page.run_id not in self.state.runs:
                del self.pages[index:]
                self.prompt = None
                self.say("That run has been removed.")
                return

    def act(self, call: Callable[[Actions], Awaitable[None]], done: str = "") -> None:
        async def work() -> None:
            try:
                await call(self._require_actions())
                if done:
                    self.say(done)
            except Exception as error:
                self.say(report(error), "bad")
            self._redraw()

        self._start(work, None)

    def load(self, run: str | None) -> None:
        """Have a run's history fetched, or with None the older runs."""
        if self._actions and run not in self._loaded:
            self._loaded.add(run)
            self.act(lambda actions: actions.load(run))

    def request(self, run: Run, request: Request, done: str) -> None:
        self.act(lambda actions: actions.request(run.id, request), done)

    def ask_to_stop(self, run: Run) -> None:
        name = self.state.label(run)
        if run.finished:
            self.say(f"{name} has ended already.")
            return
        answers = {"y": lambda: self.request(run, Request(action="stop"), f"Stopping {name}.")}
        self.prompt = Question(f"Stop {name}? y yes, any other key no", answers)

    def output_of(self, run: Run) -> Output:
        """Only one run's output is followed at a time."""
        if self._output is None or self._output.run != run.id:
            output = self._output = Output(run.id)
            self._start(lambda: self._follow(output), "output")
        return self._output

    async def _follow(self, output: Output) -> None:
        try:
            chunks = self._require_actions().output(
                output.run, follow=True, tail_bytes=OUTPUT_BYTES
            )
            began = time.monotonic()
            async with contextlib.aclosing(chunks):  # type: ignore[type-var]
                async for chunk in chunks:
                    output.scrollback.feed(chunk)
                    if time.monotonic() - began < 1:
                        self._redraw()
        except Exception as error:
            output.problem = report(error)
            self._redraw()

    def _require_actions(self) -> Actions:
        if self._actions is None:
            raise TuiwatchError("This dashboard only shows the events on its bus.")
        return self._actions
