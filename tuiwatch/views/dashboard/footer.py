"""The last line: a question, a line being typed, or the main keys."""

from collections.abc import Sequence

from tuiwatch.views.dashboard.context import Entry, Question
from tuiwatch.views.dashboard.keys import Key
from tuiwatch.views.dashboard.text import Line

_ALWAYS = ("esc", "?", "q")


def footer(prompt: Question | Entry | None, keys: Sequence[Key], width: int) -> Line:
    if isinstance(prompt, Question):
        return [(f" {prompt.text} ", "match")]
    if isinstance(prompt, Entry):
        return [(f" {prompt.prompt}: ", "key"), (prompt.text, "bold"), (" ", "match")]
    shown = [key for key in keys if key.hint]
    while sum(len(key.shown) + len(key.hint) + 3 for key in shown) > width + 1:
        if not (spare := [key for key in shown if key.shown not in _ALWAYS]):
            break
        shown.remove(spare[-1])
    line = [span for k in shown for span in ((f" {k.shown}", "key"), (f" {k.hint} ", "dim"))]
    return [*line[:-1], (line[-1][0].rstrip(), "dim")]
