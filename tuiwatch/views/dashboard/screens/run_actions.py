"""The keys that act on a run."""

import functools
import os
import shlex
import time
from collections.abc import Awaitable, Callable
from typing import Literal

from tuiwatch.core.control import Request
from tuiwatch.core.errors import TuiwatchError, UsageError
from tuiwatch.core.text import plural
from tuiwatch.core.threads import in_daemon_thread
from tuiwatch.state import Run
from tuiwatch.state.comparison import Comparison, compare
from tuiwatch.views.dashboard.keys import key
from tuiwatch.views.dashboard.screens.base import DashboardScreen

WHY = key("w", "why", "Say why the job is stuck or slow, from a few seconds of samples")
STOP = key("x", "stop", "Stop the run, after a confirmation")
RUN_KEYS = [
    key("E,f2", "screen.rename", "Rename the run"),
    key("number_sign", "screen.tag", "Tag the run"),
    key("M", "screen.note", "Write a note on the run"),
    key("R", "screen.rerun(False)", "Rerun: start the run's command again, as a new run"),
    key("C", "screen.rerun(True)", "Continue the run, as a further attempt"),
    key("delete", "screen.remove_run", "Remove the run, after a confirmation"),
    key("W", "screen.report", "Save a report, as a page or a figure"),
]
QUEUE_KEYS = [
    key(
        "K,shift+up", "screen.move_in_queue(-1)", "Move a queued run forward in the queue", "sooner"
    ),
    key("J,shift+down", "screen.move_in_queue(1)", "Move a queued run back in the queue", "later"),
    key("P", "screen.prioritise", "Set a queued run's priority", "priority"),
]


class RunActions(DashboardScreen):
    """For a screen that has `RUN_KEYS`, and perhaps `QUEUE_KEYS`."""

    def reported(self) -> Comparison:
        """What a report is of: the marked runs, or else the current one. Raises UsageError."""
        runs = self.context.marked or list(filter(None, [self.current_run()]))
        trials = [trial for run in runs for trial in self.state.children(run)]
        return compare(self.state, [*runs, *trials])

    def ask_to_stop(self, run: Run | None) -> None:
        if run is None:
            return
        label = self.state.label(run)
        if run.finished:
            self.context.say(f"{label} has ended already.")
            return
        stop = functools.partial(
            self.context.request, run, Request(action="stop"), f"Stopping {label}."
        )
        self.navigator.confirm(f"Stop {label}?", stop)

    async def action_why(self) -> None:
        if run := self.current_run():
            await self.navigator.show("why", run)

    def action_stop(self) -> None:
        self.ask_to_stop(self.current_run())

    def action_remove_run(self) -> None:
        if (run := self.current_run()) and not self._refuses_live_job(run):
            label, context = self.state.label(run), self.context
            remove = functools.partial(
                context.act, lambda: context.manager.remove(run), f"Removed {label}."
            )
            self.navigator.confirm(f"Remove {label}, with its points and its output?", remove)

    async def action_rename(self) -> None:
        if run := self.current_run():
            await self._ask(
                f"Rename {self.state.label(run)}",
                run.name,
                lambda name: self.context.manager.rename(run, name),
                done="Renamed.",
                needs_text=True,
            )

    async def action_tag(self) -> None:
        if run := self.current_run():
            await self._ask(
                f"The tags of {self.state.label(run)}",
                ", ".join(run.tags),
                lambda text: self.context.manager.set_tags(run, _tags_in(text)),
                hint="Put commas between them.",
                done="Tags saved.",
            )

    async def action_note(self) -> None:
        if run := self.current_run():
            await self._ask(
                f"A note on {self.state.label(run)}",
                run.note or "",
                lambda note: self.context.manager.set_note(run, note),
                done="Note saved.",
            )

    def action_move_in_queue(self, by: Literal[-1, 1]) -> None:
        if run := self._queued_run():
            self.context.act(lambda: self.context.manager.move(run, by))

    async def action_prioritise(self) -> None:
        if run := self._queued_run():
            await self._ask(
                f"The priority of {self.state.label(run)}",
                str(run.job.priority) if run.job and run.job.priority else "",
                lambda text: self.context.manager.set_priority(run, text),
                hint="A whole number. Higher goes first, and the default is 0.",
                done="Priority saved.",
                needs_text=True,
            )

    async def action_rerun(self, continues: bool) -> None:
        if (run := self.current_run()) and not (continues and self._refuses_live_job(run)):
            verb, example = ("Continue", "--resume ckpt.pt") if continues else ("Rerun", "--lr 0.1")
            await self._ask(
                f"{verb} {self.state.label(run)}: {shlex.join(run.command)}",
                "",
                lambda more: self.context.manager.rerun(run, _words_in(more), continues=continues),
                hint=f"Type what to append, such as {example}.",
                done="Started:",
            )

    async def action_report(self) -> None:
        if not (self.context.marked or self.current_run()):
            self.context.say("There is no run to report on.")
            return
        try:
            comparison = self.reported()
        except UsageError as error:
            self.context.show_error(f"{error.message} The Compare screen can choose how to rank.")
            return
        count = len(comparison.results)
        await self._ask(
            f"Save a report of {plural(count, 'run')}, ranked by {comparison.metric}",
            _dated_file_name(),
            lambda path: self._save_report(comparison, path),
            hint="End it in .html for a page, or in .png, .svg or .pdf for a figure.",
            needs_text=True,
        )

    def _queued_run(self) -> Run | None:
        run = self.current_run()
        if run and run.status != "queued":
            self.context.say(f"{self.state.label(run)} is not queued.")
            return None
        return run

    def _refuses_live_job(self, run: Run) -> bool:
        if is_live := run.has_job and not run.finished:
            self.context.say(f"{self.state.label(run)} has not ended. x stops it.")
        return is_live

    async def _save_report(self, comparison: Comparison, path: str) -> list[str]:
        async def save() -> list[str]:
            return [f"Saved {path}.", *await self.context.manager.save_report(comparison, path)]

        if not await in_daemon_thread(lambda: os.path.isfile(os.path.expanduser(path))):
            return await save()
        self.navigator.confirm(f"Replace {path}?", lambda: self.context.act(save))
        return []

    async def _ask(
        self,
        question: str,
        text: str,
        act: Callable[[str], Awaitable[list[str] | None]],
        *,
        hint: str = "",
        done: str = "",
        needs_text: bool = False,
    ) -> None:
        from tuiwatch.views.dashboard.screens.dialogs import Prompt

        refused = self.context.refused_answers

        async def try_answer(answer: str) -> list[str] | None:
            try:
                return await act(answer)
            except TuiwatchError:
                refused[question] = answer
                raise

        def on_answer(answer: str | None) -> None:
            if answer or (answer is not None and not needs_text):
                self.context.act(functools.partial(try_answer, answer), done)

        await self.app.push_screen(Prompt(question, refused.pop(question, text), hint), on_answer)


def _tags_in(text: str) -> list[str]:
    return [tag.strip() for tag in text.split(",") if tag.strip()]


def _words_in(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"Cannot read the words to append: {error}.") from error


def _dated_file_name() -> str:
    return time.strftime("report-%Y%m%d-%H%M%S.html")
