"""Whether lower or higher is better, as far as a metric's name tells."""

import functools
import re
from typing import Literal

from tuiwatch.state.names import SCORE_AT_A_CUTOFF, describe

Direction = Literal["min", "max"]

# The first rule that matches decides: `loss_scale` is no loss, and `dice_loss` no score.
_RULES: tuple[tuple[Direction | None, str], ...] = (
    (None, r"\b(?:neg|scal(?:e|er|ing)|weights?|coeff?|std|var|norm|lr|threshold|count|gain)\b"),
    ("max", r"\bper (?:s|sec|second)\b|\b(?:throughput|[fst]ps|mfu|t?flops)\b"),
    (
        "min",
        r"loss|\b(?:nll|xent|cross ?entropy|b?ce|err|errors?|merror|wer|cer|eer|fid|kid|lpips|ppl"
        r"|perplexity|r?mse|rmsle|mae|s?mape|bp[bcd]|ece|brier|cost|regret|latency)\b",
    ),
    (
        "max",
        r"\b(?:accs?|accuracy|score|auc|auroc|auprc|aucpr|f 1|r 2|bleu|rouge\w?|meteor|cider|m?ap"
        r"|m?iou|dice|psnr|ssim|top \d|precision|recall|n ?dcg|mrr|hits?|mcc|pearson|spearman"
        r"|exact match|win ?rate|success|pass \d|fitness|rew|rewards?|returns?)\b",
    ),
)


@functools.lru_cache(maxsize=4096)
def direction_of(name: str) -> Direction | None:
    words = describe(name).quantity.lower()
    fitting = (direction for direction, pattern in _RULES if re.search(pattern, words))
    return next(fitting, "max" if SCORE_AT_A_CUTOFF.search(name) else None)
