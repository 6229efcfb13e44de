"""`HOST:PATH`: logs on another machine, copied here as they grow and read like any others."""

import contextlib
import functools
import os
import shlex
import tempfile
from collections.abc import AsyncIterator, Callable
from pathlib import Path, PurePosixPath

import anyio
from msgspec.structs import replace

from tuiwatch.core.bus import Bus
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.events import Event, LinkStatus, Notice, RunStarted
from tuiwatch.core.runs import private_folder
from tuiwatch.core.source import Source
from tuiwatch.core.tasks import beside
from tuiwatch.readers.files import FileSource, TextOptions
from tuiwatch.readers.files.search import MAX_DEPTH
from tuiwatch.remote.reconnect import keep_connected
from tuiwatch.remote.ssh import CONNECT_S, Shell, Ssh

POLL_S = 1.0
PIECE_BYTES = 4 << 20
_OVERLAP_BYTES = 256
_NAMES = (
    "*tfevents*",
    "trainer_state.json",
    "*.csv",
    "*.tsv",
    "*.jsonl",
    "*.log",
    "*.out",
    "*log*.txt",
)
_LARGEST_UNASKED = "-262144k"
"""In a folder, a larger table or text is taken for a data set."""


class RemoteFiles(Source):
    def __init__(self, ssh: Ssh, path: str, options: TextOptions) -> None:
        self._ssh, self._path, self._options = ssh, path or ".", options
        relative = self._path.removeprefix("~/") if self._path != "~" else "."
        self._quoted = shlex.quote(relative if relative.startswith("/") else f"./{relative}")
        self._stamps: dict[Path, bytes] = {}
        self._files: FileSource | None = None

    def owns(self, run: str) -> bool:
        return self._files is not None and self._files.owns(run)

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        assert self._files, "it owns no run before that"
        return self._files.output(run, follow=follow, tail_bytes=tail_bytes)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        host, copied = self._ssh.host, anyio.Event()
        with tempfile.TemporaryDirectory(dir=private_folder("copies")) as folder:
            copy = Path(folder, PurePosixPath(self._path).name.strip(".") or host)

            async def attempt(connected: Callable[[], None]) -> None:
                async with self._ssh.shell() as shell:
                    connected()
                    bus.publish(LinkStatus(host=host, state="connected", mode="files"))
                    while True:
                        begun = anyio.current_time()
                        await self._copy(shell, copy, must_exist=not copied.is_set())
                        copied.set()
                        await anyio.sleep(min(POLL_S + 2 * (anyio.current_time() - begun), 30))

            def on_drop(problem: str) -> None:
                if not copied.is_set():
                    raise TuiwatchError(f"Cannot reach {host}: {problem}.")
                bus.publish(LinkStatus(host=host, state="unreachable", problem=problem))

            async with beside(functools.partial(keep_connected, attempt, on_drop)):
                await copied.wait()
                await self._read(copy, bus, follow)

    async def _read(self, copy: Path, bus: Bus, follow: bool) -> None:
        def as_theirs(text: str) -> str:
            return text.replace(str(copy), f"{self._ssh.host}:{self._path}")

        def renamed(event: Event) -> Event:
            if isinstance(event, RunStarted):
                return replace(event, host=self._ssh.host, path=as_theirs(event.path or ""))
            return (
                replace(event, message=as_theirs(event.message))
                if isinstance(event, Notice)
                else event
            )

        async def pass_on() -> None:
            async for batch in batches:
                await bus.send(list(map(renamed, batch)))

        own, self._files = Bus(), FileSource([copy], self._options)
        with own.subscribe() as batches:
            try:
                async with beside(pass_on):
                    await self._files.publish(own, follow=follow)
            except TuiwatchError as error:
                raise TuiwatchError(as_theirs(str(error))) from error
            bus.publish(*map(renamed, batches.take()))

    async def _copy(self, shell: Shell, copy: Path, *, must_exist: bool) -> None:
        path, stat = self._quoted, "stat -L -c '%s %i %Y %n'"
        names = " -o ".join(f"-name '{name}'" for name in _NAMES)
        listing = await shell.ask(
            f"if [ -d {path} ]; then echo folder; (cd {path} && find -L . -maxdepth {MAX_DEPTH} "
            f"-name '.?*' -prune -o -name site-packages -prune -o -type f \\( {names} \\) "
            f"\\( -name '*tfevents*' -o -size {_LARGEST_UNASKED} \\) -exec {stat} {{}} +); "
            f"elif [ -f {path} ] && [ -r {path} ]; then echo file; {stat} {path}; fi",
            CONNECT_S,
        )
        kind, *lines = listing.split(b"\n")
        if not kind and must_exist:
            raise TuiwatchError(f"{self._ssh.host} has no readable file or folder {self._path}.")
        if kind == b"folder":
            copy.mkdir(exist_ok=True)
        for line in lines:
            with contextlib.suppress(ValueError):  # Part of a name with a line break in it.
                size, _, _, name = os.fsdecode(line).split(" ", 3)
                if kind == b"file":
                    await self._copy_file(shell, path, copy, int(size), line)
                elif name.startswith("./") and ".." not in Path(name).parts:
                    await self._copy_file(
                        shell, f"{path}/{shlex.quote(name)}", copy / name, int(size), line
                    )

    async def _copy_file(
        self, shell: Shell, theirs: str, ours: Path, size: int, stamp: bytes
    ) -> None:
        if self._stamps.get(ours) == stamp:
            return
        ours.parent.mkdir(parents=True, exist_ok=True)
        with ours.open("a+b", buffering=0) as file:
            while True:
                # The last bytes again, to see that it is still the same file.
                start = file.seek(max(file.seek(0, os.SEEK_END) - _OVERLAP_BYTES, 0))
                known = file.read()
                data = await shell.ask(f"tail -c +{start + 1} {theirs} | head -c {PIECE_BYTES}")
                if not data.startswith(known):
                    file.truncate(0)
                    continue
                file.write(data[len(known) :])
                if len(data) < PIECE_BYTES or start + len(data) >= size:
                    break
        self._stamps[ours] = stamp
