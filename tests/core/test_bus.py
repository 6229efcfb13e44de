import random
import threading

import anyio
import pytest

from tuiwatch import Bus
from tuiwatch.core.bus import MAX_BACKLOG
from tuiwatch.core.units import format_duration, format_size, parse_duration
from tuiwatch.events import EventsSkipped, HostSampled, Metric


@pytest.mark.anyio
@pytest.mark.parametrize("seed", range(3))
async def test_a_slow_subscriber_loses_only_gauges_and_is_told_how_many(seed):
    bus, got, count = Bus(), [], 3 * MAX_BACKLOG

    def publish(name):
        rng = random.Random(f"{seed}{name}")
        for step in range(count):
            batch = [
                Metric(run=name, values={}, step=step),
                HostSampled(host=name, cpu_percent=step),
            ]
            bus.publish(*rng.sample(batch, 2))

    threads = [threading.Thread(target=publish, args=(name,)) for name in "abc"]
    with bus.subscribe() as batches:
        for thread in threads:
            thread.start()
        await anyio.to_thread.run_sync(threads[0].join)
        got += await anext(batches)
        await anyio.to_thread.run_sync(lambda: [thread.join() for thread in threads])
        bus.close()
        got += [event async for batch in batches for event in batch]
    gauges = [event for event in got if isinstance(event, HostSampled)]
    for name in "abc":
        assert [e.step for e in got if isinstance(e, Metric) and e.run == name] == list(
            range(count)
        )
        assert [gauge for gauge in gauges if gauge.host == name][-1].cpu_percent == count - 1
    skipped = sum(event.count for event in got if isinstance(event, EventsSkipped))
    assert (skipped > 0, skipped + len(gauges)) == (True, 3 * count)


@pytest.mark.anyio
async def test_a_reader_waits_for_room():
    bus, sent = Bus(), anyio.Event()

    async def send():
        await bus.send([Metric(values={})] * MAX_BACKLOG)
        sent.set()

    with bus.subscribe() as batches:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(send)
            await anyio.wait_all_tasks_blocked()
            assert not sent.is_set()
            assert len(batches.take()) == MAX_BACKLOG
    assert sent.is_set()


def test_sizes_are_cut_and_durations_are_padded():
    assert list(map(format_size, [0, 999_999_999, 1_299_000_000])) == [
        "0.0 MB",
        "999.9 MB",
        "1.2 GB",
    ]
    durations = {45: "45s", 60: "1m00s", 3599: "59m59s", 4320: "1h12m", 10920: "3h02m"}
    assert {seconds: format_duration(seconds) for seconds in durations} == durations
    assert list(map(parse_duration, ["90s", "30m", "6h", "1h30m", "2"])) == [
        90,
        1800,
        21600,
        5400,
        2,
    ]
