"""A loop may print every 100 steps of the whole run, but name only the epoch and the batch.

Its counts then shift from one epoch to the next, which shows an epoch's length: after `epoch 1,
iters 200`, `epoch 2, iters 70` says that it is 230.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

_FEWEST_GAPS = 3
"""Two give the period and the length, and the third has to agree."""


class PrintPeriod(NamedTuple):
    steps: int
    epoch_length: int

    def length_between(self, before: int, after: int, epochs: int) -> int | None:
        """An epoch's, by the counts of two lines in a row. A later attempt may have other data."""
        length, rest = divmod(self.steps + before - after, epochs)
        return length if not rest and length >= max(before, after) else None


def print_period(epochs: Sequence[float], counts: Sequence[float]) -> PrintPeriod | None:
    """Goes by the lines up to the first restart."""
    if not all(map(math.isfinite, [*epochs, *counts])):
        return None
    places = [(int(epoch), int(count)) for epoch, count in zip(epochs, counts, strict=True)]
    pairs = list(itertools.takewhile(lambda pair: pair[0] < pair[1], itertools.pairwise(places)))
    gaps = {(b[0] - a[0], b[1] - a[1]) for a, b in pairs}
    first_counts = {places[0][1], *(b[1] for a, b in pairs if a[0] < b[0])}
    if len(pairs) < _FEWEST_GAPS or len(gaps) != 2 or len(first_counts) < 2:
        return None
    (fewer_epochs, rise), (more_epochs, fall) = sorted(gaps)
    length = rise - fall
    period = fewer_epochs * length + rise
    if more_epochs != fewer_epochs + 1 or period <= 0 or length < max(b[1] for _, b in pairs):
        return None
    return PrintPeriod(period, length) if length % period else None
