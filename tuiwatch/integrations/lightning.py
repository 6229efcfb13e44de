"""For Lightning's `Trainer`, under either of the package's names."""

import math
import sys
from importlib.util import find_spec
from typing import Any

import tuiwatch
from tuiwatch.core.events import EndMark
from tuiwatch.integrations.throttle import ProgressThrottle

if "lightning" not in sys.modules and (
    "pytorch_lightning" in sys.modules or not find_spec("lightning")
):
    from pytorch_lightning import Callback
else:
    from lightning.pytorch import Callback


class LightningCallback(Callback):  # type: ignore[misc]
    """`Trainer(callbacks=[LightningCallback()])`. It logs every `log_every_n_steps`."""

    def __init__(self) -> None:
        self._progress = ProgressThrottle()
        self._total: int | None = None
        self._logged: dict[str, Any] = {}
        self._logged_step = 0
        self._points: dict[str, tuple[int, float]] = {}

    def on_train_start(self, trainer: Any, module: Any) -> None:
        tuiwatch.init(config=dict(module.hparams))
        self._total = _count(trainer.estimated_stepping_batches)
        self._progress.step(trainer.global_step, self._total)

    def on_train_batch_end(self, trainer: Any, *_: Any) -> None:
        step = trainer.global_step
        self._progress.step(step, self._total)
        if step != self._logged_step and step % max(trainer.log_every_n_steps, 1) == 0:
            self._logged_step = step
            self._log(trainer)

    def on_validation_batch_end(
        self,
        trainer: Any,
        module: Any,
        outputs: Any,
        batch: Any,
        index: int,
        dataloader_idx: int = 0,
    ) -> None:
        if not trainer.sanity_checking:
            self._evaluated(trainer.num_val_batches)

    def on_test_batch_end(
        self,
        trainer: Any,
        module: Any,
        outputs: Any,
        batch: Any,
        index: int,
        dataloader_idx: int = 0,
    ) -> None:
        self._evaluated(trainer.num_test_batches)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        self._progress.end_evaluation()
        if trainer.sanity_checking:  # Skip its values: they cover two batches before training.
            self._logged = dict(trainer.callback_metrics)
        else:
            self._log(trainer)

    def on_test_end(self, trainer: Any, module: Any) -> None:
        self.on_validation_end(trainer, module)

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        self._log(trainer)  # What the module logged at the end of the epoch before.

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._log(trainer)
        tuiwatch.publish(EndMark(step=trainer.global_step))

    def _evaluated(self, batches: Any) -> None:
        self._progress.evaluation_batch(
            _count(sum(batches) if isinstance(batches, list) else batches)
        )

    def _log(self, trainer: Any) -> None:
        # Lightning keeps every name's last tensor, so a new tensor is what marks a new value.
        # Validation copies the training tensors, which then repeat a point.
        metrics, fresh = trainer.callback_metrics, {}
        for name, tensor in metrics.items():
            if tensor is not self._logged.get(name):
                point = trainer.global_step, float(tensor)
                if point != self._points.get(name):
                    self._points[name], fresh[name] = point, point[1]
        self._logged = dict(metrics)
        if fresh:
            tuiwatch.log(fresh, trainer.global_step, self._total, trainer.current_epoch)


def _count(number: float) -> int | None:
    return int(number) if 0 < number < math.inf else None
