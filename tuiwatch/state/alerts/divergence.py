"""The `diverged` alert: a training loss that rose a long way, and stays there."""

import bisect
import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence

from tuiwatch.state.alerts.alert import Alert
from tuiwatch.state.names import describe
from tuiwatch.state.runs import Run
from tuiwatch.state.series import OPENING_POINTS, Series

RISE = 10.0
"""How many times its best level the loss must be."""
ABOVE_START, ABOVE_START_AT_THE_END = 10.0, 2.0
"""How many times its first level the loss must be, too. A new task may start at that level."""
BACK_AT_START = 0.5
"""A loss above this share of its first level counts if it lasts `_COLLAPSE_FACTOR` times longer."""
EXPLODED = 1000.0
"""No new phase begins this many times higher than the first."""
LASTING_POINTS = (10, 100)
"""The rise must last for a tenth of the run's points, but within these bounds."""
POINTS_AT_THE_END = 3
"""Enough for a run that has ended, since that can no longer recover."""
_COLLAPSE_FACTOR = 3
_SURE_TREND = 2.0
"""How many standard errors from none a downward trend must be."""
_LEVEL_POINTS = 5
_MAX_POINTS_SCANNED = 1024

# The losses of agents and of adversaries rise and fall by orders of magnitude in a healthy run.
_RL_OR_ADVERSARIAL = re.compile(
    r"\b(?:policy|actor|critic|td|q|qf|vf|surrogate|advantages?|episodes?|ep len|rollout|epsilon|ε"
    r"|exploration|\w*gan|adv|adversarial|disc|discriminator|dis|generator|fake|wasserstein)\b"
    r"|\b(?:[dg]|gen|value|pg) ?loss|\b(?:loss|err) ?(?:[dg]|gen)\b"
)
_ANNEALED = re.compile(r"\b(?:kld?|beta|anneal\w*)\b")


def diverged(run: Run) -> Iterator[Alert]:
    """A summary has too few points to judge, so it keeps the verdict that it was made with."""
    loss = _training_loss(run) if run.has_all_points else None
    if raised := run.alerts.get(("diverged", None)):
        if not run.has_all_points or (loss and _is_still_high(loss)):
            yield Alert("diverged", raised.brief or "diverged", raised.message)
    elif loss and (alert := _find_divergence(loss, run)):
        yield alert


def _training_loss(run: Run) -> Series | None:
    """An evaluation's loss may rise tenfold by overfitting, and a part's as its weight changes."""
    for series in run.curves.by_prominence:
        name = describe(series.name)
        if name.kind in ("loss", "named_loss") and name.split == "training":
            return None if name.is_best_so_far else series
    return None


def is_rl_or_adversarial(run: Run) -> bool:
    names = map(describe, run.series)
    return any(
        name.kind == "reward" or _RL_OR_ADVERSARIAL.search(name.quantity.lower()) for name in names
    )


def _is_annealed(run: Run) -> bool:
    """A loss rises by design while the weight of one of its terms is warmed up."""
    return any(_ANNEALED.search(describe(name).quantity.lower()) for name in run.series)


def _is_still_high(loss: Series) -> bool:
    """False once it has recovered or restarted, or is not finite, which has its own alert."""
    if not (loss.has_points_in_newest_attempt and math.isfinite(loss.last)):
        return False
    start = loss.newest_attempt_start
    level = statistics.median(_finite(loss.values[max(len(loss) - LASTING_POINTS[0], start) :]))
    # A supervisor may have dropped the lowest point long ago.
    lowest = _best_level(loss, start, loss.opening) if start else loss.extremes()[0] or 0.0
    return level > BACK_AT_START * loss.opening[0] and level > RISE / 2 * lowest


def _stretch(loss: Series, run: Run) -> tuple[int, int, list[float]]:
    """The newest attempt, or its named phase: its first index, its length and its first values."""
    start, phase = loss.newest_attempt_start, run.named_phase
    if phase and phase.time and start < len(loss) and loss.times[start] < phase.time:
        start = bisect.bisect_left(loss.times, phase.time, start)
        return start, len(loss) - start, loss.values[start : start + OPENING_POINTS].tolist()
    return start, len(loss) - start if start else loss.count, loss.opening


