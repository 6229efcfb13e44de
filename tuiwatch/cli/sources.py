"""What a viewer reads from, as the command line chooses it."""

import argparse
import contextlib
import functools
import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import anyio

from tuiwatch.core.bus import Bus
from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.events import DeviceProcess
from tuiwatch.core.runs import RunFolder, find_run
from tuiwatch.core.settings import Settings
from tuiwatch.core.source import Source
from tuiwatch.jobs.source import RunsSource


class Sources:
    """Several sources as one. It is what a view's actions go to."""

    def __init__(self, *sources: Source) -> None:
        self.all = list(sources)

    async def publish(self, bus: Bus, *, follow: bool) -> None:
        async with anyio.create_task_group() as tasks:
            for source in self.all:
                tasks.start_soon(functools.partial(source.publish, bus, follow=follow))

    async def load(self, run: str | None) -> None:
        for source in self.all:
            if run is None or source.owns(run):
                await source.load(run)

    async def request(self, run: str, request: Request) -> None:
        await self._owner(run).request(run, request)

    def output(self, run: str, *, follow: bool, tail_bytes: int | None) -> AsyncIterator[bytes]:
        return self._owner(run).output(run, follow=follow, tail_bytes=tail_bytes)

    async def signal(self, host: str, process: DeviceProcess, signal: str) -> None:
        if (source := next((source for source in self.all if source.reaches(host)), None)) is None:
            raise TuiwatchError(f"Processes on {host} cannot be signalled from here.")
        await source.signal(process, signal)

    def _owner(self, run: str) -> Source:
        if (source := next((source for source in self.all if source.owns(run)), None)) is None:
            raise TuiwatchError("That run is no longer there.")
        return source


def local_devices(arguments: argparse.Namespace) -> Source:
    from tuiwatch.devices import DeviceSource

    return DeviceSource(arguments.tpu_address)


def whole_machine(arguments: argparse.Namespace, settings: Settings) -> Sources:
    """This machine's devices and runs, and those of the other hosts."""
    from tuiwatch.devices import Discovery

    sources = Sources(RunsSource(), local_devices(arguments), Discovery())
    if hosts := dict.fromkeys([*settings.hosts, *arguments.ssh]):
        from tuiwatch.cli.hosts import host_source

        sources.all += [host_source(arguments, host) for host in hosts]
    return sources


def of_targets(arguments: argparse.Namespace, targets: Sequence[str]) -> Sources:
    """The runs and logs that `targets` name. Raises UsageError for one that is not there."""
    runs, paths, sources = [], [], Sources()
    for target in dict.fromkeys(targets):
        if folder := local_run(target):
            runs.append(folder.id)
        elif os.path.lexists(target):
            paths.append(Path(target))
        else:
            sources.all.append(_elsewhere(arguments, target))
    if runs:
        sources.all.insert(0, RunsSource(runs))
    if paths:
        from tuiwatch.readers.files import FileSource, TextOptions

        options = TextOptions(arguments.pattern, not arguments.no_parse)
        sources.all.append(FileSource(paths, options))
    return sources


@contextlib.asynccontextmanager
async def one_run(arguments: argparse.Namespace, name: str) -> AsyncIterator[tuple[Source, str]]:
    """The run that `name` means, here or on another host, and the source that can act on it."""
    if folder := find_run(name):
        yield RunsSource([folder.id]), folder.id
        return
    from tuiwatch.cli.hosts import remote_run

    async with remote_run(arguments, name) as found:
        yield found


def local_run(target: str) -> RunFolder | None:
    """A run's name comes before a path, and a path before the start of an id."""
    return find_run(target, by_id=not os.path.lexists(target))


def _elsewhere(arguments: argparse.Namespace, target: str) -> Source:
    from tuiwatch.cli.hosts import remote_target

    if source := remote_target(arguments, target):
        return source
    hint = "`tuiwatch status` lists the runs."
    raise UsageError(f"There is no run, file or folder {target!r}.", hint=hint)
