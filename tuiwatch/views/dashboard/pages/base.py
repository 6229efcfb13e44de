"""What a page is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from tuiwatch.views.dashboard.context import Context
from tuiwatch.views.dashboard.keys import Key, movement
from tuiwatch.views.dashboard.text import Line, padded


def clamp(value: int, count: int) -> int:
    return max(min(value, count - 1), 0)


class Page(ABC):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.state = context.state

    @abstractmethod
    def lines(self, width: int, height: int) -> list[Line]: ...

    @abstractmethod
    def keys(self) -> Sequence[Key]: ...

    @property
    def run_id(self) -> str | None:
        """The run that this page is about, and cannot outlive."""
        return None

    def click(self, x: int, y: int, *, double: bool) -> None:  # noqa: B027 (most have nothing to click)
        """`y` counts from the page's first line."""


class Scrolling(Page):
    """A page of text that may be longer than the screen."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._top = 0

    @abstractmethod
    def text(self, width: int) -> list[Line]: ...

    def lines(self, width: int, height: int) -> list[Line]:
        text = self.text(width)
        self._top = clamp(self._top, len(text) - height + 1)
        return padded(text[self._top :], height)

    def keys(self) -> Sequence[Key]:
        return [movement(self._scroll, "Scroll", "scroll")]

    def _scroll(self, by: int) -> None:
        self._top += by
