"""A script may print its whole history in every epoch. Only a list's last element is then news."""

import re

_LIST = re.compile(r"(?P<name>[\w/@.-]{0,40}+)(?P<sign>[\"':= ]{0,4}+)\[(?P<elements>[^\[\]]++)\]")
_ARGUMENTS = re.compile(r"\([^()]*(?:\(\))?[^()]*\)")
"""Of a wrapper, as in `tensor(0.5, device='cuda:0')`."""
_MOST_LISTS = 32


class GrowingLists:
    def __init__(self) -> None:
        self._last: dict[str, str] = {}
        """The elements of the last list of each name."""

    def shorten(self, line: str) -> str:
        """`line`, with only the new element of each list that has grown by one."""
        return _LIST.sub(self._news_in, line)

    def _news_in(self, found: re.Match[str]) -> str:
        name, elements = found["name"], found["elements"]
        before = self._last.get(name)
        if before is not None or len(self._last) < _MOST_LISTS:
            self._last[name] = elements
        if before is None or not elements.startswith(f"{before}, "):
            return found[0]
        news = elements[len(before) + 2 :]
        return found[0] if "," in _ARGUMENTS.sub("", news) else f"{name}{found['sign']}[{news}]"
