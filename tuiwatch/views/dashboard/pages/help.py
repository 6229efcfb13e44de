"""Every key of the page beneath."""

from collections.abc import Sequence

from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import Key
from tuiwatch.views.dashboard.pages.base import Scrolling
from tuiwatch.views.dashboard.text import Line, cell, rule


class HelpPage(Scrolling):
    def __init__(self, context: Context, keys: Sequence[Key]) -> None:
        super().__init__(context)
        self._keys = keys

    def text(self, width: int) -> list[Line]:
        rows = [[cell(k.shown, 8, "key", right=True), (f"  {k.help}", "plain")] for k in self._keys]
        mouse = [cell("mouse", 8, "key", right=True), ("  Click, double-click and scroll", "plain")]
        return [rule([(" Keys", "bold")], width), *rows, mouse]
