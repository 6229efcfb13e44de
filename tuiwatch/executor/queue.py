"""The trials that wait for a worker, first in and first out."""

from collections import Counter, deque

from tuiwatch.core.tasks import ChangeNotifier
from tuiwatch.executor.result import Cause, TrialResult, TrialState
from tuiwatch.executor.submission import Submission


class TrialQueue:
    def __init__(self, changes: ChangeNotifier) -> None:
        """`changes` is notified whenever a trial is added, put back or finished."""
        self.changes = changes
        self.accepting = True
        self.ended: Counter[TrialState] = Counter()
        self._waiting: deque[Submission] = deque()
        self._is_cancelled = False

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def may_have_work(self) -> bool:
        return self.accepting or bool(self._waiting)

    def add(self, trial: Submission) -> None:
        self._waiting.append(trial)
        self.changes.notify()

    async def take(self) -> Submission | None:
        """The next trial; None if there will be no more."""
        await self.changes.until(lambda: self._waiting or not self.accepting)
        return self._waiting.popleft() if self._waiting else None

    def put_back(self, trial: Submission) -> None:
        """Return a trial to the front of the queue."""
        self._waiting.appendleft(trial)
        if self._is_cancelled:
            self.cancel()
        self.changes.notify()

    def finish(self, trial: Submission, result: TrialResult, exit_code: int | None = None) -> None:
        self.ended[result.state] += 1
        trial.finish(result, exit_code)
        self.changes.notify()

    def close(self) -> None:
        """Take no more trials. Those that wait still run."""
        self.accepting = False
        self.changes.notify()

    def cancel(self) -> None:
        """Take no more trials, and cancel those that wait or are put back."""
        self._is_cancelled = True
        self.end_waiting("cancelled", "shutdown", "the executor shut down")

    def end_waiting(self, state: TrialState, cause: Cause, error: str) -> None:
        self.close()
        while self._waiting:
            trial = self._waiting.popleft()
            self.finish(trial, trial.result(state, cause, error))
