"""What a metric's name says about it."""

import functools
import re
from typing import Literal, NamedTuple

_SEPARATORS = re.compile(r"[\s_\-./:]+")
_TRAINING = re.compile(r"^(?:train(?:ing)?[\s_\-./:]+)+(?=.)")
_EVALUATION = re.compile(r"^(?:eval|val|valid|validation|test)[\s_\-./:]+(?=.)")

Split = Literal["validation", "test", "training"]
Kind = Literal["loss", "named_loss", "reward", "score", "other", "bookkeeping"]
"""`loss` is the whole loss. `bookkeeping` says nothing of the model, as a speed or a count."""

_WORD = re.compile(r"mAP|m?IoU|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("eval", "evaluation", "val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("train", "training"), "training"),
}
_QUALIFIERS = frozenset(
    {"total", "avg", "average", "mean", "running", "epoch", "step", "batch", "iter", "metrics"}
    | {"best", "final"}
)
# The first kind that matches a name's words is its kind.
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("loss", r"^(?:loss(?:es)? ?)+$"),
    ("bookkeeping", r"\b(?:\w*time|ms|sec|seconds?|scal(?:e|er|ing)|coeff?|std|lr|norm)\b"),
    ("named_loss", r"loss|\b(?:nll|xent|cross entropy)\b"),
    ("reward", r"\b(?:rew|rewards?|returns?)\b"),
    (
        "score",
        r"\b(?:accs?|accuracy|score|f 1|auc|auroc|bleu|rouge|wer|cer|m?iou|dice|psnr|ssim|fid|map"
        r"|ap|ppl|perplexity|r?mse|mae|bp[bc]|top|err|error|ndcg|mrr|success|fitness)\b",
    ),
    (
        "bookkeeping",
        r"^$|\b(?:learning rate|elapsed|duration|per|speed|throughput|[fsti]ps|it|t?flop?s|mfu"
        r"|mem|memory|gpu|cpu|grad|tok|tokens|samples|images|instances|size|count|num|n|len|length"
        r"|steps|epochs|episodes|iterations|updates|timesteps|hp|epsilon|mom|momentum|decay"
        r"|skipped|seed)\b",
    ),
)


class Description(NamedTuple):
    split: Split
    kind: Kind
    quantity: str
    """The name's words without the split: `loss` for `Loss/val` and for `eval_loss`."""
    is_best_so_far: bool


@functools.lru_cache(maxsize=16_384)
def describe(name: str) -> Description:
    """What the words of a name say, in whatever order and spelling they come."""
    words = [word.lower() for word in _WORD.findall(name)]
    splits = [_SPLITS[word] for word in words if word in _SPLITS]
    measured = ["accuracy" if word == "acc" else word for word in words if word not in _SPLITS]
    bare = " ".join(word for word in measured if word not in _QUALIFIERS)
    kind: Kind = next((kind for kind, pattern in _KINDS if re.search(pattern, bare)), "other")
    return Description(
        split=splits[-1] if splits else "training",
        kind=kind if name.isascii() or words else "other",
        quantity=" ".join(measured) if name.isascii() else name,
        is_best_so_far="best" in words,
    )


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
