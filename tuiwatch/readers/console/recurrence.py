"""How the lines of one kind stand among the other lines of an output."""

from dataclasses import dataclass


@dataclass(slots=True)
class Recurrence:
    returns: int = 0
    """How often the kind came back after lines of another kind that count or measure."""
    has_seen_progress: bool = False
    """Whether a line that counts, or that has a loss, came between two of its lines."""
    always_follows_a_run: bool = True
    """Whether a line such as `Fold 2` came between every two of its lines."""
    gaps_with_a_counter: int = 0
    """How often a named counter or a bar came between two of its lines."""
    gaps_with_a_loss: int = 0
    """How often none did, but a few lines with a loss or a reward."""
    is_from_the_start: bool = True
    """Whether it first came by the second line that has a loss or a reward."""
    headed_as_evaluation: int = 0
    """How many of its lines stood under an evaluation's heading, after some training."""
    share: float = 1.0
    """Its part of the lines with numbers, from its first line to its last."""
