"""A frame's events with their points in blocks, for a viewer that has asked for that.

The payload is a MessagePack list. Each item is either the JSON lines of some events, or a block.
"""

import itertools
from array import array
from collections.abc import Sequence

import msgspec

from tuiwatch.core import codec
from tuiwatch.core.events import Event
from tuiwatch.core.events.blocks import Column, MetricBlock
from tuiwatch.core.events.metrics import Origin
from tuiwatch.core.text import encodable

FEWEST_EVENTS = 1000
"""A smaller batch gains nothing from blocks, and is sent as JSON lines."""


class _Block(msgspec.Struct, frozen=True, kw_only=True):
    """A `MetricBlock`, with an index into `arrays` in place of each array."""

    run: str
    source: Origin
    total: int | None
    arrays: list[bytes]
    """Doubles. Series that are logged together share their steps and times."""
    rows: tuple[int, int, int]
    """The steps, times and epochs."""
    columns: list[tuple[str, int, int, int]]
    """Each series' name, steps, times and values."""


def encode(events: Sequence[Event]) -> bytes:
    """As in a log's cache, every point is kept, but only some of the frames of progress bars."""
    from tuiwatch.readers.files.packed_events import PackedEvents  # It loads the log readers.

    packed: list[Event] = []
    for _, of_one_run in itertools.groupby(events, lambda event: getattr(event, "run", None)):
        packer = PackedEvents()
        packer.add(list(of_one_run))
        packed += packer.all()
    items: list[bytes | _Block] = []
    for is_block, alike in itertools.groupby(packed, lambda event: isinstance(event, MetricBlock)):
        if is_block:
            items += (_to_wire(block) for block in alike if isinstance(block, MetricBlock))
        else:
            items.append(codec.encode(list(alike)))
    return msgspec.msgpack.encode(items)


def decode(payload: bytes) -> list[Event]:
    events: list[Event] = []
    for item in msgspec.msgpack.decode(payload, type=list[bytes | _Block]):
        events += codec.decode(item)[0] if isinstance(item, bytes) else [_from_wire(item)]
    return events


def _to_wire(block: MetricBlock) -> _Block:
    indexes: dict[bytes, int] = {}

    def index_of(numbers: "array[float]") -> int:
        return indexes.setdefault(numbers.tobytes(), len(indexes))

    rows = index_of(block.steps), index_of(block.times), index_of(block.epochs)
    columns = [
        (encodable(name), index_of(steps), index_of(times), index_of(values))
        for name, (steps, times, values) in block.columns.items()
    ]
    return _Block(
        run=block.run,
        source=block.source,
        total=block.total,
        arrays=list(indexes),
        rows=rows,
        columns=columns,
    )


def _from_wire(block: _Block) -> MetricBlock:
    arrays = [array("d", data) for data in block.arrays]
    steps, times, epochs = (arrays[index] for index in block.rows)
    return MetricBlock(
        run=block.run,
        time=None,
        source=block.source,
        total=block.total,
        steps=steps,
        times=times,
        epochs=epochs,
        columns={name: Column(*(arrays[i] for i in indexes)) for name, *indexes in block.columns},
    )
