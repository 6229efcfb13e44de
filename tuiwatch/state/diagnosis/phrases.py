"""The wording that several verdicts share."""

from collections.abc import Sequence

from tuiwatch.state.diagnosis.activities import Activity
from tuiwatch.state.diagnosis.roles import Trainer

DOING: dict[Activity, str] = {
    "compute": "computing",
    "data": "waiting for data",
    "checkpoint": "saving checkpoints",
    "logging": "logging",
    "compile": "compiling",
    "communication": "collectives",
    "startup": "importing modules",
    "waiting": "waiting",
}
_MOST_LISTED = 8


def percent(share: float) -> str:
    return f"{100 * share:.0f}%"


def ranks_of(trainers: Sequence[Trainer]) -> tuple[int, ...]:
    return tuple(trainer.rank for trainer in trainers if trainer.rank is not None)


def ranks_text(ranks: Sequence[int]) -> str:
    """`rank 2`, or `ranks 0, 1 and 3`; `the job` if it has no ranks."""
    if len(ranks) < 2:
        return f"rank {ranks[0]}" if ranks else "the job"
    if len(ranks) > _MOST_LISTED:
        return f"ranks {', '.join(map(str, ranks[:3]))} and {len(ranks) - 3} more"
    return f"ranks {', '.join(map(str, ranks[:-1]))} and {ranks[-1]}"


def ranks_with_verb(ranks: Sequence[int], one: str, several: str) -> str:
    """The ranks with the form of a verb that fits: `rank 2 waits`, `ranks 0 and 1 wait`."""
    return f"{ranks_text(ranks)} {several if len(ranks) > 1 else one}"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
