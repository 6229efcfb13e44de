"""Publishes a pod run's status and notices, both as events and in the run's receipt."""

from collections.abc import Callable

from tuiwatch.core.events import Notice, PodStatus, RunEvent
from tuiwatch.core.text import one_line
from tuiwatch.pods.receipt import ReceiptFile


class Publisher:
    def __init__(self, run: str, publish: Callable[[RunEvent], None], file: ReceiptFile) -> None:
        self._run, self._publish, self._file = run, publish, file
        self._warned: dict[str, str] = {}

    def publish(self, event: RunEvent) -> None:
        receipt = self._file.receipt
        if isinstance(event, PodStatus):
            receipt.may_bill = event.state not in ("unavailable", "deleted", "kept")
        elif isinstance(event, Notice) and event.key and event.level == "info":
            receipt.warnings.pop(event.key, None)
        elif isinstance(event, Notice) and event.key:
            receipt.warnings[event.key] = one_line(event.message)
        self._file.save()
        self._publish(event)

    def warn(self, key: str, message: str) -> None:
        """Publish a warning, unless it repeats the last one under `key`."""
        if self._warned.get(key) != message:
            self._warned[key] = message
            self.publish(Notice(run=self._run, key=key, level="error", message=one_line(message)))

    def inform(self, key: str, message: str) -> None:
        """Publish a plain notice, which replaces any warning under `key`."""
        self._warned.pop(key, None)
        self.publish(Notice(run=self._run, key=key, level="info", message=one_line(message)))

    def clear_warning(self, key: str, message: str) -> None:
        """Replace the warning under `key` with `message`. Does nothing if there is no warning."""
        if key in self._file.receipt.warnings:
            self.inform(key, message)

    def set_results_fetched(self, *, fetched: bool) -> None:
        self._file.receipt.lacks_results = not fetched
        self._file.save()

    @property
    def are_paths_missing(self) -> bool:
        return self._file.receipt.lacks_paths

    def set_paths_missing(self, *, missing: bool) -> None:
        self._file.receipt.lacks_paths = missing
        self._file.save()

    def set_leftovers_stopped(self) -> None:
        self._file.receipt.stopped_leftovers = True
        self._file.save()

    def set_no_pod(self) -> None:
        """Note in the receipt that no pod was created, so nothing can be billing."""
        self._file.receipt.may_bill = False
        self._file.save()
