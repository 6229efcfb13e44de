"""Samples a job's processes on whichever host they are."""

import argparse

import msgspec

from tuiwatch.core.locks import host_name
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.sources import Sources
from tuiwatch.jobs.detach import read_config
from tuiwatch.state import Run


async def observe_anywhere(
    arguments: argparse.Namespace, sources: Sources, run: Run, subject: Subject
) -> Observation:
    """Sample the job on its own host, which must have tuiwatch if it is not this one."""
    if (folder := RunFolder.of(run.id)).remote_marker.exists():
        from tuiwatch.remote.job import RemoteCommand

        job = msgspec.convert(read_config(folder).work, RemoteCommand)
        return await job.observe(subject, arguments.remote_command)
    if run.host != host_name():
        return await sources.observe(subject)
    from tuiwatch.jobs.observing import observe

    return await observe(subject, arguments.tpu_address)
