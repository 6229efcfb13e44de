import random
import struct

import pytest

from tests.readers.answers import CORPUS, fold, points
from tuiwatch.core.protobuf import message_class
from tuiwatch.readers.files import tfrecords
from tuiwatch.readers.files.tensorboard import TensorBoardParser
from tuiwatch.readers.limits import SeriesLimit

[EVENT_FILE] = (CORPUS / "tensorboard-scalars/tb").iterdir()


def record(data):
    length = struct.pack("<Q", len(data))
    return length + tfrecords.masked_crc(length) + data + tfrecords.masked_crc(data)


def read_event_file(data, chunk):
    parser = TensorBoardParser("run", "events", SeriesLimit("run"))
    fed = [e for at in range(0, len(data), chunk) for e in parser.feed(data[at : at + chunk], None)]
    return fold(fed + parser.close())


@pytest.mark.parametrize("chunk", [1, 37, 4000])
def test_an_event_file_reads_the_same_in_any_chunks(chunk):
    data = EVENT_FILE.read_bytes()
    assert points(read_event_file(data, chunk)) == points(read_event_file(data, len(data)))


@pytest.mark.parametrize("chunk", [20_000, 10**6], ids=["one by one", "in bulk"])
def test_a_damaged_byte_of_an_event_file_loses_only_its_record(chunk):
    data = EVENT_FILE.read_bytes() * 5
    whole = [point for series in points(read_event_file(data, 10**6)).values() for point in series]
    for at in random.Random(0).sample(range(len(data)), 60):
        run = read_event_file(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :], chunk)
        kept = [point for series in points(run).values() for point in series]
        assert set(kept) == set(whole)
        assert len(kept) == len(whole) or (len(kept) == len(whole) - 1 and run.notices)


def test_the_checksum_is_crc32c():
    # 0xE3069283 is the algorithm's published check value.
    masked = ((0xE3069283 >> 15 | 0xE3069283 << 17) + 0xA282EAD8) & 0xFFFFFFFF
    assert tfrecords.masked_crc(b"123456789") == masked.to_bytes(4, "little")


@pytest.mark.parametrize("seed", range(4))
def test_reading_in_bulk_gives_the_points_that_were_written(seed):
    rng, data, written, step = random.Random(seed), b"", {}, 0
    tags = ["a", "loss", "train/größe", "nul\0", *("x" * n for n in (90, 100, 101, 110, 250))]
    for index in range(3000):
        if rng.random() < 0.3:
            step = rng.choice([0, 1, 127, 128, -3, 2**40, 2**60, index])
        event = message_class("tensorboard", "tuiwatch.tensorboard.Event")(step=step)
        event.wall_time = 1.79e9 + index
        for tag in rng.sample(tags[: 3 if index < 1500 else None], rng.choice([0, 1, 1, 1, 1, 2])):
            number = rng.randrange(-99, 99) / 4
            value = event.summary.values.add(tag=tag)
            if rng.random() < 0.9:
                value.simple = number
            else:
                value.metadata.plugin.name = "scalars"
                value.tensor.floats.append(number)
            written.setdefault(tag, []).append((step, number))
        data += record(event.SerializeToString())
    for chunk in 1000, 40_000, len(data):
        run = read_event_file(data, chunk)
        assert (points(run), run.notices) == (written, {})
