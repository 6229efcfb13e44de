"""The prefixes that say which rank printed a line."""

import re

from tuiwatch.readers.console.kinds import Line

_NAMED_RANK = re.compile(
    r"(?:\[(?:rank|default|trainer|gpu)[ :=]?(\d{1,9})(?:/\d+)?\]|\[\d+,(\d{1,9})\]<std(?:out|err)>"
    r"|rank[ =]?(\d{1,9})(?:/\d+)?(?=:| \|)(?: \|)?):? ?",
    re.IGNORECASE,
)
_LABEL = re.compile(r"( {0,4}\d{1,5}): ")
_DECIMAL = re.compile(r"\d+\.\d[\d.e+-]*")
_ECHOES_NEEDED = 3
_LONGEST_PASSAGE = 4000
_COMPARED_CHARACTERS = 200


def split_named_rank(line: str) -> tuple[int | None, str]:
    """The rank of a prefix such as `[rank0]`, if there is one, and the rest of the line."""
    if found := _NAMED_RANK.match(line):
        return int(found[1] or found[2] or found[3]), line[found.end() :]
    return None, line


def split_label(line: str) -> tuple[str, str]:
    """The number of a prefix such as ` 3: `, with its padding, and the rest of the line."""
    found = _LABEL.match(line)
    return (found[1], line[found.end() :]) if found else ("", line)


class LabelledPassage:
    """Lines in a row that begin with a bare number, as `srun -l` puts before each task's lines.

    A step, an epoch or a class is printed like that too. Only tasks keep coming back after another
    has spoken, to say something that they have not said before but another has.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        """srun pads all of its labels to one width."""
        self.is_of_tasks = False
        self.is_full = False
        """Whether it is so long that tasks would have shown themselves."""
        self.texts: list[tuple[str, float | None]] = []
        """The lines, each with its time."""
        self.read_as: list[Line] = []
        """What they gave while their labels were taken for numbers."""
        self._speakers: dict[str, set[str]] = {}
        self._labels: set[str] = set()
        self._last_label = ""
        self._has_come_back = False
        self._echoes: set[str] = set()
        """For each label that came back, the first thing that it said after another."""

    def goes_on_in(self, line: str) -> bool:
        return line.startswith(": ", self.width)

    def add(self, line: str, time: float | None) -> None:
        self.texts.append((line, time))
        label, text = split_label(line)
        if label != self._last_label:
            self._last_label, self._has_come_back = label, label in self._labels
            self._labels.add(label)
        # Ranks agree in their words and counters, but not in their measures.
        said = _DECIMAL.sub("", text[:_COMPARED_CHARACTERS])
        speakers = self._speakers.setdefault(said, set())
        if self._has_come_back and speakers and label not in speakers:
            self._echoes.add(said)
            self._has_come_back = False
        speakers.add(label)
        self.is_full = len(self.texts) >= _LONGEST_PASSAGE
        self.is_of_tasks = len(self._echoes) >= _ECHOES_NEEDED and not self.is_full