def _find_divergence(loss: Series, run: Run) -> Alert | None:
    start, count, opening = _stretch(loss, run)
    if len(opening) <= POINTS_AT_THE_END or not math.isfinite(loss.last):
        return None
    # A resumed attempt begins low, but the training did not.
    first = max(opening[0], loss.first)
    lasting = min(max(count // 10, LASTING_POINTS[0]), LASTING_POINTS[1])
    latest = _finite(loss.values[max(len(loss) - lasting, start) :])
    has_ended = run.finished or (run.log_path is not None and not run.is_being_written)
    above_start = ABOVE_START_AT_THE_END if has_ended else ABOVE_START
    if has_ended and min(latest[-POINTS_AT_THE_END:]) > above_start * first:
        lasting = POINTS_AT_THE_END
    if count <= lasting or (floor := min(latest[-lasting:])) < BACK_AT_START * first:
        return None  # Nearly every healthy run leaves here, at little cost.
    if floor <= RISE * min([loss.extremes()[0] or 0.0, *_finite(opening)]):
        return None  # A loss that has hardly moved leaves here, without a scan of its points.
    best = _best_level(loss, start, opening)
    if not 0 < best * RISE < floor or _is_a_sum(opening, floor, count) or is_rl_or_adversarial(run):
        return None
    risen_at = _start_of_rise(loss, start, above=best * RISE)
    # If it rose at once, the first points are already part of the rise.
    began = max(
        first, *(opening[: max(risen_at - start, 1)] if count == len(loss) - start else opening)
    )
    high = _finite(loss.values[max(risen_at, len(loss) - _MAX_POINTS_SCANNED) :])
    if floor > EXPLODED * began:
        is_diverged = has_ended or not _falls(high, by=0.5)
    elif count - len(high) < POINTS_AT_THE_END:  # A first batch or two may just have been easy.
        is_diverged = _falls(high[::-1], by=1 / RISE)
    else:
        is_lasting = len(high) >= _COLLAPSE_FACTOR * max(lasting, LASTING_POINTS[0])
        is_far = floor > above_start * began
        is_diverged = (is_far or is_lasting) and not (_trends_down(high) or _is_annealed(run))
    return _alert(loss, best, risen_at) if is_diverged else None


def _best_level(loss: Series, start: int, opening: Sequence[float]) -> float:
    """The lowest median of a few points in a row. 0 for a loss that can be negative."""
    stride = (len(loss) - start) // _MAX_POINTS_SCANNED + 1
    values = _finite(loss.values[start::stride])
    if min(values, default=0.0) < 0 or not (opening := _finite(opening)):
        return 0.0
    blocks = (values[at : at + _LEVEL_POINTS] for at in range(0, len(values), _LEVEL_POINTS))
    levels = [statistics.median(block) for block in blocks if len(block) == _LEVEL_POINTS]
    return min([opening[0], *levels])


def _start_of_rise(loss: Series, start: int, *, above: float) -> int:
    """The index of the first of the last points that are all `above`."""
    at = len(loss)
    while at > start and not loss.values[at - 1] <= above:
        at -= 1
    return at


def _falls(values: Sequence[float], *, by: float) -> bool:
    """Whether most of the last third lies below most of the first third, times `by`."""
    third = max(len(values) // 3, 1)
    first, last = sorted(values[:third]), sorted(values[-third:])
    return last[3 * third // 4] < by * first[third // 4]


def _trends_down(values: Sequence[float]) -> bool:
    """A new task may be learned so slowly that only many points show it."""
    if _falls(values, by=1.0):
        return True
    try:
        slope = statistics.correlation(range(len(values)), list(map(math.log, values)))
    except statistics.StatisticsError:  # They are all the same.
        return False
    return slope * math.sqrt(len(values)) < -_SURE_TREND


def _is_a_sum(opening: Sequence[float], level: float, count: int) -> bool:
    """Some scripts print an epoch's running total, which rises steadily from the first point."""
    rises = [b - a for a, b in itertools.pairwise(opening)]
    is_steady = all(rise > 0 for rise in rises) and rises[-1] <= 2 * rises[0]
    return is_steady and level <= opening[0] + 2 * count * max(rises)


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
