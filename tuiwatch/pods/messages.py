"""A pod run's news, which goes both to its journal and to its receipt."""

from collections.abc import Callable

from tuiwatch.core.events import Notice, PodStatus, RunEvent
from tuiwatch.core.text import one_line
from tuiwatch.pods.receipt import ReceiptFile


class Messages:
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
        """Only if it is not what was last said under that key."""
        if self._warned.get(key) != message:
            self._warned[key] = message
            self.publish(Notice(run=self._run, key=key, level="error", message=one_line(message)))

    def inform(self, key: str, message: str) -> None:
        self._warned.pop(key, None)
        self.publish(Notice(run=self._run, key=key, level="info", message=one_line(message)))

    def withdraw(self, key: str, message: str) -> None:
        """Say that a warning no longer holds, if there was one."""
        if key in self._file.receipt.warnings:
            self.inform(key, message)

    def note_results(self, *, are_here: bool) -> None:
        self._file.receipt.lacks_results = not are_here
        self._file.save()

    def note_no_pod(self) -> None:
        self._file.receipt.may_bill = False
        self._file.save()
