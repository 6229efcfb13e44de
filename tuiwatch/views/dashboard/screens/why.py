"""Why a job is stuck or slow."""

import time
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType

from tuiwatch.core.faults import report
from tuiwatch.core.observation import DEFAULT_SECONDS
from tuiwatch.core.units import format_local
from tuiwatch.state import Run
from tuiwatch.state.diagnosis import diagnose, subject_of
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, DashboardScreen
from tuiwatch.views.dashboard.text import Line, paragraph
from tuiwatch.views.dashboard.widgets.bars import KeyFooter
from tuiwatch.views.dashboard.widgets.text_view import TextView
from tuiwatch.views.formatting import Tone
from tuiwatch.views.why import finding_lines

LONGER_SECONDS = 30


class WhyScreen(DashboardScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("w", f"sample({DEFAULT_SECONDS})", "Sample the job again", "again"),
        key("l", f"sample({LONGER_SECONDS})", f"Sample it for {LONGER_SECONDS} s", "longer"),
        BACK,
        *GLOBAL_KEYS,
    ]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._text = TextView("The finding", classes="panel fill")
        self._run: Run | None = None
        self._lines: list[tuple[str, Tone]] = []
        self._sampled_at: float | None = None

    def compose(self) -> ComposeResult:
        yield from (self._text, KeyFooter())

    @property
    def has_lost_its_run(self) -> bool:
        return self._run is not None and self._run.id not in self.state.runs

    def prepare(self, *arguments: Any) -> None:
        """Takes the run."""
        [self._run] = arguments
        self.action_sample(DEFAULT_SECONDS)

    def update(self) -> None:
        if self._run:
            now = self.context.now
            when = f"  at {format_local(self._sampled_at, now)}" if self._sampled_at else ""
            self._text.set_titles([(f"Why: {self.state.label(self._run)}", "bold"), (when, "dim")])
            self._text.show_text([row for line in self._lines for row in self._wrapped(*line)])

    def action_sample(self, seconds: int) -> None:
        self._lines, self._sampled_at = [(f"Sampling its processes for {seconds} s…", "dim")], None
        self._text.jump_to(x=0, y=0)
        self._sample(seconds)
        self.draw()

    def _wrapped(self, text: str, tone: Tone) -> list[Line]:
        indent = 1 + len(text) - len(text.lstrip())
        return paragraph(text.lstrip(), self.inner_width - 1, tone, indent) or [[]]

    @work(exclusive=True)
    async def _sample(self, seconds: int) -> None:
        run = self._run
        assert run, "`prepare` comes first"
        try:
            subject = subject_of(run, self.state.label(run), seconds)
            observation = await self.context.manager.observe(run, subject)
            self._sampled_at = time.time()
            self._lines = finding_lines(diagnose(observation, run, self._sampled_at))
        except Exception as error:
            self._lines = [(report(error), "plain")]
        self.draw()
