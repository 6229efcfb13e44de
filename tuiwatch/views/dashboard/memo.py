"""Spares a frame the work that grows with the runs or their series, while none has changed."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from tuiwatch.state import Run

T = TypeVar("T")


class Memo(Generic[T]):
    """Keeps the last result of a computation."""

    def __init__(self) -> None:
        self._known: tuple[object, T] | None = None

    def get(self, basis: object, compute: Callable[[], T]) -> T:
        """`basis` is all that the result depends on."""
        if self._known is None or self._known[0] != basis:
            self._known = basis, compute()
        return self._known[1]


def revision_of(runs: Iterable[Run]) -> object:
    """Equal only for the same runs, with no event in between."""
    listed = list(runs)
    return listed, [run.revision for run in listed]
