"""All the log files of one run."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tuiwatch.core.events import Event
from tuiwatch.readers.console import ConsoleReader


class LogFollower:
    def __init__(
        self,
        run: str,
        paths: Iterable[Path] = (),
        *,
        patterns: Sequence[str] = (),
        parse: bool = True,
    ) -> None:
        self._reader = ConsoleReader(run, patterns=patterns, parse=parse)
        self._offsets = dict.fromkeys(paths, 0)
        self.caught_up = False

    def add(self, path: Path) -> None:
        self._offsets.setdefault(path, 0)

    def poll(self) -> list[Event]:
        events: list[Event] = []
        self.caught_up = True
        for path, offset in self._offsets.items():
            if path.is_file():
                with path.open("rb") as file:
                    file.seek(offset)
                    data = file.read(65536)
                self._offsets[path] += len(data)
                self.caught_up &= len(data) < 65536
                events += self._reader.feed(data, None)
        return events

    def close(self) -> list[Event]:
        return self._reader.close()
