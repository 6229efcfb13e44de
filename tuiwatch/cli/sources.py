"""What a viewer reads from, as the command line chooses it."""

import argparse
import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from tuiwatch.core.errors import UsageError
from tuiwatch.core.runs import RunFolder, find_run
from tuiwatch.core.settings import Settings
from tuiwatch.core.source import Source
from tuiwatch.core.sources import Sources
from tuiwatch.jobs.source import RunsSource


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
