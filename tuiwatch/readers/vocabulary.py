"""What the words of a log mean, whichever program wrote it."""

import functools
import re

EPOCH = -1
"""`counter_rank` of an epoch, which counts beside the step and not in its place."""
WEAKEST_COUNTER = 1
FRACTION_RANK = 4
"""Of a fraction with no name, such as `[10/64]`."""
GLOBAL_RANK = 8
"""From this rank on, a counter never starts again with the epoch."""

_COUNTERS = [
    (EPOCH, "epoch|ep|epochnum|currentepoch"),
    (9, "globalsteps?|(?:total|num)?timesteps|(?:total)?envsteps?|totalenvinteracts"),
    (GLOBAL_RANK, "numupdates|globaliter|(?:optim|optimizer|opt|grad)step"),
    (7, "episode"),
    (6, "(?:train|training|current|cur)?step|timestep"),
    (5, "(?:train|training|current)?(?:iter|iteration|itr|it)|update|round"),
    (3, "batch|minibatch|batchidx"),
    (2, "steps|iters|iterations|updates|episodes|batches|nupdates"),
    (WEAKEST_COUNTER, "(?:micro|local|inner)(?:step|batch)"),
]
_COUNTER_NAMES = [(rank, re.compile(names)) for rank, names in _COUNTERS]
_SECTION = re.compile(r"^(?:train(?:ing|er)?|global|progress|misc)/|^time/(?=[\w ]+s$|epoch)")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_MEASURE = re.compile(
    r"loss|accuracy|perplex|reward|entropy|\b(?:accs?|ppl|rew|returns?|score|f|auc|auroc|bleu"
    r"|rouge\w?|wer|cer|m?iou|io u|dice|psnr|ssim|fid|r?mse|rmsle|mae|mape|nll|elbo|bp[bcd]|kl"
    r"|m ?ap|precision|recall|prec|top|err|error rate|cost|ndcg|mrr|xent|merror)\b"
)
_SETTING = re.compile(
    r"\b(?:scale|scaler|scaling|weights?|coeff?|coefficient|lambda|alpha|beta|gamma|factor|type|fn"
    r"|func|function|threshold|thresh|smoothing|seed|decay|momentum|dropout|size|every|interval"
    r"|freq|frequency|patience|warmup|workers|dim|layers|heads|eps|epsilon|clip|margin|target"
    r"|window|multiplier|penalty|dir|path|k|p|bits|mixed)\b"
)
_IDENTIFIER = re.compile(
    r"(?:local|global|node)?rank|pid|tid|port|seed|line|gpu|cuda|device|node|worker|fold|trial|run"
    r"|job|process|dataloader|vnum|version|eta|etc|remaining|timestamp|date|walltime|code|index|idx"
)
_TOTAL_STEPS = re.compile(
    r"(?:max|total|num|n|numberof)(?:num)?(?:train|training|optimization|optimizer)?"
    r"(?:steps|iters?|iterations|timesteps|updates?)|train(?:ing)?(?:iters|steps)|maxstep"
)
_TOTAL_EPOCHS = re.compile(r"(?:max|total|num|n|numberof)?(?:train|training)?epochs|maxepoch")

EVALUATION_WORD = re.compile(
    r"(?<![a-z])(?:eval(?:uat(?:e|ing|ion))?|val(?:id(?:at(?:e|ing|ion))?)?|test(?:ing)?|dev"
    r"|sanity)(?![a-z])",
    re.IGNORECASE,
)
TRAINING_WORD = re.compile(r"(?<![a-z])(?:pre)?(?:train(?:ing)?|fit(?:ting)?)(?![a-z])", re.I)


def _squashed(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _spaced(name: str) -> str:
    """`val_mAP50` as `val m ap`."""
    return " ".join(_WORDS.findall(name)).lower()


@functools.lru_cache(maxsize=4096)
def counter_rank(name: str) -> int | None:
    """How good a claim `name` has to be the step; None if it counts nothing."""
    bare = _SECTION.sub("", name.strip().lower())
    if "/" in bare:
        return None  # A rate, such as `ms/step`.
    bare = _squashed(bare)
    return next((rank for rank, names in _COUNTER_NAMES if names.fullmatch(bare)), None)


def is_setting(name: str) -> bool:
    return bool(_SETTING.search(_spaced(name)))


def is_measure(name: str) -> bool:
    """Whether `name` says how well a model does, as a loss does and a learning rate does not."""
    spaced = _spaced(name)
    if re.search(r"\bf\b", spaced) and not re.search(r"(?<![a-z])f[-_ ]?(?:1|score)", name.lower()):
        spaced = re.sub(r"\bf\b", "", spaced)
    return bool(_MEASURE.search(spaced)) and not _SETTING.search(spaced)


def is_identifier(name: str) -> bool:
    """Whether the number under `name` labels something, and measures nothing."""
    return bool(_IDENTIFIER.fullmatch(_squashed(name))) or _spaced(name).endswith(" id")


def declared_total(name: str) -> str | None:
    """`steps` or `epochs`, for a setting that says how long training will be."""
    words = re.split(r"[\s.]+", name)
    for tail in (_squashed("".join(words[-count:])) for count in (3, 2, 1)):
        if _TOTAL_STEPS.fullmatch(tail):
            return "steps"
        if _TOTAL_EPOCHS.fullmatch(tail) and (tail != "epochs" or not is_setting(name)):
            return "epochs"
    return None
