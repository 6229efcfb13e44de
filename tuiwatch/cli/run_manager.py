"""Edits, removes, reruns and reports on runs for the dashboard, by running those commands.

The dashboard thus has the same checks and messages as the shell, and never waits for them.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import anyio

from tuiwatch.core.code_changes import CodeChanges
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.core.locks import host_name
from tuiwatch.core.observation import Observation, Subject
from tuiwatch.core.runs import RunFolder
from tuiwatch.core.sources import Sources
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.state import Run

if TYPE_CHECKING:
    from tuiwatch.state.comparison import Comparison


class CommandRunManager:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.sources = Sources()
        """The dashboard's sources, whose links reach the jobs of other hosts."""
        self._arguments = arguments
        self._environment = dict(os.environ)
        """The user's own variables. A rerun must not get those that the dashboard changes."""

    async def adopt(self, run: Run) -> list[str]:
        if run.host != host_name():
            hint = f"Try: ssh {run.host} tuiwatch adopt {run.id}"
            raise TuiwatchError("A job is adopted on its own machine.", hint=hint)
        given = self._arguments
        flags = [f"--notify={given.notify}"] if given.notify else []
        flags += [f"--tpu-address={given.tpu_address}"] if given.tpu_address else []
        return (await self._run("adopt", run.id, *flags))[1:]

    async def rename(self, run: Run, name: str) -> None:
        await self._run("edit", _stored_id(run), f"--name={name}")

    async def set_tags(self, run: Run, tags: Sequence[str]) -> None:
        changes = [f"--untag={tag}" for tag in run.tags if tag not in tags]
        changes += [f"--tag={tag}" for tag in tags if tag not in run.tags]
        if changes:
            await self._run("edit", _stored_id(run), *changes)

    async def set_note(self, run: Run, note: str) -> None:
        await self._run("edit", _stored_id(run), f"--note={note}")

    async def set_priority(self, run: Run, priority: str) -> None:
        await self._run("edit", _stored_id(run), f"--priority={priority}")

    async def move(self, run: Run, by: Literal[-1, 1]) -> list[str]:
        from tuiwatch.jobs.reordering import move

        return [await in_daemon_thread(lambda: move(_stored_id(run), run.name, by))]

    async def remove(self, run: Run) -> None:
        await self._run("rm", _stored_id(run))

    async def rerun(self, run: Run, more: Sequence[str], *, continues: bool) -> list[str]:
        flags = ["--continue"] if continues else []
        return await self._run("rerun", _stored_id(run), "--detach", *flags, "--", *more)

    async def save_report(self, comparison: "Comparison", path: str) -> list[str]:
        given = self._arguments
        flags = [f"--by={comparison.metric}", f"--output={os.path.expanduser(path)}"]
        flags += [f"--{comparison.direction}"] if comparison.direction_source == "asked" else []
        flags += ["--last"] if comparison.by_last else []
        flags += [f"--over={comparison.over}"] if comparison.over else []
        flags += [f"--pattern={pattern}" for pattern in given.pattern]
        flags += ["--no-parse"] if given.no_parse else []
        flags += [f"--ssh={host}" for host in given.ssh]
        flags += [f"--ssh-config={given.ssh_config}"] if given.ssh_config else []
        flags += [f"--remote-command={given.remote_command}"] if given.remote_command else []
        targets = (_target(result.run) for result in comparison.results)
        return await self._run("report", *flags, *filter(None, targets))

    async def observe(self, run: Run, subject: Subject) -> Observation:
        from tuiwatch.cli.observing import observe_anywhere

        return await observe_anywhere(self._arguments, self.sources, run, subject)

    async def code_changes(self, a: Run, b: Run) -> CodeChanges:
        from tuiwatch.jobs.code.changes import code_changes

        return await in_daemon_thread(lambda: code_changes(RunFolder.of(a.id), RunFolder.of(b.id)))

    async def _run(self, *words: str) -> list[str]:
        """The command's messages. Raises TuiwatchError with the last one if it fails."""
        done = await anyio.run_process(
            [sys.executable, "-P", "-m", "tuiwatch", *words],
            stdin=subprocess.DEVNULL,
            env=self._environment,
            start_new_session=True,
            check=False,
        )
        lines = done.stderr.decode(errors="replace").splitlines()
        messages = [line.removeprefix("tuiwatch: ") for line in lines if line.strip()]
        if done.returncode:
            raise TuiwatchError(messages[-1] if messages else f"tuiwatch {words[0]} failed.")
        return messages


def _stored_id(run: Run) -> str:
    if run.is_adoptable:
        raise TuiwatchError(f"tuiwatch did not start {run.name}.", hint="A adopts it.")
    if RunFolder.of(run.id).is_deleted():
        raise TuiwatchError(f"{run.name} is not a run of this machine, so it is only shown here.")
    return run.id


def _target(run: Run) -> str | None:
    """How a command names the run. None for a job that was only found, and has ended."""
    if not RunFolder.of(run.id).is_deleted() or (run.is_adoptable and run.host == host_name()):
        return run.id
    if run.host != host_name():
        return f"{run.host}:{run.log_path}" if run.log_path else f"{run.host}/{run.id}"
    return run.log_path
