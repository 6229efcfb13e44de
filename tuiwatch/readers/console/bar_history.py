"""What one progress bar has shown so far, over all its passes."""

from collections.abc import Hashable
from dataclasses import dataclass, field

_EPOCHS_FOR_A_HABIT = 3


@dataclass(slots=True, eq=False)
class BarHistory:
    key: Hashable
    size: int | None
    is_wordless: bool
    """Whether its description names neither an epoch nor a purpose."""
    epochs_before: int
    """How many epochs had lines, and no bar, before its first frame."""
    follows_a_loss: bool
    """Whether a line had the training's loss before its first frame."""
    count: int = -1
    passes: int = 0
    has_values: bool = False
    has_only_scores: bool = False
    has_epoch: bool = False
    epoch: int | None = None
    description: Hashable = None
    epochs_kept_up_with: int = 0
    was_drawn: bool = True
    """Whether it has had a frame since the last line of training."""
    has_made_room: bool = False
    """Whether it was erased for a line, and then went on."""
    started_within: dict[Hashable, tuple[int, int]] = field(default_factory=dict)
    """The pass and count of each other bar when this one last started."""
    at_last_line: tuple[int, int | None] | None = None
    """Its count at the last line of training, and the epoch then."""

    @property
    def is_open(self) -> bool:
        return self.size is None or self.count < self.size

    @property
    def is_late(self) -> bool:
        return self.epochs_before >= _EPOCHS_FOR_A_HABIT

    @property
    def shows_an_evaluation(self) -> bool:
        return self.follows_a_loss and self.has_only_scores

    def scores_beside(self, training: "BarHistory") -> bool:
        """Whether it has no words and only scores, beside a longer bar that has more or none."""
        is_shorter = (self.size or 0) < (training.size or 0)
        may_evaluate = self.is_wordless and self.has_only_scores
        return is_shorter and may_evaluate and not training.has_only_scores
