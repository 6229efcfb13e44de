"""What differed between two runs."""

from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import BindingType

from tuiwatch.core.code_changes import CodeChanges
from tuiwatch.core.faults import report
from tuiwatch.state import Run
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.screens.base import BACK, GLOBAL_KEYS, DashboardScreen
from tuiwatch.views.dashboard.widgets.bars import KeyFooter
from tuiwatch.views.dashboard.widgets.text_view import TextView
from tuiwatch.views.diff import diff_lines


class DiffScreen(DashboardScreen):
    BINDINGS: ClassVar[list[BindingType]] = [BACK, *GLOBAL_KEYS]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._text = TextView("The differences", classes="panel fill")
        self._runs: tuple[Run, ...] = ()
        self._changes = CodeChanges()

    def compose(self) -> ComposeResult:
        yield from (self._text, KeyFooter())

    @property
    def has_lost_its_run(self) -> bool:
        return any(run.id not in self.state.runs for run in self._runs)

    def prepare(self, *arguments: Any) -> None:
        """Takes the two runs."""
        self._runs, self._changes = arguments, CodeChanges(notes=["Comparing the code…"])
        self._text.jump_to(x=0, y=0)
        self._compare_code()

    def update(self) -> None:
        if self._runs:
            lines = diff_lines(
                self.state, self._runs[0], self._runs[1], self._changes, self.context.now
            )
            self._text.set_titles([("What differed", "bold")])
            self._text.show_text([[(f" {text.expandtabs(4)}", tone)] for text, tone in lines])

    @work(exclusive=True)
    async def _compare_code(self) -> None:
        try:
            self._changes = await self.context.manager.code_changes(*self._runs)
        except Exception as error:
            self._changes = CodeChanges(notes=[f"The code was not compared. {report(error)}"])
        self.draw()
