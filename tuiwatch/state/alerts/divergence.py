"""The `diverged` alert: a training loss that rose a long way, and stays there."""

import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence

from tuiwatch.state.alerts.alert import Alert
from tuiwatch.state.names import describe
from tuiwatch.state.runs import Run
from tuiwatch.state.series import Series

RISE = 10.0
"""How many times its best level the loss must be."""
ABOVE_START = 2.0
"""And how many times the level that it began at. A new phase or task may well go back to that."""
BACK_AT_START = 0.5
"""A loss that only loses what it had learned must last `_COLLAPSE_FACTOR` times as long."""
EXPLODED = 1000.0
"""No new phase begins this many times higher than the first."""
LASTING_POINTS = (10, 100)
"""The rise must last for a tenth of the run's points, but within these bounds."""
POINTS_AT_THE_END = 3
"""Enough for a run that has ended, since that can no longer recover."""
_COLLAPSE_FACTOR = 3
_LEVEL_POINTS = 5
_MAX_POINTS_SCANNED = 1024

# The losses of agents and of adversaries rise and fall by orders of magnitude in a healthy run.
_GAME = re.compile(
    r"\b(?:policy|actor|critic|td|q|qf|vf|surrogate|advantages?|episodes?|ep len|rollout|epsilon"
    r"|exploration|\w*gan|adv|adversarial|disc|discriminator|dis|generator|fake|wasserstein)\b"
    r"|\b(?:[dg]|gen|value|pg) ?loss|\b(?:loss|err) ?(?:[dg]|gen)\b"
)


def diverged(run: Run) -> Iterator[Alert]:
    """A summary has too few points to judge, so it keeps the verdict that it was made with."""
    loss = _training_loss(run) if run.has_all_points else None
    if raised := run.alerts.get(("diverged", None)):
        if not run.has_all_points or (loss and _is_still_high(loss)):
            yield Alert("diverged", raised.brief or "diverged", raised.message)
    elif loss and (alert := _judge(loss, run)):
        yield alert


def _training_loss(run: Run) -> Series | None:
    """An evaluation's loss may rise tenfold by overfitting, and a part's as its weight changes."""
    for series in run.curves.by_prominence:
        name = describe(series.name)
        if name.kind in ("loss", "named_loss") and name.split == "training":
            return None if name.is_best_so_far else series
    return None


def _is_game(run: Run) -> bool:
    names = map(describe, run.series)
    return any(name.kind == "reward" or _GAME.search(name.quantity.lower()) for name in names)


def _is_still_high(loss: Series) -> bool:
    """False once it has recovered or restarted, or is not finite, which has its own alert."""
    if not (loss.has_points_in_newest_attempt and math.isfinite(loss.last)):
        return False
    latest = loss.values[max(len(loss) - LASTING_POINTS[0], loss.newest_attempt_start) :]
    level, first = statistics.median(_finite(latest)), loss.opening[0]
    return level > BACK_AT_START * first and level > RISE / 2 * min(_lowest(loss), first)


def _lowest(loss: Series) -> float:
    """Of the newest attempt. A supervisor may have dropped that point long ago."""
    return _best_level(loss) if loss.later_attempts else loss.extremes()[0] or 0.0


def _judge(loss: Series, run: Run) -> Alert | None:
    opening = loss.opening
    if len(opening) <= POINTS_AT_THE_END or not math.isfinite(loss.last):
        return None
    start = loss.newest_attempt_start
    count = len(loss) - start if start else loss.count
    lasting = min(max(count // 10, LASTING_POINTS[0]), LASTING_POINTS[1])
    latest = _finite(loss.values[max(len(loss) - lasting, start) :])
    if run.finished and min(latest[-POINTS_AT_THE_END:]) > ABOVE_START * opening[0]:
        lasting = POINTS_AT_THE_END
    if count <= lasting or (floor := min(latest[-lasting:])) < BACK_AT_START * opening[0]:
        return None  # Nearly every healthy run leaves here, at little cost.
    best = _best_level(loss)
    if not 0 < best * RISE < floor or _is_a_sum(opening) or _is_game(run):
        return None
    risen_at = _start_of_rise(loss, above=best * RISE)
    # If it rose at once, the first points are already part of the rise.
    began = max(opening[: max(risen_at - start, 1)] if count == len(loss) - start else opening)
    high = _finite(loss.values[max(risen_at, len(loss) - _MAX_POINTS_SCANNED) :])
    is_exploded = floor > EXPLODED * began
    if floor > ABOVE_START * began:
        is_recovering = _falls(high, by=0.5 if is_exploded else 1.0)
        if is_recovering and not (is_exploded and run.finished):
            return None
    elif len(high) < _COLLAPSE_FACTOR * max(lasting, LASTING_POINTS[0]) or _falls(high, by=1.0):
        return None
    return _alert(loss, best, risen_at)


def _best_level(loss: Series) -> float:
    """The lowest median of a few points in a row. 0 for a loss that can be negative."""
    start = loss.newest_attempt_start
    stride = (len(loss) - start) // _MAX_POINTS_SCANNED + 1
    values = _finite(loss.values[start::stride])
    if min(values, default=0.0) < 0 or not (opening := _finite(loss.opening)):
        return 0.0
    blocks = (values[at : at + _LEVEL_POINTS] for at in range(0, len(values), _LEVEL_POINTS))
    levels = [statistics.median(block) for block in blocks if len(block) == _LEVEL_POINTS]
    return min([opening[0], *levels])


def _start_of_rise(loss: Series, *, above: float) -> int:
    """The index of the first of the last points that are all `above`."""
    start, at = loss.newest_attempt_start, len(loss)
    while at > start and not loss.values[at - 1] <= above:
        at -= 1
    return at


def _falls(values: Sequence[float], *, by: float) -> bool:
    """Whether most of the last third lies below most of the first third, times `by`."""
    third = max(len(values) // 3, 1)
    first, last = sorted(values[:third]), sorted(values[-third:])
    return last[3 * third // 4] < by * first[third // 4]


def _is_a_sum(opening: Sequence[float]) -> bool:
    """Some scripts print an epoch's running total, which rises steadily from the first point."""
    rises = [b - a for a, b in itertools.pairwise(opening)]
    return all(rise > 0 for rise in rises) and rises[-1] <= 2 * rises[0]


def _finite(values: Sequence[float]) -> list[float]:
    return list(filter(math.isfinite, values))


def _alert(loss: Series, best: float, risen_at: int) -> Alert:
    step, time = loss.point(risen_at).step, loss.times[risen_at]
    since = "" if step is None else f", and has been high since step {step}"
    return Alert(
        "diverged",
        f"{loss.name} diverged" + ("" if step is None else f" at {step}"),
        f"{loss.name} rose from about {_number(best)} to {_number(loss.last)}{since}. Go back to a "
        "checkpoint from before that, and try a lower learning rate, a longer warm-up or gradient "
        "clipping.",
        time=None if math.isnan(time) else time,
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.3g}"
