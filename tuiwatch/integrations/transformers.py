"""For the Transformers `Trainer`."""

import contextlib
from typing import Any

from transformers import TrainerCallback

import tuiwatch
from tuiwatch.client.values import number
from tuiwatch.core.events import EndMark
from tuiwatch.integrations.throttle import ProgressThrottle

_SETTINGS = (
    *("learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("num_train_epochs", "weight_decay", "lr_scheduler_type", "warmup_steps", "optim", "seed"),
)


class TransformersCallback(TrainerCallback):  # type: ignore[misc]
    """`Trainer(..., callbacks=[TransformersCallback()])`"""

    def __init__(self) -> None:
        self._progress = ProgressThrottle()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # Only the listed settings, since the arguments also hold access tokens.
        values = {name: getattr(args, name, None) for name in _SETTINGS}
        tuiwatch.init(
            config={name: getattr(value, "value", value) for name, value in values.items()}
        )
        self.on_step_end(args, state, control)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._progress.step(state.global_step, state.max_steps or None, state.epoch)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        values = {n: v for n, v in (logs or {}).items() if n != "epoch" and number(v) is not None}
        tuiwatch.log(
            values, step=state.global_step, total=state.max_steps or None, epoch=state.epoch
        )

    def on_prediction_step(
        self, args: Any, state: Any, control: Any, eval_dataloader: Any = None, **_: Any
    ) -> None:
        total = None
        with contextlib.suppress(TypeError):  # A stream has no length.
            total = len(eval_dataloader)
        self._progress.evaluation_batch(total)

    def on_evaluate(self, *_: Any, **__: Any) -> None:
        self._progress.end_evaluation()

    def on_predict(
        self, args: Any, state: Any, control: Any, metrics: Any = None, **_: Any
    ) -> None:
        self._progress.end_evaluation()
        self.on_log(args, state, control, metrics)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        tuiwatch.publish(EndMark(step=state.global_step))
