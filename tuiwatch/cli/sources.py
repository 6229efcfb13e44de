"""The sources of this machine and of the other hosts, and the one that can act on a run."""

import argparse
import contextlib
from collections.abc import AsyncIterator

from tuiwatch.core.settings import Settings
from tuiwatch.core.source import Source
from tuiwatch.core.sources import Sources
from tuiwatch.jobs.source import RunsSource
from tuiwatch.jobs.stored import find_run, is_outside_id
from tuiwatch.slurm.sources import slurm_sources, source_of


def local_devices(arguments: argparse.Namespace) -> Source:
    from tuiwatch.devices.source import DeviceSource

    return DeviceSource(arguments.tpu_address)


def whole_machine(
    arguments: argparse.Namespace,
    settings: Settings,
    *,
    summaries: bool = False,
    for_dashboard: bool = False,
) -> Sources:
    """This machine's devices and runs, and those of the other hosts.

    A dashboard gets every run of this machine as its summary, and asks for the points it draws.
    """
    from tuiwatch.devices.discovery import Discovery

    runs = RunsSource(summaries=summaries or for_dashboard, then_all=for_dashboard)
    sources = Sources(*slurm_sources(), runs, local_devices(arguments), Discovery())
    if hosts := dict.fromkeys([*settings.hosts, *arguments.ssh]):
        from tuiwatch.cli.hosts import host_source

        sources.all += [
            host_source(arguments, host, summaries=summaries, takes_blocks=for_dashboard)
            for host in hosts
        ]
    return sources


def outside_job(arguments: argparse.Namespace, reference: str) -> Source | None:
    """The source for a `pid-...` id of this machine. Raises UsageError if its job has ended."""
    if not is_outside_id(reference):
        return None
    from tuiwatch.devices.discovery import NamedJob
    from tuiwatch.devices.outside.process import job_with_id
    from tuiwatch.readers.files import TextOptions

    if len(arguments.ssh) == 1 and job_with_id(reference) is None:
        return None
    return NamedJob(reference, TextOptions(arguments.pattern, not arguments.no_parse))


@contextlib.asynccontextmanager
async def one_run(arguments: argparse.Namespace, name: str) -> AsyncIterator[tuple[Source, str]]:
    """The run that `name` means, here or on another host, and the source that can act on it."""
    if folder := find_run(name):
        yield source_of(folder.id), folder.id
        return
    if job := outside_job(arguments, name):
        yield job, name
        return
    from tuiwatch.cli.hosts import remote_run

    async with remote_run(arguments, name) as found:
        yield found
