"""A finished run's points as arrays, which load far faster than its journal."""

from array import array
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from tuiwatch.core import codec
from tuiwatch.core.events import Event, RunSummarised
from tuiwatch.core.events.summaries import SeriesSummary

_Conversion = Callable[[Sequence[float]], Sequence[float]]


def encode(events: Sequence[Event]) -> bytes:
    """The events' lines, with the index of an array in place of each column, and the arrays."""
    indexes: dict[bytes, int] = {}  # Series that are logged together have equal steps and times.

    def put_aside(column: Sequence[float]) -> Sequence[float]:
        return [indexes.setdefault(array("d", column).tobytes(), len(indexes))]

    lines = codec.encode([_with_columns(event, put_aside) for event in events])
    return msgspec.msgpack.encode((lines, list(indexes)))


def decode(data: bytes) -> list[Event]:
    lines, buffers = msgspec.msgpack.decode(data, type=tuple[bytes, list[bytes]])
    arrays = [array("d", buffer) for buffer in buffers]
    events, _ = codec.decode(lines)
    return [_with_columns(event, lambda index: arrays[int(index[0])]) for event in events]


def _with_columns(event: Event, convert: _Conversion) -> Event:
    def converted(series: SeriesSummary) -> SeriesSummary:
        steps, times, values = map(convert, (series.steps, series.times, series.values))
        return replace(series, steps=steps, times=times, values=values)

    if not isinstance(event, RunSummarised):
        return event
    return replace(
        event,
        series=tuple(map(converted, event.series)),
        gauges=tuple((device, name, converted(series)) for device, name, series in event.gauges),
        epochs=event.epochs and converted(event.epochs),
    )
