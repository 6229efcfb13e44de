"""`Trial`, the argument that a trial's function is called with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tuiwatch.client.calls import log_to
from tuiwatch.client.session import Session, current


@dataclass(kw_only=True, eq=False)
class Trial:
    """One set of hyperparameters to train with.

    To try a model without an executor, make one yourself: `objective(Trial(params={"lr": 0.1}))`.
    """

    id: str = ""
    """The id of the trial's run."""
    params: dict[str, Any] = field(default_factory=dict)
    data: Any = None
    """What the model's set-up function returned; without one, the data source."""
    device: str = "cpu"
    """`cuda` or `cpu`. The worker sees only its own GPUs."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    """Values that all trials share. They may change while this one runs."""
    scope: str = ""
    """A failure that is reported in exactly this scope stops this trial."""
    _notify: Callable[[str, str, str], None] | None = field(default=None, repr=False)
    _session: Session | None = field(default=None, repr=False)

    def log(
        self,
        values: Mapping[str, Any],
        step: int | None = None,
        *,
        total: int | None = None,
        epoch: float | None = None,
    ) -> None:
        """As `tuiwatch.log`, to this trial from any thread. A trial is paused and pruned here."""
        log_to(self._session or current(), values, step, total, epoch)

    def report_failure(self, scope: str, id: str, message: str = "") -> None:
        """Stop every running trial in `scope`, this one too, unless `id` was reported before."""
        if self._notify:
            self._notify(str(scope), str(id), str(message))
