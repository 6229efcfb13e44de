"""Publishes the run's step and total when they are news."""

from tuiwatch.core.events import Event, Progress


class Announcer:
    def __init__(self, run: str, events: list[Event]) -> None:
        self._run, self._events = run, events
        self._announced: tuple[int | None, int | None] = None, None

    def show(self, step: int | None, total: int | None, time: float | None) -> None:
        if (step, total) != self._announced:
            self._announced = step, total
            self._events.append(
                Progress(run=self._run, time=time, step=step, total=total, source="console")
            )

    def show_with_metric(self, step: int | None, total: int | None, time: float | None) -> None:
        """A metric at this step follows. It can only raise the step, and set a total."""
        shown_step, shown_total = self._announced
        if step is None or step < (shown_step or 0) or (shown_total and not total):
            self.show(step, total, time)
        self._announced = step, total
