"""A margin is what a launcher writes before each of the job's lines, such as a host's name.

Left in place, it would shift a table's columns, and its number would pass for a step.
"""

import re

from tuiwatch.readers.console.vocabulary import WORD

_CERTAIN = re.compile(
    r"\([^()]{0,100}\bpid=\d+[^()]{0,100}\)(?: |\Z)"  # Ray and SkyPilot
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)?(?! [AP]M\b)"  # ts
    r"(?: \S+ \S+\[\d+\]:)?(?: |\Z)"  # The system's journal adds the host and the program.
)
_TASK = re.compile(r" {0,5}(?P<rank>\d{1,6}):(?: |\Z)")
"""As `srun --label` writes it."""
_NOTEBOOK = re.compile(r"\d+\.\ds[ \t]\d+(?:[ \t]|\Z)")
"""The time and the line's number, as in Kaggle's logs."""
_NAME = re.compile(
    r"(?:[a-z][\w.-]*[-_]\d+ +\|"  # docker compose
    r"|\[pod/[\w./-]+\]"  # kubectl logs --prefix
    r"|(?:[a-z][a-z.-]*\d[a-z\d.-]*|\d+(?:\.\d+){3}):)(?: |\Z)"  # pdsh, as under DeepSpeed
)
_WORDINGS_FOR_A_MARGIN = 3
_LONGEST_OPENING = 2**18

TimedLine = tuple[str, float | None]


class Margin:
    """A job's own lines may begin like a margin. But those do not vary so much in their words."""

    def __init__(self) -> None:
        self.is_settled = False
        self._learnt: re.Pattern[str] | None = None
        self._suspect: re.Pattern[str] | None = None
        self._wordings: set[tuple[str, ...]] = set()
        self._opening: list[TimedLine] = []
        self._opening_length = 0

    def learn(self, line: str, time: float | None) -> list[TimedLine]:
        """Add a line from before the training. If it proves a margin, returns the earlier ones."""
        opening = self._opening
        if self._is_proved_by(line):
            self._learnt = self._suspect
            self.settle()
            return opening
        opening.append((line, time))
        self._opening_length += len(line)
        if self._opening_length > _LONGEST_OPENING:
            self.settle()
        return []

    def settle(self) -> None:
        """Look no further."""
        self.is_settled, self._opening = True, []

    def split(self, line: str) -> tuple[int | None, str]:
        """The rank that the margin names, if any, and the job's own text."""
        rank, line = _split(self._learnt, line) if self._learnt else (None, line)
        certain = _CERTAIN.match(line)
        return rank, line[certain.end() :] if certain else line

    def _is_proved_by(self, line: str) -> bool:
        if not (self._suspect and self._suspect.match(line)):
            self._suspect, self._wordings = _margin_like(line), set()
        if self._suspect is None:
            return False
        rank, text = _split(self._suspect, line)
        if not rank and (words := tuple(WORD.findall(text))):
            self._wordings.add(words)
        return len(self._wordings) == _WORDINGS_FOR_A_MARGIN


def _margin_like(line: str) -> re.Pattern[str] | None:
    """Only one name is taken for the margin. The others keep their services' curves apart."""
    if name := _NAME.match(line):
        return re.compile(rf"{re.escape(name[0].rstrip())}(?: |\Z)")
    return next((form for form in (_TASK, _NOTEBOOK) if form.match(line)), None)


def _split(margin: re.Pattern[str], line: str) -> tuple[int | None, str]:
    if (found := margin.match(line)) is None:
        return None, line
    return int(found["rank"]) if found.lastgroup else None, line[found.end() :]
