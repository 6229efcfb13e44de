"""What a line's words suggest. It is only a prior: how the numbers behave has the last word."""

import functools
import itertools
import re
from enum import Enum

from tuiwatch.readers.console.skeleton import SLOT
from tuiwatch.state.names import (
    EVALUATION_WORD,
    TRAINING_WORD,
    Split,
    declared_total,
    describe,
    is_identifier,
    is_learning_rate,
    is_measure,
    is_setting,
)


class Hint(Enum):
    COUNTER = "counter"
    MEASURE = "measure"
    """A loss, an accuracy or a reward: few programs but trainers print these."""
    SCORE = "score"
    """It may measure a model, but a search engine has scores too, and a build has costs."""
    BOOKKEEPING = "bookkeeping"
    SETTING = "setting"
    IDENTIFIER = "identifier"
    TOTAL_STEPS = "steps"
    TOTAL_EPOCHS = "epochs"
    ASIDE = "aside"
    """Never a curve: a running average in brackets, or a number in an announcement."""
    ANNOUNCED = "announced"
    """A measure in a message such as `new best loss`. It is a curve only if no line has another."""
    ELEMENT = "element"
    """Of a list with an unknown name. Like the last, it is a curve only if there is no better."""
    UNKNOWN = "unknown"


MEASURES = Hint.MEASURE, Hint.SCORE
TOTALS = Hint.TOTAL_STEPS, Hint.TOTAL_EPOCHS
EVALUATION = "validation", "test"
OBJECTIVES = "loss", "named_loss", "reward"
"""The kinds of measure that training works on."""
MOST_LISTED = 12
"""A longer list is an array."""

CODE = re.compile(
    r"^\W*(?:def|if|elif|for|while|assert|import|from)\s.*[:(=]|^\s*return\s"
    rf"|^\s*(?:#|//)\s(?![\w@-]+: +{SLOT})"
    rf"|\b(?:self|nn)\.|\w\(\w+=|(?!, # \w+: {SLOT})\S\s+#\s(?!{SLOT})"
    rf"|^\s*{SLOT}\s*[│|]?\s+\w+ = "
    r"|(?<!\S)--\w+[ =]|\b[a-z]+\.[a-z_.]+\.[A-Z]\w* {2,}\["
    rf"|{SLOT} ?x *{SLOT}(?: ?x|.*{SLOT} ?x *{SLOT})|Size\(\[|\[None, |^[|\s]*\w+={SLOT}[,)]+\s*\Z"
)
"""Source code, a command line, or the shapes of a model's layers."""
ANNOUNCEMENT = re.compile(
    r"(?i)(?<![a-z_])(?:sav(?:e|ed|ing)|(?:im|unim)prov\w+|(?:de|in)creas(?:ed|ing)|new best|early"
    r"|stopping|(?:load|restor)(?:ed|ing)|reducing)(?![a-z_])|保存|从"
)
CHANGE = re.compile(
    rf"(?P<name>[^\W\d][\w/@-]{{0,40}}(?: [\w/@-]{{1,40}})?) (?:improved|(?:de|in)creased)"
    rf"[ :(]+(?:from )?(?:{SLOT}|-?inf)%? *(?:to|-+>|→) *(?P<value>{SLOT})"
)
"""An announcement that has a measure's old value and its new one."""
OTHER_WORK = re.compile(
    r"(?i)\b(?:load(?:ing)?\b|(?:down|up)load|generat(?:e|ing)|tokeniz|map\b|filter|writ|sav|extract"
    r"|pars|fetch|pack|cach|scan|convert|resolv|(?:pre)?process|prepar|build|read|copy|format|apply"
    r"|truncat|adding|encod(?:e\b|ing)|index|split|creat|compil|install|warm|captur)"
)
QUOTES_THE_NEXT_LINE = re.compile(r"(?i)\bbest (?:iteration|epoch|round|step)(?: is| was)?:\s*\Z")
BEFORE_THE_BEST_STEP = re.compile(
    rf"(?i)(?<![a-z])best(?:(?: [a-z]+){{0,3}}:? +|(?![a-z]).*{SLOT}%?,?"
    r"(?: (?:at|in|on|from) | ?[(@] ?))(?:at )?[a-z]*[ :=]*\Z"
)
"""As in `best model: epoch 3` and `best acc 0.9 at epoch 3`, but not in `best 0.9 | epoch 3`."""
TAG = r"%? ?[(\[]([A-Za-z]+)(?: set| data)?[)\]]"
"""A word in brackets behind a value, which may name its split: `(val)`."""
NAMES_THE_NEXT_LINE = re.compile(r"\s*([^\W\d][\w /-]{0,40}?)\s*[:=]?\s*")
LIBRARY_MESSAGE = re.compile(r"\b[IWE] \w+/[\w/.]+\.cc:")
LABEL_WORD = re.compile(r"[^\W_]*[^\W\d_]{2}[^\W_]*|(?<![^\s\[])[A-Z](?= ?:|\])")
LISTED_THING = re.compile(r"(?i)(?:layer|block|class|label|shard|file|chunk|page|kernel|line)s?")
"""What programs count as they go through a list. Such a count is no step."""
RUN_NUMBER = re.compile(
    rf"(?i)(?<![a-z])(fold|trial|run|seed|model|experiment)[\s:=#\[(]{{0,3}}({SLOT})"
)
"""Which of several separate trainings a line is about."""
STEPS = re.compile("steps|iters|iterations|batches", re.IGNORECASE)
EPOCH_LENGTH = re.compile(
    rf"(?i)(?:{STEPS.pattern}|updates)(?:[ _](?:per|in each|each|an)[ _]|/)epoch\Z"
    r"|(?:train|training|num|number of)[ _]batches\Z"
)
PROGRESS = re.compile(r"(?i)percent|progress|^(?:done|completed?)$")
HEALTH_COUNT = re.compile(r"(?i)nan|skip|overflow|mem")
"""Counts that are worth showing even while they never change."""
WORD = re.compile(r"[^\W\d_]{2,}")
PLAIN_WORD = re.compile(
    r"(?i)train(?:ing)?|completed?|finished|done|batch(?:es)?|steps?|epochs?|after|at|of|end|the"
    r"|start(?:ing)?|begin|current|val|valid|validation|eval|test|dev|summary|results?|info|log"
)
"""Words that do not make a line prose."""
FILLER = frozenset(
    """a an the is are was were be been has have had to from at in on by for with of
    and or than as after before over into took takes using got reached about only
    not""".split()  # noqa: SIM905 (as a list, it takes a line for each word)
)
"""Words that join a sentence together, and name no number."""

