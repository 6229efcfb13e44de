"""Puts the lines of a job's stdout and stderr back in order, where they went to different places.

One after the other, they would look like a training that started again from its first epoch.
Every line here has its ending.
"""

import heapq
import re
from collections.abc import Iterator, Sequence

from tuiwatch.core.escapes import SEQUENCE

_COUNTERS = [re.compile(rf"(?i)\b{word}\W{{0,3}}(\d{{1,12}})") for word in ("epoch", "step")]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_TRACEBACK = "Traceback (most recent call last)"
_TRACEBACK_LINES = 200
_MOST_TEED_LINES = 10_000


def lines_of(data: bytes) -> list[str]:
    """The lines with their endings. Encoding them with `surrogateescape` gives `data` again."""
    return _LINE.findall(data.decode(errors="surrogateescape"))


def by_counter(stdout: Sequence[str], stderr: Sequence[str]) -> list[str]:
    """Merged by the epoch or the step, if both name it. An epoch's bar comes before its result."""
    # A traceback stays last even if it names a step, or the steps after it would excuse it.
    near_end = range(max(len(stderr) - _TRACEBACK_LINES, 0), len(stderr))
    end = next((at for at in near_end if _TRACEBACK in stderr[at]), len(stderr))
    stderr, last = stderr[:end], stderr[end:]
    for counter in _COUNTERS if stdout and stderr else ():
        if any(map(counter.search, stdout)) and any(map(counter.search, stderr)):
            counted = _counted(stderr, counter), _counted(stdout, counter)
            return [*(line for _, line in heapq.merge(*counted, key=lambda pair: pair[0])), *last]
    return [*stdout, *stderr, *last]


def _counted(lines: Sequence[str], counter: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """Each line with the latest count."""
    count = -1
    for line in lines:
        count = int(found[1]) if (found := counter.search(line)) else count
        yield count, line


class Tee:
    """Merges `tee`'s file with the pane, which shows the file's lines among those of stderr."""

    def __init__(self) -> None:
        self._not_yet_shown: dict[str, None] = {}
        """The file's lines that were given before a copy of the pane had them."""

    def merge(self, file: Sequence[str], pane: Sequence[str]) -> list[str]:
        """Each line once, in the pane's order. The file's copy is the exact one."""
        places: dict[str, list[int]] = {}
        for number, line in enumerate(file):
            places.setdefault(_key(line), []).append(number)
        # From the end, since the pane may have lost the start.
        backwards: list[str] = []
        end = last_end = len(file)
        for line in reversed(pane):
            bar, at = _find(line, places, before=end)
            if at is None:
                backwards += filter(None, [self.without_repeat(line)])
                continue
            if end == len(file):
                end = last_end = at + 1
            backwards += [*reversed(file[at:end]), *filter(None, [bar])]
            end = at
        has_matched = end < len(file)
        self._remember(file[last_end:] if has_matched else file)
        if not has_matched:
            return by_counter(file, backwards[::-1])
        return [*file[:end], *reversed(backwards), *file[last_end:]]

    def merge_recent(self, file: Sequence[str], pane: Sequence[str]) -> list[str]:
        """As `merge`, for one poll's lines. A traceback may overtake `tee`, so it goes last."""
        lines, of_file = self.merge(file, pane), set(file)
        start = next((at for at, line in enumerate(lines) if _TRACEBACK in line), len(lines))
        return [*lines[:start], *sorted(lines[start:], key=lambda line: line not in of_file)]

    def without_repeat(self, line: str) -> str:
        """The part of a pane's line that the file has not given already."""
        return next((bar for bar, key in _splits(line) if key in self._not_yet_shown), line)

    def _remember(self, lines: Sequence[str]) -> None:
        keys = [*self._not_yet_shown, *map(_key, lines[-_MOST_TEED_LINES:])]
        self._not_yet_shown = dict.fromkeys(keys[-_MOST_TEED_LINES:])


def _find(line: str, places: dict[str, list[int]], *, before: int) -> tuple[str, int | None]:
    """The last of the file's lines that this one shows, and any bar in front of it."""
    for bar, key in _splits(line):
        found = places.get(key, [])
        while found and found[-1] >= before:
            found.pop()
        if found:
            return bar, found[-1]
    return "", None


def _splits(line: str) -> Iterator[tuple[str, str]]:
    """`tee` may print straight after a bar, so the line may be a bar and one of the file's."""
    ends = (bracket.end() for bracket in re.finditer(r"\]", line))
    for end in [0, *ends]:
        if key := _key(line[end:]):
            yield f"{line[:end]}\r" if end else "", key


def _key(line: str) -> str:
    """What a terminal shows of a line. It turns tabs into spaces, so white space does not count."""
    return "".join(SEQUENCE.sub("", line).rstrip().rpartition("\r")[2].split())
