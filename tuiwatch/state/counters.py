"""Recognises the names of step and epoch counters, and ranks them to choose the step.

After an upgrade, a running supervisor of version 0.1.0 may import this file next to its old
modules, so it must import nothing from tuiwatch.
"""

import functools
import re

EPOCH = -1
"""The rank of an epoch counter, which is never taken as the step."""
WEAKEST_COUNTER = 1
FRACTION_RANK = 4
"""The rank of a fraction with no name, such as `[10/64]`."""
GLOBAL_RANK = 8
"""Counters of this rank or higher do not restart with each epoch."""

_COUNTERS = [
    (EPOCH, "epoch|ep|epoch(?:num|no|id|idx|end)|currentepoch"),
    (9, "globalsteps?|(?:total|num)?timesteps|(?:total)?envsteps?|totalenvinteracts"),
    (GLOBAL_RANK, "numupdates|globaliter|(?:optim|optimizer|opt|grad)step"),
    (7, "episode|game"),
    (6, "(?:train|training|current|cur)?step|timestep|currentsteps"),
    (5, "(?:train|training|current)?(?:iter|iteration|itr|it)|update|round|generation"),
    (3, "batch|minibatch|batchidx"),
    (2, "steps|iters|iterations|updates|episodes|batches|nupdates"),
    (WEAKEST_COUNTER, "(?:micro|local|inner)(?:step|batch)"),
]
_COUNTER_NAMES = [(rank, re.compile(names)) for rank, names in _COUNTERS]
_RUN_LABEL = re.compile(
    r"(?i)(?<![a-z])(?:fold|trial|run|seed|rank|gpu|cuda|pid|worker|device|process)(?![a-z])"
)
_SECTION = re.compile(r"^(?:train(?:ing|er)?|global|progress|misc)/|^time/(?=[\w ]+s$|epoch)")


@functools.lru_cache(maxsize=4096)
def counter_rank(name: str) -> int | None:
    """The rank of a counter's name, or None for any other name. The highest rank is the step."""
    bare = _SECTION.sub("", name.strip().lower())
    if "/" in bare:
        return None  # A rate, such as `ms/step`.
    bare = alphanumeric(bare)
    return next((rank for rank, names in _COUNTER_NAMES if names.fullmatch(bare)), None)


def has_counter_word(name: str) -> bool:
    """As `batch_id` and `current steps` do. Only their behaviour tells whether they count."""
    return any(counter_rank(word) is not None for word in re.split(r"[\W_]+", name))


def is_run_label(name: str) -> bool:
    """Whether the number tells attempts or ranks apart, and so is neither an epoch nor a group."""
    return bool(_RUN_LABEL.search(name))


def alphanumeric(name: str) -> str:
    """The letters and digits of `name`, in lower case: `globalstep` for `Global_Step`."""
    return re.sub(r"[\W_]+", "", name.lower())
