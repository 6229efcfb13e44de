"""What a viewer and `tuiwatch serve` say to each other.

The server prints `GREETING` and a `Hello` on one line. From then on the viewer sends a JSON line
for each `Call`. The server sends frames: a four-byte length, and that many bytes of one zlib
stream, holding a `Frame` on its first line and then the payload. Half a frame is never used.
"""

from typing import Literal

import msgspec

from tuiwatch.core.control import Request
from tuiwatch.core.events import DeviceProcess, JournalRead
from tuiwatch.core.observation import Subject

VERSION = 1
"""Rises only when an older end could not follow. New fields and events are ignored."""
GREETING = b"tuiwatch-serve "
HEARTBEAT_S = 3.0


class Hello(msgspec.Struct, frozen=True, kw_only=True):
    protocol: int
    version: str
    time: float
    can_observe: bool = False
    """Whether the server answers `observe`. Version 0.1.0 would leave that call unanswered."""


class Call(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    action: Literal[
        "watch",
        "ping",
        "load",
        "find",
        "is_live",
        "request",
        "signal",
        "output",
        "cancel",
        "observe",
    ]
    number: int = 0
    run: str | None = None
    """For `watch` and `find`, a name or an id; for the rest, an id."""
    follow: bool = False
    everything: bool = False
    summaries: bool = False
    """Whether the viewer takes `RunSummarised` in place of an ended run's points."""
    vendors: bool = False
    """Whether the viewer keeps the samples of several GPU vendors apart."""
    blocks: bool = False
    """Whether the viewer takes `MetricBlock`s in place of `Metric`s."""
    since: tuple[JournalRead, ...] = ()
    request: Request | None = None
    process: DeviceProcess | None = None
    signal: str | None = None
    tail_bytes: int | None = None
    subject: Subject | None = None


class Frame(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """With no `number`, the payload is events; with one, it answers that call."""

    number: int = 0
    more: bool = False
    error: str | None = None
    caught_up: bool = False
    has_blocks: bool = False
    """Whether the events are as `block_payload.py` encodes them, and not JSON lines."""
