"""What a metric's name says: its split, its kind, and whether it is a measurement at all.

`counters.py` has the names of steps and epochs.
"""

import functools
import re
from typing import Literal, NamedTuple

from tuiwatch.state.counters import alphanumeric

Split = Literal["validation", "test", "training"]
Kind = Literal["loss", "named_loss", "reward", "score", "other", "bookkeeping"]
"""`loss` is the total loss. `bookkeeping` says nothing about the model: a speed, or a count."""

# Words for a split. Anywhere in a name or a line, more words count than as a name's prefix.
_TRAINING = "train|training"
_VALIDATION = "eval|val|valid|validation"
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(f"{_VALIDATION}|evaluation|vali|dev".split("|"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(_TRAINING.split("|"), "training"),
}
_SEPARATORS = re.compile(r"[\s_\-./:]+")
_TRAINING_PREFIX = re.compile(rf"^(?:(?:{_TRAINING}){_SEPARATORS.pattern})+(?=.)")
_EVALUATION_PREFIX = re.compile(rf"^(?:{_VALIDATION}|test){_SEPARATORS.pattern}(?=.)")
_NOT_TRAINING = "|".join(word for word, split in _SPLITS.items() if split != "training")
EVALUATION_WORD = re.compile(
    rf"(?i)(?<![a-z])(?:{_NOT_TRAINING}|(?:evalu|valid)at(?:e|ing)|sanity)(?![a-z])"
    "|验证|驗證|测试|測試"
)
TRAINING_WORD = re.compile(
    rf"(?i)(?<![a-z])(?:pre)?(?:{_TRAINING}|trn|fit|fitting)(?![a-z])|训练|訓練"
)

# Words for what is measured. `describe` and `is_measure` each add a few of their own.
_LOSSES = "nll|xent"
_REWARDS = "rew|returns?"
_SCORES = (
    "accs?|score|auc|auroc|bleu|wer|cer|m?iou|dice|psnr|ssim|fid|ppl|r?mse|mae|top|err|n ?dcg|mrr"
    "|pearson|spearman"
)
_MEASURE = re.compile(
    rf"loss|accuracy|perplex|reward|entropy|\b(?:{_LOSSES}|{_REWARDS}|{_SCORES}|f|rouge\w?|io u"
    r"|rmsle|mape|elbo|bp[bcd]|kl|m ?ap|precision|recall|prec|error rate|cost|merror)\b"
)
# The first kind that matches a name's words is its kind.
_KINDS: tuple[tuple[Kind, str], ...] = (
    ("loss", r"^(?:loss(?:es)? ?)+$"),
    (
        "bookkeeping",
        r"\b(?:\w*time|timings?|ms|sec|seconds?|scal(?:e|er|ing)|coeff?|std|lr|norm)\b",
    ),
    ("named_loss", rf"loss|\b(?:{_LOSSES}|cross entropy)\b"),
    ("reward", rf"\b(?:{_REWARDS}|rewards?)\b"),
    (
        "score",
        rf"\b(?:{_SCORES}|accuracy|f 1|rouge|m?ap|perplexity|bp[bc]|error|success|fitness"
        r"|eer$)\b",
    ),
    (
        "bookkeeping",
        r"^(?:data|dt)?$"
        r"|\b(?:learning rate|elapsed|duration|per|speed|throughput|[fsti]ps|it|t?flop?s|mfu"
        r"|mem|memory|gpu|cpu|grad|tok|tokens|samples|images|instances|size|count|num|n|len|length"
        r"|steps|epochs|episodes|iterations|updates|timesteps|hp|epsilon|mom|momentum|decay"
        r"|skipped|seed)\b",
    ),
)
SCORE_AT_A_CUTOFF = re.compile(
    # A single letter needs its `@`: `R2` and `p50` are other things.
    r"(?i)(?<![a-z])(?:(?:prec|precision|recall|hits?|hr)[@_-]?|(?:[pr]|pass)@|pass_at_)"
    r"(?P<cutoff>\d+|k\b)"
)
STATISTICS = "min", "max", "mean", "avg", "median", "std"
_QUALIFIERS = frozenset(
    {"total", "avg", "average", "mean", "running", "epoch", "step", "batch", "iter", "metrics"}
    | {"best", "final"}
)

# Words for numbers that are not measurements.
_SETTING = re.compile(
    r"\b(?:scale|scaler|scaling|weights?|coeff?|coefficient|lambda|alpha|beta|gamma|factor|type|fn"
    r"|func|function|threshold|thresh|smoothing|seed|decay|momentum|dropout|size|every|interval"
    r"|freq|frequency|patience|warmup|workers|dim|layers|heads|eps|epsilon|margin|target"
    r"|clip(?!.* loss$)|window|multiplier|penalty|dir|path|bits|mixed)\b"
)
_CUTOFF_LETTER = re.compile(r"\b(?:top )?[kp]\b")
"""`top_k` is a setting, and `recall@k` is not."""
_IDENTIFIER = re.compile(
    r"(?:local|global|node)?rank|pid|tid|port|seed|line|gpu|cuda|device|node|worker|fold|trial|run"
    r"|job|process|dataloader|vnum|version|eta|etc|remaining|timestamp|date|walltime|code|index|idx"
)
_TOTAL_STEPS = re.compile(
    r"(?:max|total|num|n|numberof)(?:num)?(?:train|training|optimization|optimizer)?"
    r"(?:steps|iters?|iterations|timesteps|updates?)|train(?:ing)?(?:iters|steps)|maxstep"
)
_TOTAL_EPOCHS = re.compile(r"(?:max|total|num|n|numberof)?(?:train|training)?epochs|maxepoch")

_FROM_CHINESE = {
    "训练": "train",
    "验证": "val",
    "测试": "test",
    "损失": "loss",
    "准确率": "accuracy",
    "正确率": "accuracy",
    "精确率": "precision",
    "召回率": "recall",
    "奖励": "reward",
    "学习率": "lr",
    "权重": "weight",
    "最佳": "best",
}
_AS_SIMPLIFIED = str.maketrans("訓練驗證測試損準確獎勵學習權", "训练验证测试损准确奖励学习权")
_CHINESE_WORD = re.compile("|".join(_FROM_CHINESE))

_LOWER = "[a-zß-öø-ɏ]"
_LETTER_WORD = re.compile(rf"[A-Z]+(?!{_LOWER})|[A-Z]?{_LOWER}+")
_WORD = re.compile(rf"mAP|m?IoU|{_LETTER_WORD.pattern}|\d+")


class Description(NamedTuple):
    split: Split
    kind: Kind
    quantity: str
    """The name's words without the split: `loss` for `Loss/val` and for `eval_loss`."""
    is_best_so_far: bool


@functools.lru_cache(maxsize=16_384)
def describe(name: str) -> Description:
    """What the words of a name say, in whatever order and spelling they come."""
    name = _in_english(name)
    words = [word.lower() for word in _WORD.findall(name)]
    splits = [_SPLITS[word] for word in words if word in _SPLITS]
    measured = ["accuracy" if word == "acc" else word for word in words if word not in _SPLITS]
    bare = " ".join(word for word in measured if word not in _QUALIFIERS)
    kind: Kind = next((kind for kind, pattern in _KINDS if re.search(pattern, bare)), "other")
    if kind == "other" and SCORE_AT_A_CUTOFF.search(name):
        kind = "score"
    return Description(
        split=splits[-1] if splits else "training",
        kind=kind if measured or (name.isascii() and not splits) else "other",
        quantity=" ".join(measured) if name.isascii() else name,
        is_best_so_far="best" in words,
    )


@functools.lru_cache(maxsize=16_384)
def meaning(name: str) -> tuple[Split, str, bool]:
    """A key that is equal for `val_loss`, `eval/loss` and `val_loss_epoch`."""
    described = describe(name)
    words = [word for word in described.quantity.split() if word not in _QUALIFIERS]
    return described.split, " ".join(words) or name, described.is_best_so_far


@functools.lru_cache(maxsize=16_384)
def canonical(name: str) -> str:
    """A key that is equal for names that differ only in case, separators or a `train` prefix."""
    return _SEPARATORS.sub("", _TRAINING_PREFIX.sub("", name.casefold()))


@functools.lru_cache(maxsize=16_384)
def is_evaluation(name: str) -> bool:
    """Whether `name` starts with a word such as `val` or `test`."""
    return bool(_EVALUATION_PREFIX.match(name.casefold()))


def quantity(name: str) -> str:
    """What is measured, in training or in evaluation: `loss` for `val/loss`."""
    return canonical(_EVALUATION_PREFIX.sub("", name.casefold()))


def is_learning_rate(name: str) -> bool:
    return canonical(name) in ("lr", "learningrate")


@functools.lru_cache(maxsize=16_384)
def prominence(name: str) -> tuple[int, bool]:
    """A sort key: the loss first, timings last, and training before evaluation."""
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


@functools.lru_cache(maxsize=4096)
def is_setting(name: str) -> bool:
    """Whether `name` is a hyperparameter, such as `weight_decay`."""
    spaced = _spaced(name)
    rest, letters = _CUTOFF_LETTER.subn("", spaced)
    is_a_score = _MEASURE.search(rest) or SCORE_AT_A_CUTOFF.search(name)
    return bool(_SETTING.search(spaced) or (letters and not is_a_score))


@functools.lru_cache(maxsize=4096)
def is_measure(name: str) -> bool:
    """Whether `name` says how well a model does, as a loss does and a learning rate does not."""
    spaced = _spaced(name)
    # `_spaced` leaves only an `f` of `f1`. Any other lone `f` is not a score.
    if re.search(r"\bf\b", spaced) and not re.search(r"(?<![a-z])f[-_ ]?(?:1|score)", name.lower()):
        spaced = re.sub(r"\bf\b", "", spaced)
    is_named = _MEASURE.search(spaced) or ("@" in name and SCORE_AT_A_CUTOFF.search(name))
    return bool(is_named) and not is_setting(name)


def is_identifier(name: str) -> bool:
    """Whether the number under `name` is a label, such as a rank or a PID."""
    return bool(_IDENTIFIER.fullmatch(alphanumeric(name))) or _spaced(name).endswith(" id")


def declared_total(name: str) -> str | None:
    """`steps` or `epochs`, for a setting that says how long training will be."""
    words = re.split(r"[\s.]+", name)
    for tail in (alphanumeric("".join(words[-count:])) for count in (3, 2, 1)):
        if _TOTAL_STEPS.fullmatch(tail):
            return "steps"
        if _TOTAL_EPOCHS.fullmatch(tail) and (tail != "epochs" or not is_setting(name)):
            return "epochs"
    return None


def _spaced(name: str) -> str:
    """The words of `name` without its digits: `val m ap` for `val_mAP50`."""
    return " ".join(_LETTER_WORD.findall(_in_english(name))).lower()


def _in_english(name: str) -> str:
    simplified = name.translate(_AS_SIMPLIFIED)
    return _CHINESE_WORD.sub(lambda word: f" {_FROM_CHINESE[word[0]]} ", simplified)
