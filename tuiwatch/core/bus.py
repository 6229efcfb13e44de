"""The in-process event bus."""

import asyncio
import contextlib
import threading
from collections.abc import Sequence
from typing import Self

from tuiwatch.core.events import Event, EventsSkipped

MAX_BACKLOG = 2048
"""How many events a subscriber may have waiting before it counts as behind."""
_LARGE_BATCH = 100
_TURNS_AFTER_LARGE_BATCH = 16
"""Event loop turns to yield after a large batch, since a key press needs several to be drawn."""


class Bus:
    """Carries events from any number of publishers to every subscriber, in order."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._subscriptions: tuple[Subscription, ...] = ()
        self._closed = False

    def publish(self, *events: Event) -> None:
        """Hand events to every subscriber. Never waits, and is safe from any thread."""
        self._deliver(events)

    async def send(self, events: Sequence[Event]) -> None:
        """Publish, then wait until no subscriber is behind. For readers of files and links."""
        self._deliver(events)
        for _ in range(_TURNS_AFTER_LARGE_BATCH if len(events) >= _LARGE_BATCH else 1):
            await asyncio.sleep(0)
        for subscription in self._subscriptions:
            await subscription._wait_for_room()

    def subscribe(self) -> "Subscription":
        """Start collecting events from now on."""
        with self._lock:
            subscription = Subscription(self)
            if self._closed:
                subscription._open = False
            else:
                self._subscriptions += (subscription,)
        return subscription

    def close(self) -> None:
        """End every subscriber's iteration, once it has had what was published."""
        with self._lock:
            self._closed = True
            for subscription in self._subscriptions:
                subscription.close()

    def _deliver(self, events: Sequence[Event]) -> None:
        if events:
            with self._lock:
                for subscription in self._subscriptions:
                    subscription._put(events)


class Subscription:
    """Batches of events: `with bus.subscribe() as batches: async for batch in batches: ...`.

    A subscription that falls behind keeps only the newest gauges and upload progress, and gets an
    `EventsSkipped`. It never loses any other event.
    """

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._lock = bus._lock
        self._open = True
        self._waiting: list[Event] = []
        self._drop_stale_at = MAX_BACKLOG
        self._skipped = 0
        self._waiters: list[asyncio.Future[None]] = []

    def take(self) -> list[Event]:
        """The waiting events, if any. Does not block."""
        with self._lock:
            batch, self._waiting = self._waiting, []
            if self._skipped:
                batch.append(EventsSkipped(count=self._skipped))
            self._drop_stale_at, self._skipped = MAX_BACKLOG, 0
            self._wake()
        return batch

    def close(self) -> None:
        with self._lock:
            self._open = False
            self._bus._subscriptions = tuple(s for s in self._bus._subscriptions if s is not self)
            self._wake()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> list[Event]:
        await asyncio.sleep(0)
        while True:
            with self._lock:
                if self._waiting:
                    return self.take()
                if not self._open:
                    raise StopAsyncIteration
                change = self._next_change()
            await change

    async def _wait_for_room(self) -> None:
        while True:
            with self._lock:
                if len(self._waiting) < MAX_BACKLOG or not self._open:
                    return
                change = self._next_change()
            await change

    def _put(self, events: Sequence[Event]) -> None:
        # Before adding: one large batch does not mean that the subscriber is behind.
        if len(self._waiting) >= self._drop_stale_at:
            self._drop_stale_events()
        self._waiting += events
        self._wake()

    def _drop_stale_events(self) -> None:
        newest = {event.topic: event for event in self._waiting if event.droppable}
        kept = [e for e in self._waiting if not e.droppable or newest[e.topic] is e]
        self._skipped += len(self._waiting) - len(kept)
        self._waiting = kept
        self._drop_stale_at = max(MAX_BACKLOG, 2 * len(kept))

    def _next_change(self) -> "asyncio.Future[None]":
        # A bare future, because anyio's events cannot be set from another thread.
        self._waiters.append(asyncio.get_running_loop().create_future())
        return self._waiters[-1]

    def _wake(self) -> None:
        while self._waiters:
            waiter = self._waiters.pop()
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                if asyncio._get_running_loop() is waiter.get_loop():
                    _resolve(waiter)
                else:
                    waiter.get_loop().call_soon_threadsafe(_resolve, waiter)


def _resolve(waiter: "asyncio.Future[None]") -> None:
    if not waiter.done():
        waiter.set_result(None)
