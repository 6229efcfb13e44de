"""What the screens have in common."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol, cast

from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType
from textual.containers import Horizontal
from textual.events import ScreenResume
from textual.widgets import Input, Tab, Tabs

from tuiwatch.core.faults import report
from tuiwatch.state import Run
from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.faults import FAILED
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.parts.alerts import is_current
from tuiwatch.views.dashboard.parts.hosts import machine_line
from tuiwatch.views.dashboard.textual_internals import CoverableScreen
from tuiwatch.views.dashboard.widgets.bars import TabBar
from tuiwatch.views.dashboard.widgets.lines import Lines

FRAMED_FROM = 100, 30
"""On a narrower or lower terminal, panels keep only the top of their frame."""
MAIN_SCREENS = ("overview", "compare", "devices", "alerts")

BACK = key("escape,backspace", "back", "Go back", "back")
COMPARE = key("c", "go_to('compare')", "Compare the runs")
GLOBAL_KEYS = [
    COMPARE,
    key("d", "go_to('devices')", "Show the devices and their processes"),
    key("a", "go_to('alerts')", "Show the alerts"),
    key("T", "app.toggle_theme", "Switch between the light and the dark theme"),
    key("ctrl+p", "app.command_palette", "Find any action, run or metric", "commands"),
    key("question_mark", "go_to('help')", "Show this screen's keys", "help"),
    key("q", "app.leave", "Leave. Jobs go on without the dashboard", "quit"),
]
"""They come last in each screen's bindings, and so at the end of its footer."""


class Command(NamedTuple):
    """Something that the palette can find."""

    title: str
    call: Callable[[], Any]
    hint: str = ""


class Navigation(Protocol):
    """How a screen leads to another."""

    async def show(self, name: str, *arguments: Any) -> None: ...

    async def toggle(self, name: str, *arguments: Any) -> None: ...

    def back(self) -> None: ...

    def confirm(self, question: str, then: Callable[[], object]) -> None: ...


class DashboardScreen(CoverableScreen, inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self.state = context.state
        self._problem: str | None = None
        self._styled_with: str | None = None

    def on_mount(self) -> None:
        self._styled_with = self.app.theme

    @property
    def navigator(self) -> Navigation:
        return cast(Any, self.app).navigator  # type: ignore[no-any-return]

    @property
    def has_lost_its_run(self) -> bool:
        """Whether the screen is about a run that has been removed."""
        return False

    @property
    def is_small(self) -> bool:
        return self.app.size.width < FRAMED_FROM[0] or self.app.size.height < FRAMED_FROM[1]

    @property
    def inner_width(self) -> int:
        """The width inside a panel that spans the screen."""
        return max(self.app.size.width - (0 if self.is_small else 2), 1)

    @property
    def frame_height(self) -> int:
        return 1 if self.is_small else 2

    @property
    def title_column(self) -> int:
        """The column inside a panel above which Textual starts the panel's title."""
        return 1 if self.is_small else 2

    def current_run(self) -> Run | None:
        """The run that keys such as `x` act on."""
        return None

    def prepare(self, *arguments: Any) -> None:
        """Take what the screen is to show, just before it is shown."""

    def draw_ahead(self, beneath: "DashboardScreen") -> None:
        """While hidden, draw what the screen would show if a key on `beneath` opened it now."""

    def update(self) -> None:
        """Give each widget what it is to show now."""
        raise NotImplementedError

    def commands(self) -> Iterator[Command]:
        """What the palette finds here, besides the keys' actions and the runs."""
        return iter(())

    def draw(self) -> None:
        if not self.is_mounted:
            return
        if self.is_active:
            self.context.frames.note_drawn()
        if self.has_class("-small") != self.is_small:
            self.set_class(self.is_small, "-small")
        try:
            self.update()
        except Exception as error:  # One odd run must not end the dashboard.
            if (problem := f"This screen {FAILED}: {report(error)}") != self._problem:
                self._problem = problem
                self.context.show_error(problem)

    def described_bindings(self) -> list[tuple[str, ActiveBinding]]:
        """Each action that has help, with all of its keys."""
        keys: dict[str, list[str]] = {}
        first: dict[str, ActiveBinding] = {}
        for active in self.active_bindings.values():
            if help_text := active.binding.tooltip:
                keys.setdefault(help_text, []).append(self.app.get_key_display(active.binding))
                first.setdefault(help_text, active)
        return [(" ".join(keys[help_text]), active) for help_text, active in first.items()]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """While the user types, the screen's keys are the input's."""
        return not isinstance(self.focused, Input)

    def on_screen_resume(self, event: ScreenResume) -> None:
        # Styling every widget again is half of what a change of screens costs.
        event.refresh_styles = self._styled_with != self.app.theme
        self._styled_with = self.app.theme
        if not self.outer_size:  # Otherwise Textual would first lay out and paint an empty screen.
            self.draw()

    def on_resize(self) -> None:
        self.draw()

    def action_back(self) -> None:
        self.navigator.back()

    async def action_go_to(self, name: str) -> None:
        await self.navigator.toggle(name, self)

    async def open_run(self, run: Run, tab: str | None = None) -> None:
        """A trial has a screen of its own, so that going back leads to its sweep."""
        await self.navigator.show("trial" if run.parent in self.state.runs else "run", run, tab)


class MainScreen(DashboardScreen):
    """One of the screens that the tabs at the top lead to."""

    TAB: ClassVar[str]

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._machine = Lines("The machine", classes="fill")
        self._tabs = {name: Tab(name.capitalize(), id=name) for name in MAIN_SCREENS}
        self._tab_bar = TabBar(*self._tabs.values(), active=self.TAB)
        self._alert_count = 0

    def compose(self) -> ComposeResult:
        yield Horizontal(self._machine, self._tab_bar, classes="line")

    def update(self) -> None:
        state, context = self.state, self.context
        self._machine.show(lambda width, _: [machine_line(state, context.now, width)])
        count = sum(is_current(state, alert, context.opened_at) for alert in state.alerts.values())
        if count != self._alert_count:
            self._alert_count = count
            self._tabs["alerts"].label = f"Alerts ({count})" if count else "Alerts"
            self._tabs["alerts"].set_class(count > 0, "-warning")

    async def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if event.tab.id and event.tab.id != self.TAB:
            self._tab_bar.active = self.TAB
            await self.navigator.show(event.tab.id, self)
