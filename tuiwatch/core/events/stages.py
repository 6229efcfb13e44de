"""Counted work: stages and their items, uploads and judging."""

from typing import ClassVar

from tuiwatch.core.events.base import RunEvent


class StageStarted(RunEvent, frozen=True, kw_only=True, tag="stage"):
    """A stage begins, or begins again from nothing."""

    stage: str
    total: int | None = None


class ItemDone(RunEvent, frozen=True, kw_only=True, tag="item_done"):
    """One item of a stage succeeded."""

    stage: str
    item: str


class ItemFailed(RunEvent, frozen=True, kw_only=True, tag="item_failed"):
    """One item of a stage failed. It counts only if it will not be retried."""

    stage: str
    item: str
    error: str
    retryable: bool = False


class StageFinished(RunEvent, frozen=True, kw_only=True, tag="stage_finished"):
    """A stage is over, perhaps below its total."""

    stage: str


class UploadProgress(RunEvent, frozen=True, kw_only=True, tag="upload"):
    """How much of `name` has been sent."""

    droppable: ClassVar[bool] = True

    name: str
    sent_bytes: int
    total_bytes: int

    @property
    def topic(self) -> object:
        return type(self), self.run, self.name


class JudgingProgress(RunEvent, frozen=True, kw_only=True, tag="judging"):
    """How many answers of the comparison `name` have been judged."""

    name: str
    judged: int
    total: int
