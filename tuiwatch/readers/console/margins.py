"""A margin is what a launcher writes before each of the job's lines, such as a host's name.

Left in place, it would shift a table's columns, and its number would pass for a step.
"""

import re
from collections import defaultdict

from tuiwatch.readers.console.vocabulary import WORD

_DATE = r"[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?"
_CERTAIN = re.compile(
    r"\((?:[\w-]+, rank=(?P<rank>\d{1,6}), )?[^()]{0,100}\bpid=\d+[^()]{0,100}\)(?: |\Z)"
    rf"|{_DATE}(?! [AP]M\b)(?: |\Z)"
)
"""SkyPilot's and Ray's, or the date that `ts` adds."""
_JOURNAL = re.compile(rf"{_DATE}( \S+ \S+\[\d+\]:)(?: |\Z)")
_TASK = re.compile(r" {0,5}(?P<rank>\d{1,6}):(?: |\Z)")
"""As `srun --label` writes it."""
_NOTEBOOK = re.compile(r"\d+\.\ds[ \t]\d+(?:[ \t]|\Z)")
"""The time and the line's number, as in Kaggle's logs."""
_NAME = re.compile(
    r"(?:[a-z][\w.-]*[-_]\d+ +\|"  # docker compose
    r"|\[pod/[\w./-]+\]"  # kubectl logs --prefix
    # pdsh, as under DeepSpeed. Any other word may name a model or a fold.
    r"|(?:[a-z-]*(?:node|worker|host|server|compute|gpu)|ip)-?\d[\w.-]*:"
    r"|\d+(?:\.\d+){3}:)(?: |\Z)"
)
_WORDINGS_FOR_A_MARGIN = 3
_WORDINGS_FOR_A_LONE_TASK = 8
_LONGEST_OPENING = 2**18

TimedLine = tuple[str, float | None]


class _Suspect:
    """Lines in a row that begin like a margin. A job's own do not vary so much in their words."""

    def __init__(self, form: re.Pattern[str]) -> None:
        self.form = form
        self._wordings: defaultdict[int | None, set[tuple[str, ...]]] = defaultdict(set)
        self._last_rank = self._most_wordings = 0
        self._has_gone_down = self._has_looped = False
        self._is_a_step = False
        """Whether the training went through the numbers once, and then started again."""

    def add(self, line: str, *, has_begun: bool) -> None:
        rank, text = _split(self.form, line)
        if rank is not None:
            if rank < self._last_rank and not self._has_gone_down:
                self._has_gone_down, self._is_a_step = True, has_begun and not self._has_looped
            self._last_rank = rank
        if words := tuple(WORD.findall(text)):
            self._has_looped |= words in self._wordings[rank]
            self._wordings[rank].add(words)
            self._most_wordings = max(self._most_wordings, len(self._wordings[rank]))

    @property
    def is_proved(self) -> bool:
        """A number that only rises may be the epoch, with a few lines for each."""
        may_count = self.form == _TASK and not self._has_gone_down
        needed = _WORDINGS_FOR_A_LONE_TASK if may_count else _WORDINGS_FOR_A_MARGIN
        return self._most_wordings >= needed and not self._is_a_step


class Margin:
    def __init__(self) -> None:
        self.is_settled = False
        self._learnt: re.Pattern[str] | None = None
        self._suspect: _Suspect | None = None
        self._opening: list[TimedLine] = []
        self._opening_length = 0

    def learn(self, line: str, time: float | None, *, has_begun: bool) -> list[TimedLine]:
        """Add a line. If it proves a margin, returns the earlier ones.

        Once the training `has_begun`, only tasks may still show: each fills a buffer in its turn.
        """
        opening, suspect = self._opening, self._suspect
        text = line if _JOURNAL.match(line) else _split(_CERTAIN, line)[1]
        if not (suspect and suspect.form.match(text)):
            form = _margin_like(text)
            self._suspect = suspect = _Suspect(form) if form else None
        if has_begun and not (suspect and suspect.form == _TASK):
            self.settle()
            return []
        if suspect:
            suspect.add(text, has_begun=has_begun)
            if suspect.is_proved:
                self._learnt = suspect.form
                self.settle()
                return opening
        opening.append((line, time))
        self._opening_length += len(line)
        if self._opening_length > _LONGEST_OPENING:
            self.settle()
        return []

    def settle(self) -> None:
        """Look no further."""
        self.is_settled, self._suspect, self._opening = True, None, []

    def split(self, line: str) -> tuple[int | None, str]:
        """The rank that the margin names, if any, and the job's own text."""
        if self._learnt is None:
            return _split(_CERTAIN, line)
        is_outermost = self._learnt.match(line)
        outer, inner = (self._learnt, _CERTAIN) if is_outermost else (_CERTAIN, self._learnt)
        rank, line = _split(outer, line)
        its_rank, text = _split(inner, line)
        return rank if its_rank is None else its_rank, text


def _margin_like(line: str) -> re.Pattern[str] | None:
    """Only one name is taken for the margin. The others keep their services' curves apart."""
    if name := _NAME.match(line):
        return re.compile(rf"{re.escape(name[0].rstrip())}(?: |\Z)")
    if program := _JOURNAL.match(line):
        return re.compile(rf"{_DATE}{re.escape(program[1])}(?: |\Z)")
    return next((form for form in (_TASK, _NOTEBOOK) if form.match(line)), None)


def _split(margin: re.Pattern[str], line: str) -> tuple[int | None, str]:
    if (found := margin.match(line)) is None:
        return None, line
    return int(found["rank"]) if found.lastgroup else None, line[found.end() :]
