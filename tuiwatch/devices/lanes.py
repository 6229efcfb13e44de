"""Threads for calls that are made again and again, and may hang."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_Calls = queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Lane:
    """Runs calls in turn on one daemon thread, which ends with the last reference to the lane.

    A `ThreadPoolExecutor` would do, but that a stuck worker of one holds up the process's exit.
    """

    def __init__(self, name: str) -> None:
        self._calls: _Calls = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(self._calls,), name=name, daemon=True).start()
        weakref.finalize(self, self._calls.put, None).atexit = False

    def submit(self, call: Callable[[], T]) -> Future[T]:
        outcome: Future[T] = Future()
        self._calls.put((call, outcome))
        return outcome

    async def run(self, call: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.submit(call))


def _serve(calls: _Calls) -> None:
    while work := calls.get():
        _settle(*work)
        del work  # It may refer to the lane's owner, and so keep the lane for ever.


def _settle(call: Callable[[], T], outcome: Future[T]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)
