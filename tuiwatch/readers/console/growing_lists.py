"""A script may print its whole history in every epoch. Only a list's last element is then news."""

import functools
import re
from collections import deque

_LIST = re.compile(
    r"(?P<name>[\w/@.-]{0,40}+)(?P<sign>[\"':= ]{0,4}+(?:deque\()?)"
    r"(?:\[(?P<listed>[^\[\]]++)\]|\{(?P<numbered>\d+: [^{}]++)\})"
)
"""A list, a deque, or a dict whose keys are numbers."""
_LAST_ELEMENT = re.compile(
    r", (?:\d+: )?"
    r"((?:[\w.]+\()?'?-?(?:\d*\.\d|\de-|nan|inf)[^,()]*(?:(?:, \w+=[^,()]*)*\))?)\Z"
)
"""A number with decimals, perhaps as `tensor(0.5, device='cuda:0')`. Whole ones are often ids."""
_MOST_LISTS = 32


class GrowingLists:
    def __init__(self) -> None:
        self._recent: deque[tuple[str, str]] = deque(maxlen=_MOST_LISTS)
        """Names and their lists' elements. Each split may have a list of one name."""
        self._growing: dict[str, tuple[int | None, str]] = {}
        """The names whose list has grown, each with the rank and the elements of its last."""

    def shorten(self, line: str, rank: int | None) -> str:
        """`line`, with only what is new in each list whose name has been seen to grow."""
        return _LIST.sub(functools.partial(self._news_in, rank), line)

    def _news_in(self, rank: int | None, found: re.Match[str]) -> str:
        name, elements = found["name"], found["listed"] or found["numbered"]
        earlier = [its_elements for its_name, its_elements in self._recent if its_name == name]
        self._recent.append((name, elements))
        last = _LAST_ELEMENT.search(elements, max(len(elements) - 200, 0))
        if last is None or not self._goes_on(name, elements[: last.start()], earlier):
            return found[0]
        is_unchanged = self._growing.get(name) == (rank, elements)
        self._growing[name] = rank, elements
        return f"{name}{found['sign']}[{'' if is_unchanged else last[1]}]"

    def _goes_on(self, name: str, old_elements: str, earlier: list[str]) -> bool:
        """A list that is known to grow may be cut back by a resume, or lose its oldest element."""
        if old_elements in earlier:
            return name in self._growing or len(self._growing) < _MOST_LISTS
        start, end = f"{old_elements}, ", f", {old_elements}"
        return name in self._growing and any(
            each.startswith(start) or each.endswith(end) for each in earlier
        )
