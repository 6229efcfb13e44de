"""What a metric's name says about it."""

import functools
import re

_SEPARATORS = re.compile(r"[\s_\-./:]+")
_TRAINING = re.compile(r"^(?:train(?:ing)?[\s_\-./:]+)+(?=.)")
_EVALUATION = re.compile(r"^(?:eval|val|valid|validation|test)[\s_\-./:]+(?=.)")


@functools.lru_cache(maxsize=16_384)
def canonical(name: str) -> str:
    """The same for names that differ only in case, separators and a `train` prefix."""
    return _SEPARATORS.sub("", _TRAINING.sub("", name.casefold()))


@functools.lru_cache(maxsize=16_384)
def is_evaluation(name: str) -> bool:
    return bool(_EVALUATION.match(name.casefold()))


def quantity(name: str) -> str:
    """What is measured, in training or in evaluation: `loss` for `val/loss`."""
    return canonical(_EVALUATION.sub("", name.casefold()))


def is_learning_rate(name: str) -> bool:
    return canonical(name) in ("lr", "learningrate")


@functools.lru_cache(maxsize=16_384)
def prominence(name: str) -> tuple[int, bool]:
    """Sorts the loss first and timings last, and training before evaluation."""
    measured = quantity(name)
    if measured == "loss" or name.endswith("/epoch_time_ms"):  # A benchmark is about its times.
        rank = 0
    elif re.search("runtime|time$|persec|elapsed|^epoch$|^steps?$|flos|mem", measured):
        rank = 5
    elif "loss" in measured:
        rank = 1
    elif re.search("acc|reward|rew|return|score|f1|auc|bleu|map|ppl|perplex", measured):
        rank = 2
    else:
        rank = 4 if is_learning_rate(name) else 3
    return rank, is_evaluation(name)