_AMBIGUOUS = re.compile(r"(?i)(?<![a-z])(?:score|cost|err(?:or)?|returns?|top|fitness|kl)(?![a-z])")
_CLEAR = re.compile(r"(?i)loss|acc|reward|episod|f1|auc|bleu|train|val|test|dev|rate")
_TIME_UNIT = re.compile(r"(?i)[mµun]?s|sec\w*|min\w*|h|hours")
PHYSICAL_UNIT = re.compile(rf"{_TIME_UNIT.pattern}|[KMGT]i?B?|\w*/\w+|°\w|W")
RESUME = "resume"
"""The occasion of the lines below a message such as `Resuming from step 400`."""
SPACED_UNIT = (
    r"(?:[A-Za-z]+/(?:s|sec|it|step|batch)\b|(?:m?s|sec)/(?:iter|epoch)\b"
    r"|[mµun]?s|secs?|seconds|mins?|minutes|hours|[KMGT]i?B)"
)
"""The units that are known for such even with a space between them and their number."""
SAYS_NO_QUANTITY = re.compile(
    r"(?i)(?:[\W_]*(?:total|avg|average|mean|running|best|final|train|val|valid|test|eval|dev))*"
)
_CUTOFF = re.compile(r"(?i)top[-@]?\d")
_POINTS_BACK = re.compile(
    r"(?i)id|(?:best|last|start)\w*[\W_]*(?:epoch|step|iter\w*|round|episode)"
)
_TIME_LEFT = re.compile(
    r"(?i)(?<![a-z])(?:remain(?:ing)?|left|eta|to (?:finish|go|complet\w+))(?![a-z])"
)


@functools.lru_cache(maxsize=4096)
def hint_of(name: str, unit: str) -> Hint:
    """For a number that is no counter by its name."""
    name = re.sub(rf" *@?[(\[][^(\[]*{SLOT}.*", "", name)
    if total := declared_total(name):
        return Hint(total)
    kind = describe(name).kind
    if (is_identifier(name) and not is_measure(name)) or _POINTS_BACK.fullmatch(name):
        return Hint.IDENTIFIER
    is_bookkeeping = kind == "bookkeeping" and not SAYS_NO_QUANTITY.fullmatch(name)
    if _TIME_LEFT.search(name) and (_TIME_UNIT.fullmatch(unit) or "time" in name.lower()):
        return Hint.IDENTIFIER
    if PHYSICAL_UNIT.fullmatch(unit) or is_learning_rate(name) or PROGRESS.search(name):
        return Hint.BOOKKEEPING
    if is_measure(name) and not (is_bookkeeping and "loss" not in name.lower()):
        return Hint.SCORE if _AMBIGUOUS.search(name) and not _CLEAR.search(name) else Hint.MEASURE
    if is_setting(name):
        return Hint.SETTING
    if kind == "score":
        return Hint.SCORE
    return Hint.BOOKKEEPING if is_bookkeeping else Hint.UNKNOWN


@functools.lru_cache(maxsize=4096)
def owner_in(measure: str) -> str:
    """The words that say whose measure it is: `teacher`, for `avg teacher loss`."""
    leading = re.split("[ _]", measure)[:-1]
    words = itertools.takewhile(lambda word: _CUTOFF.match(word) or not is_measure(word), leading)
    return " ".join(word for word in words if not SAYS_NO_QUANTITY.fullmatch(word))


@functools.lru_cache(maxsize=4096)
def split_in(text: str) -> Split | None:
    """The split that the last word for one in `text` names."""
    words = [*EVALUATION_WORD.finditer(text), *TRAINING_WORD.finditer(text)]
    if not words:
        return None
    last = max(words, key=lambda word: word.end())
    if last.re is TRAINING_WORD:
        return "training"
    return "test" if describe(last[0]).split == "test" else "validation"


def is_a_split(word: str) -> bool:
    return bool(TRAINING_WORD.fullmatch(word) or EVALUATION_WORD.fullmatch(word))
