"""How a column of numbers has behaved so far. Roles are inferred from this, in every format."""

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

MOST_GROUPS = 12
"""A whole number that cycles through more values than this is a counter, and not a label."""

_REGULAR_SHARE = 0.6
_MOST_STRIDES = 3
"""A counter's usual one, and shorter ones at the start and the end of an epoch."""
_MOVES_FOR_A_COURSE = 3
_POINTS_FOR_A_TREND = 5
_TREND_IN_DEVIATIONS = 3.0
_CHECKS = frozenset({1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 96, 128})
HISTORY_ROWS = max(_CHECKS)


def is_time_to_judge(rows: int) -> bool:
    """Each of the first rows may change a verdict. Later it takes ever more of them."""
    return rows in _CHECKS


class Behaviour:
    def __init__(self, values: Sequence[float], *, is_whole: bool) -> None:
        """`is_whole` goes by how they were written, since `20.00` is a measurement."""
        self.values = values
        self.is_whole = is_whole
        self._changes = [b - a for a, b in itertools.pairwise(values)]
        self.rises = sum(change > 0 for change in self._changes)
        self.falls = sum(change < 0 for change in self._changes)
        self.moves = self.rises + self.falls

    @cached_property
    def stride(self) -> float:
        """Its most usual rise."""
        rises = Counter(change for change in self._changes if change > 0)
        return rises.most_common(1)[0][0] if rises else 0.0

    @cached_property
    def is_regular(self) -> bool:
        """Whether it mostly rises by one amount, and falls only to start again."""
        if not (self.is_whole and self.rises >= 2 and min(self.values) >= 0):
            return False
        is_even = self._changes.count(self.stride) >= max(_REGULAR_SHARE * self.rises, 2)
        return is_even and self.falls <= self.rises and self._falls_to_its_start

    @property
    def counts_by_ones(self) -> bool:
        return self._changes.count(1) == self.rises > self.falls and self._falls_to_its_start

    @property
    def is_erratic(self) -> bool:
        """Whether it jumps about, as a length or an id does and no counter would."""
        if self.falls < 2 or 4 * self.falls <= self.moves:
            return False
        if self._changes.count(self.stride) == self.rises >= 2 * self.falls:
            return False  # It goes back to checkpoints.
        # Lengths are mostly short, so they too seem to fall to a start. But they have no stride.
        rises = {(a, b) for a, b in self._successions if b > a}
        has_many_strides = len({b - a for a, b in rises}) > _MOST_STRIDES
        has_choices = len(rises) > len({a for a, _ in rises}) + 1
        return has_many_strides or has_choices or not self._falls_to_its_start

    @property
    def is_cycling(self) -> bool:
        """Whether it goes through a few whole numbers again and again."""
        distinct = set(self.values)
        is_few = self.is_whole and 1 < len(distinct) <= min(MOST_GROUPS, len(self.values) - 1)
        return is_few and len(set(self._successions)) <= len(distinct) <= self.moves

    @property
    def mostly_rises(self) -> bool:
        return self.rises >= max(4 * self.falls, 2)

    @property
    def is_ramp(self) -> bool:
        """Whether it climbs at an even pace, and falls only to start again, as progress does."""
        if not self.mostly_rises:
            return False
        rises = [change for change in self._changes if change > 0]
        usual = statistics.median(rises)
        is_even = 5 * sum(abs(rise - usual) <= usual / 2 for rise in rises) >= 4 * len(rises)
        return is_even and self._falls_to_its_start

    @property
    def is_round(self) -> bool:
        """Whether every value has at most two digits that count, as chosen ones have."""
        return all(math.isclose(value, float(f"{value:.2g}")) for value in self.values)

    @property
    def is_timestamp(self) -> bool:
        """In seconds or in milliseconds."""
        return not self.falls and (1e9 < self.values[0] < 5e9 or 1e12 < self.values[0] < 5e12)

    @property
    def takes_a_course(self) -> bool:
        """Whether it has a trend, or has gone one way in the few values that there are."""
        is_one_way = self.moves >= _MOVES_FOR_A_COURSE and not (self.rises and self.falls)
        return is_one_way or self.has_trend

    @property
    def has_trend(self) -> bool:
        """Whether its last third differs from its first by more than its noise explains."""
        values = list(filter(math.isfinite, self.values))
        if len(values) < _POINTS_FOR_A_TREND or not self.moves or max(map(abs, values)) > 1e150:
            return False
        third = (len(values) + 1) // 3
        shift = statistics.fmean(values[-third:]) - statistics.fmean(values[:third])
        changes = [b - a for a, b in itertools.pairwise(values)]
        noise = statistics.pstdev(changes) / math.sqrt(2)
        return abs(shift) > _TREND_IN_DEVIATIONS * noise * math.sqrt(2 / third)

    def wraps_with(self, outer: "Behaviour") -> bool:
        """Whether it starts again when `outer` rises, as a batch does with the epoch."""
        falls = [at for at, change in enumerate(self._changes) if change < 0]
        return 2 * sum(outer._changes[at] > 0 for at in falls) > len(falls)

    def moves_without(self, others: Sequence["Behaviour"]) -> bool:
        """Whether it mostly changes on rows where all the others stand still."""
        moved = [at for at, change in enumerate(self._changes) if change]
        alone = sum(not any(other._changes[at] for other in others) for at in moved)
        return alone > 0 and 2 * alone >= len(moved)

    @property
    def _successions(self) -> list[tuple[float, float]]:
        return [(a, b) for a, b in itertools.pairwise(self.values) if a != b]

    @cached_property
    def _falls_to_its_start(self) -> bool:
        landings = [b for a, b in self._successions if b < a]
        low, is_even = min(self.values), self._changes.count(self.stride) > 1
        start = low + (self.stride if is_even else (max(self.values) - low) / 10)
        return 4 * sum(landing <= start for landing in landings) >= 3 * len(landings)
