"""What the command palette finds: the screen's actions, every run, and the metrics."""

import functools
from collections.abc import Iterator
from typing import cast

from rich.text import Text
from textual.command import DiscoveryHit, Hit, Hits, Provider

from tuiwatch.core.text import one_line
from tuiwatch.views import formatting
from tuiwatch.views.activity import activity
from tuiwatch.views.dashboard.keys import is_movement
from tuiwatch.views.dashboard.screens.base import Command, DashboardScreen

_MOST_HITS = 100
_TITLE_WIDTH = 60


class DashboardCommands(Provider):
    async def startup(self) -> None:
        screen = cast(DashboardScreen, self.screen)
        self._actions = list(_actions(screen))
        self._commands = [*self._actions, *screen.commands(), *_runs(screen)]

    async def discover(self) -> Hits:
        for command in self._actions:
            yield DiscoveryHit(_display(command, []), command.call, text=command.title)

    async def search(self, query: str) -> Hits:
        """Every word must be in the title. Fuzzy matching would find nearly any sentence."""
        words = query.casefold().split()
        found = [c for c in self._commands if all(word in c.title.casefold() for word in words)]
        for command in sorted(found, key=lambda each: len(each.title))[:_MOST_HITS]:
            score = len(query) / (len(command.title) + len(query))
            yield Hit(score, _display(command, words), command.call, text=command.title)


def _actions(screen: DashboardScreen) -> Iterator[Command]:
    described = sorted(screen.described_bindings(), key=lambda each: is_movement(each[1].binding))
    for keys, (node, binding, *_) in described:
        call = functools.partial(screen.app.run_action, binding.action, node)
        yield Command(binding.tooltip, call, keys)
    yield Command("Choose another theme", screen.app.search_themes)


def _runs(screen: DashboardScreen) -> Iterator[Command]:
    state = screen.context.state
    for run in formatting.in_order(state.runs.values()):
        call = functools.partial(screen.open_run, run)
        yield Command(f"Open {state.label(run)}", call, activity(state, run)[0])


def _display(command: Command, words: list[str]) -> Text:
    """As `Text`, since a string would be taken for markup."""
    text = Text(one_line(command.title))
    text.highlight_words(words, "bold underline", case_sensitive=False)
    text.pad_right(max(_TITLE_WIDTH - text.cell_len, 0))
    return text.append(f"   {one_line(command.hint)}", "dim")
