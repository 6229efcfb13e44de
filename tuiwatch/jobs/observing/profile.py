"""Turns py-spy's speedscope profile into stacks, with the text of the user's own lines."""

import functools
import itertools
import linecache
import os
import re
from collections import Counter, defaultdict

import msgspec
import psutil

from tuiwatch.core.faults import ignoring
from tuiwatch.core.masking import mask_text
from tuiwatch.core.observation import Frame, Stack, Thread
from tuiwatch.core.package_files import PACKAGE

_THREAD = re.compile(r"Process (\d+) Thread (\w+)")
_INSTALLED = re.compile(r"^<(?!string>|stdin>)|/(?:site|dist)-packages/|/lib(?:64)?/python\d")
_LONGEST_SOURCE = 160


class _Frame(msgspec.Struct):
    name: str
    file: str | None = None
    line: int | None = None


class _Shared(msgspec.Struct):
    frames: list[_Frame]


class _Thread(msgspec.Struct):
    name: str
    samples: list[tuple[int, ...]]


class _Profile(msgspec.Struct):
    profiles: list[_Thread]
    shared: _Shared


def parse_profile(text: str) -> dict[int, tuple[Thread, ...]]:
    """Each process's threads, by its PID. Raises ValueError."""
    profile = msgspec.json.decode(text, type=_Profile)
    threads: defaultdict[int, list[Thread]] = defaultdict(list)

    @functools.cache
    def frame(pid: int, index: int) -> Frame:
        return _with_source(pid, profile.shared.frames[index])

    def stack(pid: int, indexes: tuple[int, ...], count: int) -> Stack:
        return Stack(frames=tuple(frame(pid, index) for index in indexes), count=count)

    def is_call(index: int) -> bool:
        """py-spy puts the names of the thread and its processes among the frames."""
        return bool(profile.shared.frames[index].file)

    for thread in profile.profiles:
        if not (named := _THREAD.match(thread.name)):
            continue
        pid = int(named[1])
        if samples := [calls for each in thread.samples if (calls := tuple(filter(is_call, each)))]:
            stacks = tuple(stack(pid, *counted) for counted in Counter(samples).most_common())
            last = stack(pid, samples[-1], len(list(next(itertools.groupby(samples[::-1]))[1])))
            is_main = named[2] == named[1] or thread.name.endswith('"MainThread"')
            threads[pid].append(Thread(is_main=is_main, stacks=stacks, last=last))
    return {pid: tuple(found) for pid, found in threads.items()}


def _with_source(pid: int, found: _Frame) -> Frame:
    file, line = found.file or "", found.line or 0
    is_users = not (_INSTALLED.search(file) or file.startswith(f"{PACKAGE}/"))
    source = _source_line(pid, file, line) if is_users else ""
    return Frame(function=found.name, file=file, line=line, is_users=is_users, source=source)


def _source_line(pid: int, file: str, line: int) -> str:
    """Empty if the file was edited after the process began, since it may then hold other code."""
    with ignoring(OSError, psutil.Error):
        process = psutil.Process(pid)
        path = os.path.join(process.cwd(), file)
        # A process's start time is known only to within a second.
        if os.path.isfile(path) and os.stat(path).st_mtime < _code_loaded_at(process) + 1:
            linecache.checkcache(path)
            text = linecache.getline(path, line).strip()
            return mask_text(text, is_source_code=True)[:_LONGEST_SOURCE]
    return ""


def _code_loaded_at(process: psutil.Process) -> float:
    """A forked process, such as a loader's worker, has the code that its parent had loaded."""
    while (parent := process.parent()) and parent.cmdline() == process.cmdline():
        process = parent
    return process.create_time()
