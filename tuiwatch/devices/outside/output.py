"""Joins what a job prints to its files and its pane into one stream of bytes."""

import math
import os
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Self

import anyio

from tuiwatch.core.events import Notice
from tuiwatch.core.events.runs import UNREADABLE_OUTPUT
from tuiwatch.core.text import encodable
from tuiwatch.core.threads import DaemonWorker
from tuiwatch.devices.outside import tmux
from tuiwatch.devices.outside.interleaving import Tee, by_counter, lines_of
from tuiwatch.devices.outside.log_file import LogFile
from tuiwatch.devices.outside.pane_reader import PROBLEMS, PaneNews, PaneReader
from tuiwatch.devices.outside.places import Places
from tuiwatch.devices.outside.process import OutsideJob

POLL_S = 1.0
_LAST_WRITES_S = 0.05
"""How long `tee` and tmux get to pass on the last words of a job that has ended."""
_FLOOD_PAUSE_S = 0.1
"""A job that prints flat out needs the cores."""
_COPIED_LINES_PER_S, _MAX_POLL_S = 5000, 10.0
"""tmux reads none of the job's output while it copies a pane, so a long one is copied seldom."""
_CHUNK_BYTES, _MERGED_BYTES = 256 << 10, 8 << 20
"""Streams are put in order only within a chunk, so theirs are larger."""
_MARKED_PROBLEMS = ("scrolled", "unsure", "gap")


@dataclass(slots=True)
class Chunk:
    data: bytes = b""
    time: float | None = None
    """None for what was printed before the watching began, at times that nothing recorded."""
    notices: list[Notice] = field(default_factory=list)
    has_more: bool = False
    """Whether more is waiting to be read at once."""


class OutsideOutput:
    """Reads on from where `places` stand, and keeps them up to date."""

    def __init__(self, run: str, job: OutsideJob, places: Places) -> None:
        self._run, self._job, self._places = run, job, places
        self._files = [(file, file.open()) for file in places.files]
        self._tee = Tee()
        self._reported: set[str] = set()
        self._capture: tmux.Capture | None = None
        self._is_live = False
        self._poll_s = POLL_S if places.is_readable else math.inf
        self.was_watched = job.is_alive()
        """Whether the job was still running when this began."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._files:
            if (fd := self._files.pop()[1]) is not None:
                os.close(fd)

    def opening_notices(self) -> list[Notice]:
        places = self._places
        # A notice with the key `unrecognised` is shown only until the run has a metric.
        texts = {UNREADABLE_OUTPUT: places.problem, "unrecognised": places.buffering_hint}
        return [Notice(run=self._run, key=key, message=text) for key, text in texts.items() if text]

    async def chunks(self, *, follow: bool) -> AsyncIterator[Chunk]:
        """What there is now. With `follow`, go on until the job has ended."""
        worker, is_alive = DaemonWorker("output"), self.was_watched
        while True:
            yield (chunk := await worker.run(self._poll if is_alive else self._poll_last))
            if chunk.has_more:
                if self._is_live and self._job.is_alive():
                    await anyio.sleep(_FLOOD_PAUSE_S)
                continue
            if not (follow and is_alive):
                return
            self._is_live = True
            with anyio.move_on_after(self._poll_s):
                await self._job.until_ended()
                is_alive = False
            if not is_alive:
                await anyio.sleep(_LAST_WRITES_S)

    def _poll_last(self) -> Chunk:
        return self._poll(has_ended=True)

    def _poll(self, *, has_ended: bool = False) -> Chunk:
        chunk, pane = Chunk(time=time.time() if self._is_live else None), self._places.pane
        # The pane is copied first and read last, so that the files have all that `tee` showed.
        if pane and not (self._capture or pane.is_finished):
            try:
                self._capture = tmux.capture(pane.pane)
            except tmux.PaneGoneError:
                pane.is_finished = True
                self._report(chunk, "closed", PROBLEMS["closed"])
        if len(self._files) == 1 and not pane:
            chunk.data = self._read_file(chunk, *self._files[0], _CHUNK_BYTES, whole_lines=False)
            return chunk
        lines: list[str] = []
        for file, fd in self._files:
            data = self._read_file(chunk, file, fd, _MERGED_BYTES, whole_lines=not has_ended)
            lines = by_counter(lines, lines_of(data))
        text = self._with_pane(chunk, pane, lines, has_ended=has_ended) if pane else "".join(lines)
        chunk.data = text.encode(errors="surrogateescape")
        return chunk

    def _read_file(
        self, chunk: Chunk, file: LogFile, fd: int | None, limit: int, *, whole_lines: bool
    ) -> bytes:
        name = encodable(file.path)
        if fd is None:
            self._report(chunk, "file", f"The job's output in {name} can no longer be opened.")
            return b""
        try:
            if is_rewritten := file.is_rewritten(fd):
                message = f"{name} was truncated, so some of the job's output may be missing."
                self._report(chunk, "truncated", message)
                if not self.was_watched:  # What it has now may be a later job's.
                    return b""
                file.rewind()
            data, has_more = file.read(fd, limit, whole_lines=whole_lines)
        except OSError as error:
            self._report(chunk, "file", f"Cannot read {name}: {error.strerror}.")
            return b""
        chunk.has_more |= has_more
        return b"\n" + data if is_rewritten else data

    def _with_pane(
        self, chunk: Chunk, pane: PaneReader, of_files: list[str], *, has_ended: bool
    ) -> str:
        news = PaneNews()
        if (capture := self._capture) and not chunk.has_more:
            self._capture = None
            self._poll_s = min(max(len(capture.lines) / _COPIED_LINES_PER_S, POLL_S), _MAX_POLL_S)
            if has_ended:
                news = pane.read_last(capture, was_watched=self.was_watched)
            elif self._job.is_alive():
                news = pane.read(self._job, capture)
        if news.problem:
            self._report(chunk, news.problem, PROBLEMS[news.problem])
        lines, frames = [f"{line}\n" for line in news.lines], news.unfinished
        if self._places.pane_repeats_file:
            merge = self._tee.merge_recent if self._is_live or has_ended else self._tee.merge
            lines = merge(of_files, lines)
            frames = [kept.rstrip() for kept in map(self._tee.without_repeat, frames) if kept]
        else:
            lines = by_counter(of_files, lines)
        if news.problem in _MARKED_PROBLEMS:
            lines.insert(0, f"[tuiwatch: {PROBLEMS[news.problem]}]\n")
        return pane.text.text_of(lines, frames)

    def _report(self, chunk: Chunk, problem: str, message: str) -> None:
        if problem not in self._reported:
            self._reported.add(problem)
            chunk.notices.append(Notice(run=self._run, key=f"output-{problem}", message=message))
