"""Files and folders as a viewer's source."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.events import RunStarted
from tuiwatch.core.source import Source
from tuiwatch.readers.files.follower import LogFollower


class FileSource(Source):
    def __init__(
        self, paths: Sequence[Path], *, patterns: Sequence[str] = (), parse: bool = True
    ) -> None:
        self._paths = {hashlib.sha256(bytes(p.resolve())).hexdigest()[:12]: p for p in paths}
        self._followers = [
            LogFollower(run, [p], patterns=patterns, parse=parse) for run, p in self._paths.items()
        ]

    def owns(self, run: str) -> bool:
        return run in self._paths

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        await bus.send(
            [
                RunStarted(run=run, time=None, name=p.name, path=str(p))
                for run, p in self._paths.items()
            ]
        )
        while True:
            for follower in self._followers:
                await bus.send(follower.poll())
            if all(follower.caught_up for follower in self._followers):
                if not follow:
                    break
                await anyio.sleep(0.5)
        for follower in self._followers:
            await bus.send(follower.close())
