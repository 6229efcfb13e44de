"""Blocking calls on daemon threads, where they can hang without holding up the process's exit.

A `ThreadPoolExecutor` or anyio's threads would not do: one stuck worker of theirs does hold it up.
"""

import asyncio
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_Calls = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class DaemonWorker:
    """Runs calls in turn on one thread, which ends with the last reference to the worker."""

    def __init__(self, name: str | None = None) -> None:
        self._calls: _Calls = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(self._calls,), name=name, daemon=True).start()
        weakref.finalize(self, self._calls.put, None).atexit = False

    def submit(self, call: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._calls.put((call, outcome))
        return outcome

    async def run(self, call: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(call))


async def in_daemon_thread(call: Callable[[], T]) -> T:
    """Run one call on a thread of its own. If cancelled, the call keeps running."""
    return await DaemonWorker().run(call)


def run_into_future(call: Callable[[], T], outcome: Future[T]) -> None:
    """Make the call on this thread, and hand its result or its error to `outcome`."""
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)


def _serve(calls: _Calls) -> None:
    while item := calls.get():
        run_into_future(*item)
        del item  # It may refer to the worker's owner, and so keep the worker for ever.
