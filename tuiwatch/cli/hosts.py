"""Other machines, as the command line names them."""

import argparse
import contextlib
import os
import re
from collections.abc import AsyncIterator
from pathlib import Path

from tuiwatch.core.errors import UsageError
from tuiwatch.core.settings import load_settings
from tuiwatch.core.source import Source
from tuiwatch.jobs.stored import LIST_HINT, refuse_outside_job
from tuiwatch.readers.files import TextOptions
from tuiwatch.remote.files import RemoteFiles
from tuiwatch.remote.host import HostSource
from tuiwatch.remote.ssh import Ssh


def ssh_to(arguments: argparse.Namespace, host: str) -> Ssh:
    config = arguments.ssh_config
    if config and config != "none" and not os.path.exists(config):
        raise UsageError(f"There is no --ssh-config file {config}.")
    return Ssh(
        host=host, config=os.path.abspath(config) if config not in (None, "none") else config
    )


def host_source(
    arguments: argparse.Namespace,
    host: str,
    only: str | None = None,
    *,
    summaries: bool = False,
    takes_blocks: bool = False,
) -> HostSource:
    ssh, command = ssh_to(arguments, host), arguments.remote_command
    return HostSource(ssh, command, only=only, summaries=summaries, takes_blocks=takes_blocks)


def remote_target(
    arguments: argparse.Namespace, target: str, options: TextOptions, *, summaries: bool
) -> Source | None:
    """The source for `HOST:PATH` or `HOST/RUN`; None if `target` is neither."""
    if found := re.fullmatch(r"([^/:]+):(.*)", target, re.DOTALL):
        return RemoteFiles(ssh_to(arguments, found[1]), found[2], options)
    if (named := host_and_run(arguments, target)) is None:
        return None
    return host_source(arguments, *named, summaries=summaries, takes_blocks=options.takes_blocks)


@contextlib.asynccontextmanager
async def remote_run(arguments: argparse.Namespace, name: str) -> AsyncIterator[tuple[Source, str]]:
    host, reference = require_host_and_run(arguments, name)
    source = host_source(arguments, host)
    async with source.finding(reference) as run:
        yield source, run


def require_host_and_run(arguments: argparse.Namespace, name: str) -> tuple[str, str]:
    if named := host_and_run(arguments, name):
        return named
    refuse_outside_job(name)
    raise UsageError(f"There is no run {name!r}.", hint=LIST_HINT)


def host_and_run(arguments: argparse.Namespace, name: str) -> tuple[str, str] | None:
    """Split `HOST/RUN`, or pair `name` with the only `--ssh` host. None if neither applies.

    The user must have named the host somewhere, so that a mistyped path reaches no network.
    """
    host, _, run = name.partition("/")
    if run and host in (*arguments.ssh, *load_settings().hosts, *_aliases(arguments.ssh_config)):
        return host, run
    return (arguments.ssh[0], name) if len(arguments.ssh) == 1 else None


def _aliases(config: str | None) -> list[str]:
    try:
        text = Path(config or "~/.ssh/config").expanduser().read_text(errors="replace")
    except OSError:
        return []
    return " ".join(re.findall(r"(?im)^\s*Host[ \t=]+(.*)", text)).split()
